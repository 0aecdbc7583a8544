//go:build planted

package sim

// plant is a fault that the simulation must catch. Its code goes in behind one
// line of a copy of the product, and runs only if the environment names it. So
// one build serves all plants, and the product holds nothing of them.
type plant struct {
	name        string
	file, after string
	code        string
	caughtAs    []violation
}

// plants has the faults by the workloads in which to look for them.
func plants() map[string][]plant {
	return map[string][]plant{
		"": replicationPlants(),
	}
}

func replicationPlants() []plant {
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
