package ops

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDiskThatFillsWithinAnHourIsAProblem(t *testing.T) {
	withFree := func(bytes int64) *Survey {
		return &Survey{Brokers: []*Broker{{ID: 1, dirs: []kmsg.DescribeLogDirsResponseDir{{Dir: "/data", TotalBytes: 1 << 40, UsableBytes: bytes}}}}}
	}
	now := withFree(600 << 20)
	if f := now.fillingDisks(withFree(610<<20), 10*time.Second); len(f) != 1 || !strings.Contains(f[0].Effects[0], "600MiB are gone in 10m0s") {
		t.Errorf("at 1 MiB a second: %+v", f)
	}
	for _, earlier := range []int64{601 << 20, 600 << 20, 1 << 20} {
		if f := now.fillingDisks(withFree(earlier), 10*time.Second); len(f) != 0 {
			t.Errorf("from %d: %+v", earlier, f)
		}
	}
}

func TestRebalancesCountAsUnrestOnlyIfTheyGoOn(t *testing.T) {
	// A word is a glance: the members, and a ? during a rebalance.
	for history, want := range map[string]string{
		"ab ab ab":          "",
		"ab ab? a ac? ac":   "",
		"ab ac ad ae af ag": "keeps rebalancing",
		"a a? a a? a a?":    "keeps rebalancing",
		"ab? ab? ab?":       "rebalancing for the whole",
	} {
		var w groupWatch
		for word := range strings.FieldsSeq(history) {
			members, rebalancing := strings.CutSuffix(word, "?")
			w.note(glance{stable: !rebalancing, members: members})
		}
		if f, found := w.unrest("g", time.Second); found != (want != "") || !strings.Contains(f.Cause, want) {
			t.Errorf("%s: %q", history, f.Cause)
		}
	}
}
