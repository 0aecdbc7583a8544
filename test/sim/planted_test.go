//go:build planted

package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// plant is a fault that the simulation must catch. Its code goes in behind one
// line of a copy of the product, and runs only if the environment names it. So
// one build serves all plants, and the product holds nothing of them.
type plant struct {
	name        string
	file, after string
	code        string
	caughtAs    []violation
}

func plants() []plant {
	// A lost tail shows in many ways, and the first to be noticed counts.
	loss := []violation{lost, lostCommit, backwards, duplicated, reordered, diverged}
	return []plant{
		{
			"acknowledge before the sync", "log/log.go", "func (l *Log) Offsets() Offsets {",
			"l.mu.Lock(); defer l.mu.Unlock(); return Offsets{Start: l.start, Stable: l.end, End: l.end}", loss,
		},
		{
			"truncate to the high watermark", "replica/partition.go", "\t\tdefer func() { <-p.role }()",
			"if hw := p.HighWatermark(); next.state.Leader != p.self() && p.config != nil { _ = p.log.Truncate(hw) }", loss,
		},
		{
			"elect outside the ISR", "controller/partitions.go", "isr, elr := p.ISR, p.ELR",
			"elr = p.Replicas", loss,
		},
		{
			"high watermark ignores a follower", "replica/leader.go", "\tend := stable\n\tfor _, f := range p.leadership.followers {",
			"if f == p.leadership.followers[0] { continue }", loss,
		},
		{
			"high watermark ignores the minimum ISR", "replica/partition.go", "p.assignment = next",
			"p.minISR = 1", loss,
		},
		{
			"retries are not recognised", "log/producers.go", "id, epoch, sequence := b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()",
			"if p := ps[id]; p != nil && sequence < p.nextSequence { return Appended{}, nil }", []violation{duplicated},
		},
		{
			"a wiped replica stays eligible", "controller/brokers.go", "intact := make(map[kafka.PartitionID]bool, len(r.Intact))",
			"for t := range d.image.Topics() { for i := range t.Partitions { intact[kafka.PartitionID{Topic: t.ID, Index: int32(i)}] = true } }", loss,
		},
		{
			"a follower misses purged tombstones", "replica/follower.go", "start, purgedEnd := kafka.Offset(answer.LogStartOffset), kafka.Offset(0)",
			"answer.UnknownTags = kmsg.Tags{}", []violation{resurrected},
		},
		{
			"a new leader tells its stale watermark", "replica/offsets.go", "settled := err == nil && highWatermark >= p.leadership.epochStart",
			"settled = true", []violation{backwards},
		},
		{
			"a write outlives its leader epoch", "replica/write.go", "func (c Commit) committed() (bool, error) {\n\tp := c.partition",
			"return p.highWatermark >= c.end, nil", loss,
		},
		{
			"an offset commit is not waited for", "replica/term.go", "func (t Term) AwaitCommit(ctx context.Context, end kafka.Offset) error {",
			"return nil", []violation{lostCommit},
		},
		{
			"a follower keeps a diverged tail", "replica/read.go", "func (p *Partition) Read(r *Read) (ReadResult, error) {",
			"r.LastEpoch = kafka.NoLeaderEpoch", loss,
		},
		{
			"only the leader skips its sync", "replica/leader.go", "func (p *Partition) replicatedEnd(stable kafka.Offset) kafka.Offset {",
			"stable = p.log.Offsets().End", loss,
		},
		{
			"high watermark ignores a proposed member", "replica/leader.go", "func (l *leadership) proposes(id kafka.NodeID) bool {",
			"return false", loss,
		},
		{
			"a follower joins below the start of the epoch", "replica/isr.go", "broker, _ := p.manager.image.Load().Broker(f.ID)",
			"l.epochStart = 0", loss,
		},
		{
			"any replica passes for the fullest", "controller/elections.go", "func (r replicaEnds) fullest(ids []kafka.NodeID) (best []kafka.NodeID) {",
			"return ids", loss,
		},
	}
}

// The rarest plant is caught by about one seed in 30.
const attempts, seedsPerAttempt = 5, 200

func TestPlantedFaultsAreCaught(t *testing.T) {
	binary := buildWithPlants(t)
	simulate := func(plant string, first, seeds int) (string, error) {
		cmd := exec.CommandContext(t.Context(), binary, "-test.run=TestCluster", fmt.Sprint("-seed=", first), fmt.Sprint("-seeds=", seeds))
		cmd.Env = append(os.Environ(), "KLAMM_PLANT="+plant)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := simulate("", 1, 20); err != nil {
		t.Fatalf("with no fault switched on: %v\n%s", err, out)
	}
	verdict := regexp.MustCompile(`seed \d+: ([a-z ]+): .*`)
	for _, p := range plants() {
		t.Run(p.name, func(t *testing.T) {
			// A run may also fail of a side effect, which does not count.
			for attempt := range attempts {
				out, err := simulate(p.name, 1+attempt*seedsPerAttempt, seedsPerAttempt)
				found := verdict.FindStringSubmatch(out)
				if found == nil {
					t.Logf("no violation (%v):\n%s", err, out)
				} else if t.Log(found[0]); slices.Contains(p.caughtAs, violation(found[1])) {
					return
				}
			}
			t.Errorf("it was not caught as any of %q", p.caughtAs)
		})
	}
}

func buildWithPlants(t *testing.T) (binary string) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	internal, err := filepath.Abs("../../internal")
	must(err)
	sources := map[string]string{}
	for _, p := range plants() {
		path := filepath.Join(internal, p.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			must(err)
			sources[path] = string(source)
		}
		if n := strings.Count(sources[path], p.after+"\n"); n != 1 {
			t.Fatalf("%q no longer applies: %s has %q %d times", p.name, p.file, p.after, n)
		}
		sources[path] = strings.Replace(sources[path], p.after+"\n", fmt.Sprintf("%s\nif planted == %q { %s }\n", p.after, p.name, p.code), 1)
		pkg := filepath.Dir(p.file)
		sources[filepath.Join(internal, pkg, "planted.go")] = "package " + pkg + `; import "os"; var planted = os.Getenv("KLAMM_PLANT")`
	}

	dir, copies := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		must(os.WriteFile(copies[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{copies})
	must(err)
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	must(os.WriteFile(overlayFile, overlay, 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("the patched product does not build: %v\n%s", err, out)
	}
	return binary
}
