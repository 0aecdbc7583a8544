package log

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	// futureSuffix marks the directory in which a move builds its copy.
	futureSuffix = "-future"
	// incomingName is the name of the file with the topic's id until the copy is
	// whole. Its directory has the partition's name a moment before that.
	incomingName = topicIDName + ".incoming"
)

func futureName(id kafka.PartitionID) string {
	return fmt.Sprintf("%x.%d.%d%s", id.Topic[:], id.Index, rand.Uint32(), futureSuffix)
}

func parseFutureName(name string) (kafka.PartitionID, bool) {
	stem, isFuture := strings.CutSuffix(name, futureSuffix)
	parts := strings.Split(stem, ".")
	if !isFuture || len(parts) != 3 {
		return kafka.PartitionID{}, false
	}
	topic, topicErr := hex.DecodeString(parts[0])
	index, err := strconv.ParseInt(parts[1], 10, 32)
	if topicErr != nil || err != nil || len(topic) != len(kafka.TopicID{}) {
		return kafka.PartitionID{}, false
	}
	return kafka.PartitionID{Topic: kafka.TopicID(topic), Index: int32(index)}, true
}

// InterruptedMove is an unfinished copy that an earlier process has left.
type InterruptedMove struct {
	ID    kafka.PartitionID
	store *Store
	dir   string
}

// InterruptedMoves returns the unfinished copies in the store. No move into it
// may have begun yet.
func (s *Store) InterruptedMoves() ([]InterruptedMove, error) {
	entries, err := s.unlistedDirs()
	if err != nil {
		return nil, err
	}
	var found []InterruptedMove
	for _, e := range entries {
		dir := filepath.Join(s.Dir, e.Name)
		id, ok := parseFutureName(e.Name)
		if name, named := parseDirName(e.Name); named {
			text, err := vfs.ReadFile(s.FS, filepath.Join(dir, incomingName), maxTopicIDBytes)
			id.Index = name.Index
			id.Topic, ok = parseTopicIDText(text)
			ok = ok && err == nil
		}
		if ok {
			found = append(found, InterruptedMove{ID: id, store: s, dir: dir})
		}
	}
	return found, nil
}

// Delete removes the copy.
func (m InterruptedMove) Delete() error { return m.store.discardCopy(m.ID, m.dir) }

// SetAside keeps the copy out of the way.
func (m InterruptedMove) SetAside(reason string) error { return m.store.moveAside(m.dir, reason) }

func (s *Store) discardCopy(id kafka.PartitionID, dir string) error {
	path := filepath.Join(s.Dir, (&Log{id: id, tag: logTag(s.nextTag.Add(1))}).trashName())
	if err := s.FS.Rename(dir, path); err != nil {
		return err
	}
	s.sweep(path)
	return nil
}
