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

// plants has the faults by the workload in which to look for them, if not in all.
func plants() map[string][]plant {
	return map[string][]plant{
		"":                     replicationPlants(),
		string(transactions):   transactionPlants(),
		string(classicGroup):   classicPlants(),
		string(consumerGroup):  consumerPlants(),
		string(migratingGroup): migrationPlants(),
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
			"if hw := p.HighWatermark(); next.state.Leader != p.self() && p.config != nil { _ = p.log().Truncate(hw) }", loss,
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
			"stable = p.log().Offsets().End", loss,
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

func transactionPlants() []plant {
	const load = "func (s *shard) Start(step *coordinator.Step) {"
	return []plant{
		{
			"a reader passes the last stable offset", "replica/read.go", "func (p *Partition) readLimit(committed bool, start kafka.Offset) kafka.Offset {",
			"committed = false", []violation{abortedRead},
		},
		{
			"a truncated marker still ends its transaction", "log/rewind.go", "func (g *ledger) undo(end kafka.Offset) {",
			"g.turns = nil", []violation{abortedRead},
		},
		{
			"a new coordinator aborts a prepared commit", "txn/shard.go", load,
			"for _, t := range s.transactions { if t.State == PrepareCommit { t.State = PrepareAbort } }", []violation{partlyVisible},
		},
		{
			"undecided offsets pass for stable", "group/transactions.go", "func (g *group) isUnstable(tp kafka.TopicPartition) bool {",
			"return false", []violation{partlyVisible, lostTransaction},
		},
		{
			"a commit after the timeout passes for a retry", "txn/end.go", "func (s Status) endAgain(given facts, p Producer, commit bool) (*Status, answer) {",
			"commit = s.State == CompleteCommit", []violation{lostTransaction},
		},
		{
			"compaction takes aborted records for committed", "log/compact_transactions.go", "func (w *abortedWindow) find(b record.Batch) (e abortedEntry, aborted bool, err error) {",
			"return e, false, nil", []violation{abortedRead, lostTransaction, partlyVisible},
		},
		{
			"a new coordinator leaves out the markers", "txn/shard.go", load,
			"for _, t := range s.transactions { if t.prepared() { t.Partitions = nil } }", []violation{stuck},
		},
		{
			"a late write is not checked", "txn/add.go", "\t\tadded[i] = a.status.has(tp)",
			"added[i] = true", []violation{stuck},
		},
	}
}

func classicPlants() []plant {
	return []plant{
		{
			"a past generation may commit", "group/group.go", "func (g *group) identifyIn(generation int32, memberID string, instanceID *string) (*member, error) {",
			"generation = g.generation", []violation{fencedCommit},
		},
	}
}

func consumerPlants() []plant {
	return []plant{
		{
			"a partition moves before it is revoked", "group/consumer_reconcile.go", "func (c *consumerGroup) heldByOthers(m consumerMember, p kafka.PartitionID) bool {",
			"return false", []violation{twoOwners},
		},
		{
			"a released partition is not handed on", "group/consumer_reconcile.go", "\t\t\tnext.phase = awaiting",
			"next.phase = settled", []violation{noOwner},
		},
	}
}

func migrationPlants() []plant {
	return []plant{
		{
			"an upgrade forgets what members own", "group/convert.go", "\tguest := consumerMember{id: m.id, profile: p}",
			"a.Topics, r.owned = nil, nil", []violation{twoOwners},
		},
	}
}
