package log

import "github.com/klamm-io/klamm/internal/kafka"

// maxReplayBytes is how much of the journal waits in memory to be written.
const maxReplayBytes = 4 << 20

// replayWrites puts the journal's batches into their segments, several logs at a time.
// With many logs, most of the time goes on opening their files.
type replayWrites struct {
	files   *FileCache
	targets map[segmentKey]*Handle
	// A log has all its writes in one lane, in the journal's order.
	lanes   [maxParallelSyncs][]replayWrite
	batches []byte
}

type segmentKey struct {
	tag  logTag
	base kafka.Offset
}

type replayWrite struct {
	file     *Handle
	position int64
	from, to int // in batches
}

func newReplayWrites(files *FileCache) *replayWrites {
	return &replayWrites{files: files, targets: map[segmentKey]*Handle{}}
}

// add takes an entry of the log in dir.
func (w *replayWrites) add(dir string, e journalEntry) error {
	key := segmentKey{e.tag, e.segment}
	if w.targets[key] == nil {
		w.targets[key] = &Handle{cache: w.files, path: segmentPath(dir, e.segment, dataSuffix)}
	}
	lane, from := &w.lanes[e.tag%maxParallelSyncs], len(w.batches)
	w.batches = append(w.batches, e.batch...)
	if *lane = append(*lane, replayWrite{w.targets[key], e.position, from, len(w.batches)}); len(w.batches) < maxReplayBytes {
		return nil
	}
	return w.flush()
}

func (w *replayWrites) flush() error {
	err := inParallel(len(w.lanes), func(i int) error {
		for _, write := range w.lanes[i] {
			if err := writeCreating(write.file, w.batches[write.from:write.to], write.position); err != nil {
				return err
			}
		}
		w.lanes[i] = w.lanes[i][:0]
		return nil
	})
	w.batches = w.batches[:0]
	return err
}

func (w *replayWrites) close() {
	for _, h := range w.targets {
		h.retire()
	}
}
