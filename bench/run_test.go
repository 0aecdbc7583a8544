//go:build linux

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/test/harness"
)

func TestATinyRunFillsEveryTableAndLeavesNothing(t *testing.T) {
	dir, profile := t.TempDir(), filepath.Join(t.TempDir(), "cpu.pprof")
	opts, err := parseOptions([]string{
		"-contestants=klamm,klamm-caching", "-scale=0.002", "-rounds=1", "-scaling-rounds=2", "-dir", dir, "-cpu-profile", profile,
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}

	for row, want := range map[string]int{rowStartTime: 1, rowPeakMemory: 1, rowProduceCPU: 3, rowConsumeCPU: 3, "to the consumer, p99, ms": 1, rowRestart: 1} {
		if got := strings.Count(out.String(), "| "+row+" | "); got != want {
			t.Errorf("%d rows of %q, want %d", got, row, want)
		}
	}
	for _, hole := range []string{"NaN", "Inf", " |  |"} {
		if strings.Contains(out.String(), hole) {
			t.Errorf("%q in\n%s", hole, &out)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("no profile: %v", err)
	}
}

func TestATinyRunOfClustersFillsEveryTable(t *testing.T) {
	opts, err := parseOptions([]string{
		"-parts=replicated,failover,soak", "-contestants=klamm", "-faults=kill-controller,restart",
		"-scale=0.002", "-cluster-rounds=1", "-soak-time=200ms", "-workloads=small", "-dir", t.TempDir(),
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for row, want := range map[string]int{rowProduceCPU: 2, "to the consumer, p99, ms": 1, rowNoFault: 2, "rolling restart": 2, rowLeaderEpochs: 1} {
		if got := strings.Count(out.String(), "| "+row+" | "); got != want {
			t.Errorf("%d rows of %q, want %d, in\n%s", got, row, want, &out)
		}
	}
}

func TestATinyRunOfCoordinatorsFillsEveryTable(t *testing.T) {
	opts, err := parseOptions([]string{
		"-parts=transactions,settle", "-contestants=klamm", "-scale=0.02", "-rounds=2", "-cluster-rounds=1", "-dir", t.TempDir(),
		"-klamm-setting=group.initial.rebalance.delay.ms=0",
		"-klamm-setting=group.consumer.heartbeat.interval.ms=100", "-klamm-setting=group.consumer.min.heartbeat.interval.ms=100",
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for row, want := range map[string]int{rowTransactions: 4, rowSettled: 2} {
		if got := strings.Count(out.String(), "| "+row+" | "); got != want {
			t.Errorf("%d rows of %q, want %d, in\n%s", got, row, want, &out)
		}
	}
}

func TestWrongAndSurplusRecordsFailTheRun(t *testing.T) {
	b := &bench{corpus: newCorpus()}
	n := &node{Server: &harness.Server{Addr: klammtest.Start(t).Addr(), DataDir: t.TempDir()}}
	topic, err := b.fill(t.Context(), n, 100*scalingRecordBytes)
	if err != nil {
		t.Fatal(err)
	}
	read := func(total int64) error {
		c, err := topic.newConsumer()
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		return c.readUpTo(t.Context(), total, nil)
	}

	if err := read(topic.records); err != nil {
		t.Fatal(err)
	}
	if err := read(topic.records - 1); err == nil || !strings.Contains(err.Error(), "100 records were sent, but 101 are stored") {
		t.Errorf("a surplus record gave %v", err)
	}
	topic.corpus.value(40, scalingRecordBytes)[0]++
	if err := read(topic.records); err == nil || !strings.Contains(err.Error(), "offset 40 of partition 0 is not what was sent") {
		t.Errorf("a changed record gave %v", err)
	}
}

func TestBadOptionsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-parts=speed":                        `"speed" is none of start, throughput, latency, scaling`,
		"-rounds=0":                           "at least 1",
		"-cluster-rounds=0":                   "at least 1",
		"-soak-time=2h":                       "at most 50m",
		"-scale=NaN":                          "between",
		"-klamm-setting=x":                    "key=value",
		"-parts=scaling -cpu-profile=x.pprof": "throughput or latency",
		"large":                               "unexpected argument",
	} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", args, err, want)
		}
	}
}
