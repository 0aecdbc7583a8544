package quorum

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

// DamagedSuffix follows the name of a log that was set aside, and comes before a time.
const DamagedSuffix = ".damaged-"

// roomRetry is how often a write is tried again on a full disk.
const roomRetry = 200 * time.Millisecond

// hasOtherVoters reports whether some other node should have a copy of the log.
func (o Options) hasOtherVoters() bool {
	return len(o.Group.Voters) > 1 || slices.ContainsFunc(o.Group.Voters, func(v Voter) bool { return v.ID != o.NodeID && v.ID != kafka.NoNode })
}

// openOrSetAside opens the log. One that is damaged is moved away if the others
// have theirs. The node then starts as one that was wiped: under a new Raft id, and
// with no vote until the others have let it take the old one's place.
func openOrSetAside(opts Options, path string) (*storage, error) {
	s, err := openStorage(opts)
	if !errors.Is(err, ErrCorrupt) {
		return s, err
	}
	if !opts.hasOtherVoters() {
		return nil, fmt.Errorf("%w; no other voter has a copy, so it is needed from a backup", err)
	}
	kept := path + DamagedSuffix + time.Now().UTC().Format("20060102T150405Z-") + kafka.RandomID()[:8]
	if moveErr := opts.FS.Rename(path, kept); moveErr != nil {
		return nil, errors.Join(err, moveErr)
	}
	opts.Logger.Error("the metadata log is damaged, and is copied again from the other voters", "path", path, "copy", kept, "cause", err)
	return openStorage(opts)
}

// withRoom runs a write, and repeats it while it only lacks space. A failed sync
// is final.
func (s *storage) withRoom(write func() error) error {
	for warned := false; ; {
		err := write()
		switch {
		case !vfs.LacksSpace(err):
			return err
		case s.opts.MakeRoom != nil && s.opts.MakeRoom():
			continue
		case s.impatient == nil:
			return err
		case !warned:
			warned = true
			s.opts.Logger.Warn("the metadata log waits for space on its disk", "path", s.path)
		}
		select {
		case <-time.After(roomRetry):
		case <-s.impatient:
			return err
		}
	}
}
