package log

import (
	"encoding/hex"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/vfs"
)

// abortedAcrossSegments returns a stopped store's disk, the records that count, and
// the last segment, which has the one abort marker.
func abortedAcrossSegments(t *testing.T) (mem *vfs.Mem, want []item, last *segment) {
	f := open(t, vfs.NewMem())
	w := &writer{tb: t, log: f.create(spec("t", 1), topicConfig()), id: 7}
	want = fill(t, w.log, 30, 100)
	w.put("k", "aborted")
	want = append(want, fill(t, w.log, 50, 100)...)
	w.end(false)
	commitAll(w.log)
	must(t, f.close())
	return f.mem.Crash(nil), want, w.log.active()
}

func TestTheIndexOfAbortedTransactionsHasKafkasFormat(t *testing.T) {
	mem, _, last := abortedAcrossSegments(t)
	const want = "0000" + "0000000000000007" + "000000000000001e" + "0000000000000051" + "0000000000000052"
	if got := hex.EncodeToString(readFile(t, mem, last.aborted.file.path)); got != want {
		t.Errorf("the index is %s, want %s", got, want)
	}
}

func TestAMissingOrDamagedIndexOfAbortedTransactionsIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(mem *vfs.Mem, path string){
		"missing": func(mem *vfs.Mem, path string) { must(t, mem.Remove(path)) },
		"short":   func(mem *vfs.Mem, path string) { must(t, vfs.ReplaceFile(mem, path, []byte{0})) },
		"changed": func(mem *vfs.Mem, path string) { flip(t, mem, path, 9) },
	} {
		mem, want, last := abortedAcrossSegments(t)
		path := last.aborted.file.path
		sound := string(readFile(t, mem, path))
		harm(mem, path)
		f := open(t, mem)
		wantCommitted(t, f.find("t", topicConfig()), want...)
		f.wantLogged("rebuilt the index")
		if f = f.reopen(); string(readFile(t, f.mem, path)) != sound || f.output.String() != "" {
			t.Errorf("%s: the index is not as it was:\n%s", name, f.output)
		}
	}
}

func TestAReadFailsIfTheAbortedTransactionsCannotBeKnown(t *testing.T) {
	mem, _, last := abortedAcrossSegments(t)
	flip(t, mem, last.aborted.file.path, 9)
	flip(t, mem, last.data.path, -1)
	span, err := open(t, mem).find("t", topicConfig()).Locate(Query{From: 30, Limit: 31, MaxBytes: 1000})
	must(t, err)
	if _, err := span.Aborted(); !errors.Is(err, kerr.KafkaStorageError) {
		t.Error(err)
	}
}

func TestAStartReadsNeitherSegmentsNorTheirAbortedTransactions(t *testing.T) {
	mem, want, _ := abortedAcrossSegments(t)
	var uses atomic.Int32
	mem.SetHook(func(op vfs.Op) error {
		if strings.HasSuffix(op.Path, abortedSuffix) || strings.HasSuffix(op.Path, dataSuffix) {
			uses.Add(1)
		}
		return nil
	})
	l := open(t, mem).find("t", topicConfig())
	if uses.Load() > 0 {
		t.Errorf("%d uses of the files", uses.Load())
	}
	wantCommitted(t, l, want...)
}

func TestALostMarkerDoesNotShowItsAbortedRecords(t *testing.T) {
	mem, _, last := abortedAcrossSegments(t)
	must(t, vfs.ReplaceFile(mem, last.data.path, nil))
	for _, it := range readCommitted(t, open(t, mem).find("t", topicConfig()), 0, 1<<20) {
		if it.value == "aborted" {
			t.Error(it)
		}
	}
}

func TestALostMarkerDoesNotHideTheProducersNextTransaction(t *testing.T) {
	f := open(t, vfs.NewMem())
	w := &writer{tb: t, log: f.create(spec("t", 1), topicConfig(func(c *config.Topic) { c.SegmentBytes = 100 })), id: 7}
	w.put("k", "aborted")
	w.end(false) // alone in its segment
	must(t, f.close())
	mem := f.mem.Crash(nil)
	must(t, vfs.ReplaceFile(mem, w.log.active().data.path, nil))

	w.log = open(t, mem).find("t", topicConfig())
	want := w.put("k", "committed")
	w.end(true)
	commitAll(w.log)
	wantCommitted(t, w.log, want)
}

func TestAnIndexIsNotRebuiltWithoutTheMarkersThatWereLostWithIt(t *testing.T) {
	for _, keptBytes := range []int{0, 300} {
		mem, _, last := abortedAcrossSegments(t)
		must(t, vfs.ReplaceFile(mem, last.data.path, readFile(t, mem, last.data.path)[:keptBytes]))
		must(t, mem.Remove(last.aborted.file.path))
		f := open(t, mem)
		for _, f := range []*fixture{open(t, f.mem.Crash(nil)), f} {
			span, err := f.find("t", topicConfig()).Locate(Query{From: 30, Limit: 31, MaxBytes: 1000})
			must(t, err)
			if listed, err := span.Aborted(); !errors.Is(err, kerr.KafkaStorageError) {
				t.Errorf("with %d bytes left, an aborted record is served beside %v, %v", keptBytes, listed, err)
			}
		}
	}
}

func TestAReplicaThatCutsOffADamagedMarkerForgetsItsOutcome(t *testing.T) {
	for name, harm := range map[string]func(mem *vfs.Mem, seg *segment, cut int){
		"lost": func(mem *vfs.Mem, seg *segment, cut int) {
			must(t, vfs.ReplaceFile(mem, seg.data.path, readFile(t, mem, seg.data.path)[:cut]))
		},
		"changed with its index": func(mem *vfs.Mem, seg *segment, cut int) {
			flip(t, mem, seg.data.path, cut+30)
			flip(t, mem, seg.aborted.file.path, 9)
		},
		"lost with its index": func(mem *vfs.Mem, seg *segment, cut int) {
			must(t, vfs.ReplaceFile(mem, seg.data.path, readFile(t, mem, seg.data.path)[:cut]))
			must(t, mem.Remove(seg.aborted.file.path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, vfs.NewMem())
			w := &writer{tb: t, log: f.create(spec("t", 1), topicConfig()), id: 7}
			w.put("k", "aborted")
			w.end(false)
			want := []item{w.put("k", "open again")}
			cut, end := int(w.log.Size()), w.log.Offsets().End
			w.end(false)
			must(t, f.close())
			mem := f.mem.Crash(nil)
			harm(mem, w.log.active(), cut)

			f = open(t, mem)
			w.log = f.find("t", topicConfig())
			must(t, w.log.Truncate(end))
			want = append(want, w.put("k", "from the new leader"))
			w.end(true)
			w.put("k", "aborted")
			w.end(false)
			commitAll(w.log)
			wantCommitted(t, w.log, want...)
			f = f.reopen()
			if wantCommitted(t, f.find("t", topicConfig()), want...); f.output.String() != "" {
				t.Errorf("the next start logged %s", f.output)
			}
		})
	}
}
