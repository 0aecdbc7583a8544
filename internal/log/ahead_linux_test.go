package log

import (
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/vfs"
)

// aheadVolume is the real disk, with a say in what a store makes of it.
type aheadVolume struct {
	vfs.OS
	usage atomic.Pointer[vfs.Usage]
}

func (v *aheadVolume) Usage(string) (vfs.Usage, error) { return *v.usage.Load(), nil }

func TestBlocksAreTakenAheadOnlyWhereThatGainsAndThereIsRoom(t *testing.T) {
	const plenty, leastFree, batches, valueBytes = 1 << 40, 1 << 30, 40, 100 << 10
	for _, c := range []struct {
		usage vfs.Usage
		// If the disk does not fill, the blocks go with the segment's end.
		takes, fills bool
	}{
		{vfs.Usage{UsableBytes: plenty, GainsAhead: true}, true, false},
		{vfs.Usage{UsableBytes: plenty, GainsAhead: true}, true, true},
		{vfs.Usage{UsableBytes: plenty}, false, false},
		{vfs.Usage{UsableBytes: 2 * leastFree, GainsAhead: true}, false, false},
	} {
		volume := new(aheadVolume)
		volume.usage.Store(&c.usage)
		store, err := Open(Options{
			FS: volume, Dir: t.TempDir(), Files: NewFileCache(volume, 8), Logger: slog.New(slog.DiscardHandler), MinFreeBytes: leastFree, Tuning: tiny,
		})
		must(t, err)
		f := &fixture{Store: store, tb: t}
		l := f.create(spec("orders", 1), topicConfig(func(cfg *config.Topic) { cfg.SegmentBytes, cfg.SegmentMs = 1<<30, batches }))
		items := fill(t, l, batches, valueBytes)
		seg, size := l.segments[0], l.Size()
		ahead := max(int64(seg.allocated)-size, 0)
		if (ahead > 0) != c.takes || ahead > size/aheadShare {
			t.Errorf("%+v: %d bytes are taken beyond %d", c.usage, ahead, size)
		}
		actual, err := vfs.OS{}.Usage(store.Dir)
		must(t, err)
		// The blocks of other file systems tell nothing: they compress, or allocate ahead by themselves.
		wantBeyondEnd := func(want int64) {
			t.Helper()
			var file unix.Stat_t
			must(t, unix.Stat(seg.data.path, &file))
			const slackBytes = 16 << 10 // a last block, and the list of the others
			if beyond := file.Blocks*512 - size; file.Size != size || actual.GainsAhead && (beyond < want || beyond > want+slackBytes) {
				t.Errorf("%+v: the file has %d bytes and %d beyond, want %d and %d", c.usage, file.Size, beyond, size, want)
			}
		}
		wantBeyondEnd(ahead)
		if c.fills {
			volume.usage.Store(&vfs.Usage{UsableBytes: leastFree + 1, GainsAhead: true})
			// A checkpoint may hold the log for a moment.
			store.lookAtSpace()
			for trimmed := false; !trimmed; runtime.Gosched() {
				store.returnAhead()
				l.mu.Lock()
				trimmed = seg.trimmed
				l.mu.Unlock()
			}
		} else {
			items = append(items, put(t, l, item{time: testTime + 2*batches, key: "in the next segment"})...)
		}
		wantBeyondEnd(0)
		wantItems(t, readAll(t, l), items)
		must(t, store.Close())
	}
}
