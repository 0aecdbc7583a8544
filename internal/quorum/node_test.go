package quorum

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/vfs"
)

func TestAWipedNodeHasANewRaftID(t *testing.T) {
	mem := vfs.NewMem()
	id := func() uint64 {
		n, _ := open(t, mem)
		check(t, n.Close())
		return n.storage.header.raftID
	}
	first := id()
	if again := id(); again != first {
		t.Errorf("a restart changed the id from %x to %x", first, again)
	}
	check(t, mem.RemoveAll(testDir))
	if id() == first {
		t.Errorf("the id %x outlived the votes cast under it", first)
	}
}

// latest is a machine whose state does not grow.
type latest struct{ list }

func (l *latest) Snapshot() []byte { return []byte(l.entries[len(l.entries)-1]) }

func TestTheLogDoesNotGrowWithHistory(t *testing.T) {
	mem := vfs.NewMem()
	n, err := Open(testOptions(mem), new(latest))
	check(t, err)
	for i := range 2000 {
		check(t, commit(n, strconv.Itoa(i)))
	}
	first, _ := n.storage.memory.FirstIndex()
	if size := len(fileOf(t, mem)); size > 2500 || n.applied+1-first > 100 {
		t.Errorf("the file has %d bytes, and %d entries are in memory", size, n.applied+1-first)
	}
	if _, l := open(t, mem); l.applied > 100 || l.entries[len(l.entries)-1] != "1999" {
		t.Errorf("a start replayed %d entries and ended with %s", l.applied, l.entries[len(l.entries)-1])
	}
}

func TestALoneNodeWaitsForNothingButTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem, syncs := vfs.NewMem(), 0
		mem.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				syncs++
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		start := time.Now()
		n, _ := open(t, mem)
		if waited := time.Since(start); waited != time.Duration(syncs)*time.Millisecond {
			t.Errorf("Open took %v with %d syncs", waited, syncs)
		}
		syncs = 0
		time.Sleep(time.Hour)
		if check(t, commit(n, "a")); syncs != 2 {
			t.Errorf("an idle hour and a commit took %d syncs, want 2", syncs)
		}
	})
}

func TestOnARealDisk(t *testing.T) {
	opts := testOptions(vfs.OS{})
	opts.Dir = filepath.Join(t.TempDir(), "metadata")
	entries := someEntries(10)
	for i, entry := range entries {
		l := new(list)
		n, err := Open(opts, l)
		check(t, err)
		if !slices.Equal(l.entries, entries[:i]) {
			t.Fatalf("found %d entries, want %d", len(l.entries), i)
		}
		check(t, errors.Join(commit(n, entry), n.Close()))
	}
}
