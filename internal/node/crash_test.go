package node_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/memnet"
	"github.com/klamm-io/klamm/internal/vfs"
)

var crashSeed = flag.Uint64("crash-seed", 1, "picks the workload, and what each crash keeps")

// wreck is a disk as a crash left it, with what the client knew by then.
type wreck struct {
	what   string
	disk   *vfs.Mem
	known  history
	killed bool
}

func crashSettings() []string {
	return []string{"log.dirs=/a,/b", "message.max.bytes=" + strconv.Itoa(baseLimit)}
}

func TestAcknowledgedWritesSurviveACrashAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wrecks := collectWrecks(t)
		t.Logf("%d crashes", len(wrecks))
		for _, w := range wrecks {
			w.check(t)
		}
	})
}

// collectWrecks runs the workload from the first start to a clean stop, with a
// power loss before each change to the disk, and a kill before some.
func collectWrecks(t *testing.T) (wrecks []wreck) {
	w := &workload{rng: rand.New(rand.NewPCG(*crashSeed, 1)), known: history{topics: map[string]topicHistory{}}}
	mem, luck := vfs.NewMem(), rand.New(rand.NewPCG(*crashSeed, 2))
	mem.SetHook(func(op vfs.Op) error {
		if op.Mutates() {
			w.note(func(h *history) {
				at := fmt.Sprintf("%d, before %s %s", len(wrecks), op.Kind, op.Path)
				wrecks = append(wrecks, wreck{what: "power loss " + at, disk: mem.Crash(luck), known: h.clone()})
				if luck.IntN(10) == 0 {
					wrecks = append(wrecks, wreck{what: "kill " + at, disk: mem.Kill(), known: h.clone(), killed: true})
				}
			})
		}
		return nil
	})
	w.fixture = start(t, mem, crashSettings()...)
	w.run()
	if _, from, _ := w.Consume("retained", 0); from == 0 {
		t.Error("retention did not run")
	}
	if records, _, end := w.Consume("compacted", 0); int64(len(records)) == end {
		t.Error("compaction did not run")
	}
	w.stop()
	want(t, "open files after the stop", mem.OpenFiles(), "0")
	if strings.Contains(w.output.String(), "level=ERROR") || t.Failed() {
		t.Fatalf("the workload failed:\n%s", &w.output)
	}
	return append(wrecks, wreck{what: "power loss after the stop", disk: mem.Crash(nil), known: w.known})
}

func (w wreck) check(t *testing.T) {
	f, err := tryStart(t, new(memnet.Network), w.disk, crashSettings()...)
	if err != nil {
		t.Fatalf("%s: %v", w.what, err)
	}
	defer func() {
		f.stop()
		if output := f.output.String(); t.Failed() || strings.Contains(output, "level=ERROR") {
			t.Fatalf("after %s:\n%s", w.what, output)
		}
	}()
	ids := map[string][16]byte{}
	for _, topic := range f.Do(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Topics {
		if ids[*topic.Topic] = topic.TopicID; slices.Contains(w.known.deleted, topic.TopicID) {
			t.Errorf("%s is back after its deletion", *topic.Topic)
		}
	}
	if _, acked := w.known.topics["reborn"]; !acked && ids["reborn"] != [16]byte{} {
		want(t, "records of a topic that was just made", f.Values("reborn", 0), "[]")
	}
	after := w.known.clone()
	for name, topic := range w.known.topics {
		if ids[name] != topic.id {
			if !topic.dying {
				t.Errorf("%s is gone", name)
			}
			continue
		}
		for i := range topic.partitions {
			p := &topic.partitions[i]
			f.checkRecords(name, int32(i), p)
			f.checkRetries(name, int32(i), p)
			p.end.acked = p.end.asked
		}
		after.topics[name] = topic
	}
	f.checkSettings(w.known)
	if w.killed && !t.Failed() {
		// What a killed node left unsynced has now been acknowledged again.
		wreck{what: w.what + ", and then a power loss", disk: w.disk.Crash(nil), known: after}.check(t)
	}
}

func (f *fixture) checkRecords(topic string, index int32, p *partitionHistory) {
	got, from, end := f.Consume(topic, index)
	if !p.end.holds(end) {
		f.tb.Fatalf("%s-%d ends at %d, want %+v", topic, index, end, p.end)
	}
	kept := 0
	for _, b := range p.batches {
		if at := int64(b.BaseSequence()); at >= from && at < end {
			kept += len(b)
		}
	}
	if !p.start.holds(from) && (topic != "retained" || kept < retainedBytes) {
		f.tb.Fatalf("%s-%d starts at %d and keeps %d bytes, want %+v", topic, index, from, kept, p.start)
	}
	latest := map[string]int64{}
	for _, r := range p.records[:end] {
		latest[r.Key] = r.Offset
	}
	for _, r := range p.records[from:end] {
		if len(got) > 0 && got[0] == r {
			got = got[1:]
		} else if topic != "compacted" || latest[r.Key] == r.Offset {
			f.tb.Fatalf("%s-%d lacks offset %d, and goes on with %v", topic, index, r.Offset, got)
		}
	}
	want(f.tb, "records that nobody wrote", got, "[]")
}

// checkRetries sends the last batches again, acknowledged or not, as a producer would.
func (f *fixture) checkRetries(topic string, index int32, p *partitionHistory) {
	for _, b := range p.batches[max(0, len(p.batches)-3):] {
		if got := f.Produce(topic, index, b); got.ErrorCode != 0 || got.BaseOffset != int64(b.BaseSequence()) {
			f.tb.Fatalf("%s-%d: the retry of offset %d got error %d and offset %d", topic, index, b.BaseSequence(), got.ErrorCode, got.BaseOffset)
		}
	}
	want(f.tb, "the end after the retries", f.ListOffset(topic, index, -1).Offset, fmt.Sprint(p.end.asked))
}

// checkSettings covers what is not records: producer ids, the commit and the topic's setting.
func (f *fixture) checkSettings(known history) {
	if id := f.producerID(); slices.Contains(known.producers, id) {
		f.tb.Errorf("producer id %d is given out again", id)
	}
	if known.commit.asked == 0 {
		return
	}
	f.awaitCoordinator()
	fetched := f.Do(&kmsg.OffsetFetchRequest{
		Version: 7, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "plain", Partitions: []int32{0}}},
	}).(*kmsg.OffsetFetchResponse)
	if fetched.ErrorCode != 0 || !known.commit.holds(max(0, fetched.Topics[0].Partitions[0].Offset)) {
		f.tb.Errorf("the committed offset is %+v, want %+v", fetched, known.commit)
	}
	setting := f.Do(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "plain", ConfigNames: []string{"max.message.bytes"},
	}}}).(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0]
	if limit, _ := strconv.ParseInt(*setting.Value, 10, 64); !known.limit.holds(limit - baseLimit) {
		f.tb.Errorf("max.message.bytes is %d, want %d and %+v", limit, baseLimit, known.limit)
	}
}
