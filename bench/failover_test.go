//go:build linux

package main

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/test/harness"
)

func TestOneStalledPartitionMakesTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pulse{partitions: make([]beat, 2)}
		p.done(&kgo.Record{Partition: 1}, nil)
		for offset := range int64(50) {
			time.Sleep(10 * time.Millisecond)
			p.done(&kgo.Record{Offset: offset}, nil)
		}
		p.done(&kgo.Record{Partition: 1, Offset: 1}, nil)
		if gap := p.takeLongest(); gap != 500*time.Millisecond || p.err != nil {
			t.Errorf("the gap is %s, and the error %v", gap, p.err)
		}

		p.done(&kgo.Record{Partition: 1, Offset: 1}, nil)
		if p.err == nil {
			t.Error("two records were acknowledged at one offset, and that passed")
		}
	})
}

func TestAMissingRecordFailsTheFailoverPart(t *testing.T) {
	b := &bench{corpus: newCorpus()}
	n := &node{Server: &harness.Server{Addr: klammtest.Start(t).Addr(), DataDir: t.TempDir()}}
	topic, err := b.newTopic(t.Context(), n, workload{recordBytes: 100, partitions: 2})
	if err != nil {
		t.Fatal(err)
	}
	p, err := topic.startPulse(t.Context(), time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	if err := p.awaitWrites(t.Context()); err != nil {
		t.Fatal(err)
	}
	if total, err := p.verify(t.Context()); total < 6 || err != nil {
		t.Fatalf("verified %d records: %v", total, err)
	}
	p.partitions[1].acknowledged++
	if _, err := p.verify(t.Context()); err == nil || !strings.Contains(err.Error(), "partition 1 holds") {
		t.Errorf("a missing record gave %v", err)
	}
}

func TestTheWorstRoundJudgesAFailoverTarget(t *testing.T) {
	opts, err := parseOptions([]string{"-parts=failover"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{options: opts}
	for _, f := range b.faults {
		for _, gap := range []float64{100, 100, 1001} {
			b.failoverTable(b.spreads()[0]).add(f.row, 0, gap)
		}
	}
	var verdicts []string
	for _, target := range b.targets() {
		verdicts = append(verdicts, target.verdict())
	}
	if got, want := strings.Join(verdicts, ", "), "**missed**, met, **missed**, not measured, not measured, not measured"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
