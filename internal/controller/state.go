package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/metadata"
)

// The entries that Changes can hand out. A reader further behind gets a snapshot.
const (
	maxTailEntries   = 1024
	defaultTailBytes = 4 << 20
)

// version is the metadata as of one entry.
type version struct {
	image      *metadata.Image
	index      Index
	superseded chan struct{}
}

// latest holds the newest of a series of versions. It has one writer.
type latest struct{ atomic.Pointer[version] }

func (l *latest) set(image *metadata.Image, index Index) {
	if prev := l.Swap(&version{image: image, index: index, superseded: make(chan struct{})}); prev != nil {
		close(prev.superseded)
	}
}

// await returns once the version is at or past index.
func (l *latest) await(ctx context.Context, index Index, stopped <-chan struct{}) error {
	for {
		v := l.Load()
		if v.index >= index {
			return nil
		}
		select {
		case <-v.superseded:
		case <-ctx.Done():
			return ctx.Err()
		case <-stopped:
			if l.Load() == v {
				return errStopped()
			}
		}
	}
}

// state is the machine that the log drives. A live commit takes the same way
// through it as a replay, so what is served is what a restart would find.
type state struct {
	mu           sync.Mutex // keeps the tail in step with the version
	version      latest
	tail         [][]byte // the last entries, up to that of the version
	tailBytes    int64
	maxTailBytes int64
}

func newState(maxTailBytes int64) *state {
	s := &state{maxTailBytes: maxTailBytes}
	s.version.set(new(metadata.Image), 0)
	return s
}

func (s *state) committed() *version { return s.version.Load() }

func (s *state) Snapshot() []byte { return metadata.Encode(s.committed().image.Snapshot()) }

func (s *state) Restore(index Index, snapshot []byte) error {
	image, err := Update{Whole: true, Records: snapshot}.Apply(nil)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail, s.tailBytes = nil, 0
	s.version.set(image, index)
	return nil
}

func (s *state) Apply(index Index, entry []byte) error {
	image, err := Update{Records: entry}.Apply(s.committed().image)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail, s.tailBytes = append(s.tail, entry), s.tailBytes+int64(len(entry))
	for len(s.tail) > maxTailEntries || len(s.tail) > 1 && s.tailBytes > s.maxTailBytes {
		s.tailBytes -= int64(len(s.tail[0]))
		s.tail[0], s.tail = nil, s.tail[1:]
	}
	s.version.set(image, index)
	return nil
}

// Update brings an image forward to a later entry.
type Update struct {
	Index Index
	// Whole says that the records build the image from nothing.
	Whole   bool
	Records []byte
	// Position is that of the image that must result.
	Position metadata.Position
}

// Apply returns the image as of u.Index, given the one that u was asked for
// after. If nothing has changed, that is prev itself.
func (u Update) Apply(prev *metadata.Image) (*metadata.Image, error) {
	if u.Whole || prev == nil {
		prev = new(metadata.Image)
	}
	if len(u.Records) == 0 {
		return prev, nil
	}
	records, err := metadata.Decode(u.Records)
	if err != nil {
		return nil, err
	}
	return prev.Apply(records...)
}

// Changes waits until this controller, active or not, has committed entries after
// an index, and returns them all. A reader with no image starts at 0.
func (c *Controller) Changes(ctx context.Context, after Index) (Update, error) {
	s := c.state
	if err := s.version.await(ctx, max(after, after+1), c.stopped); err != nil {
		return Update{}, err
	}
	s.mu.Lock()
	v := s.committed()
	var entries [][]byte
	missing := v.index - after
	whole := missing > Index(len(s.tail))
	if !whole {
		entries = slices.Clone(s.tail[len(s.tail)-int(missing):])
	}
	s.mu.Unlock()
	if whole {
		return Update{Index: v.index, Whole: true, Records: metadata.Encode(v.image.Snapshot()), Position: v.image.Position()}, nil
	}
	return Update{Index: v.index, Records: slices.Concat(entries...), Position: v.image.Position()}, nil
}
