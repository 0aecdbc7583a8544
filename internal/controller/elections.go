package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Election asks for new leaders.
type Election struct {
	// Unclean gives a leader to partitions that have none, though it may lack
	// records. Otherwise each partition goes to its first replica.
	Unclean bool
	// All stands for every partition that needs the election.
	All        bool
	Partitions []kafka.TopicPartition
}

// ElectLeaders holds the elections that it can, and returns a result for each partition.
func (c *Controller) ElectLeaders(ctx context.Context, e Election) ([]PartitionResult, error) {
	results, err := administer(ctx, c, false, func(d *draft) []PartitionResult { return d.electLeaders(e, c.sessions.logEnds()) })
	for _, r := range results {
		if e.Unclean && r.Err == nil {
			c.sessions.uncleanElections.Add(1)
			c.logger.Warn("held an unclean election on request: acknowledged records may be lost", "partition", r.Partition.String())
		}
	}
	return results, err
}

func (d *draft) electLeaders(e Election, ends logEnds) []PartitionResult {
	asked := e.Partitions
	if e.All {
		asked = nil
		for t := range d.image.Topics() {
			for i, p := range t.Partitions {
				if p.Leader == kafka.NoNode || !e.Unclean && p.Leader != p.Replicas[0] {
					asked = append(asked, kafka.TopicPartition{Topic: t.Name, Index: int32(i)})
				}
			}
		}
	}
	edits := d.editPartitions()
	results := make([]PartitionResult, len(asked))
	for i, tp := range asked {
		t, p, err := edits.find(tp)
		switch {
		case err != nil:
		case e.Unclean:
			p, err = d.electAnyLive(t, tp, p, ends)
		default:
			p, err = d.electPreferred(tp, p)
		}
		if results[i] = (PartitionResult{tp, err}); err == nil {
			edits.set(t, tp.Index, p)
		}
	}
	edits.emit()
	return results
}

func (d *draft) electPreferred(tp kafka.TopicPartition, p metadata.Partition) (metadata.Partition, error) {
	preferred := p.Replicas[0]
	switch {
	case p.Leader == preferred:
		return p, kafka.Errorf(kerr.ElectionNotNeeded, "%s is led by its preferred leader, broker %d, already", tp, preferred)
	case !isActive(d.image)(preferred):
		return p, kafka.Errorf(kerr.PreferredLeaderNotAvailable, "the preferred leader of %s, broker %d, is down or stopping", tp, preferred)
	case !slices.Contains(p.ISR, preferred):
		return p, kafka.Errorf(kerr.PreferredLeaderNotAvailable, "the preferred leader of %s, broker %d, has not caught up yet", tp, preferred)
	}
	p.Leader = preferred
	return p, nil
}

func (d *draft) electAnyLive(t *metadata.Topic, tp kafka.TopicPartition, p metadata.Partition, ends logEnds) (metadata.Partition, error) {
	if p.Leader != kafka.NoNode {
		return p, kafka.Errorf(kerr.ElectionNotNeeded, "%s has a leader, broker %d", tp, p.Leader)
	}
	live := fittest(d.image, online(p, p.Replicas))
	if len(live) == 0 {
		return p, kafka.Errorf(kerr.EligibleLeadersNotAvailable, "no replica of %s is up: start one of the brokers %s", tp, joinIDs(p.Replicas))
	}
	p.LastKnownELR = nil
	return ledAloneBy(p, ends.of(d.image, t, tp.Index, p).fullestOrFirst(live)), nil
}

// ledAloneBy makes a replica's log the partition's history. The others then have
// no claim to be complete.
func ledAloneBy(p metadata.Partition, id kafka.NodeID) metadata.Partition {
	p.Leader, p.ISR, p.ELR = id, []kafka.NodeID{id}, nil
	return p
}

// revival is an election outside the ISR and the ELR.
type revival struct {
	partition kafka.TopicPartition
	leader    kafka.NodeID
	unclean   bool
}

// reviveLeaderless elects leaders for those of the topics' partitions that have
// no live replica known to be complete.
func (d *draft) reviveLeaderless(topics []*metadata.Topic, ends logEnds) (held []revival) {
	edits := d.editPartitions()
	for _, t := range topics {
		for i, p := range t.Partitions {
			if p.Leader != kafka.NoNode {
				continue
			}
			if r, ok := d.revive(t, p, ends.of(d.image, t, int32(i), p)); ok {
				r.partition = kafka.TopicPartition{Topic: t.Name, Index: int32(i)}
				if r.unclean {
					p.LastKnownELR = nil
				}
				edits.set(t, int32(i), ledAloneBy(p, r.leader))
				held = append(held, r)
			}
		}
	}
	edits.emit()
	return held
}

func (d *draft) revive(t *metadata.Topic, p metadata.Partition, reported replicaEnds) (revival, bool) {
	// Any one replica may be the only one to have kept a record, so all must be heard.
	if len(p.ELR) == 0 && len(reported) == len(p.Replicas) {
		if live := fittest(d.image, online(p, reported.fullest(reported.heirs(p)))); len(live) > 0 {
			return revival{leader: live[0]}, true
		}
	}
	willing := keep(fittest(d.image, online(p, p.Replicas)), func(id kafka.NodeID) bool { return d.image.UncleanElection(t, id) })
	if len(willing) == 0 {
		return revival{}, false
	}
	return revival{leader: reported.fullestOrFirst(willing), unclean: true}, true
}

// logEnds is what each life of a broker last said of its leaderless partitions.
type logEnds map[metadata.Member]map[kafka.PartitionID]metadata.LogEnd

// replicaEnds has the log ends of one partition.
type replicaEnds map[kafka.NodeID]metadata.LogEnd

// of returns the reports that still hold: a log can have changed under a later
// leader, or while its broker restarted.
func (e logEnds) of(image *metadata.Image, t *metadata.Topic, index int32, p metadata.Partition) replicaEnds {
	var reported replicaEnds
	for _, id := range p.Replicas {
		b, _ := image.Broker(id)
		if end, ok := e[member(b)][kafka.PartitionID{Topic: t.ID, Index: index}]; ok && end.LeaderEpoch == p.LeaderEpoch {
			if reported == nil {
				reported = replicaEnds{}
			}
			reported[id] = end
		}
	}
	reported.disbelieve(p.LeaderEpoch)
	return reported
}

// disbelieve takes an epoch beyond the partition's for a part of the one before it: no CRC
// covers a batch's epoch. If several replicas have one, it is the metadata that has gone
// back, as with a backup.
func (r replicaEnds) disbelieve(current kafka.LeaderEpoch) {
	ahead := keep(slices.Collect(maps.Keys(r)), func(id kafka.NodeID) bool { return r[id].LastEpoch > current })
	if len(ahead) != 1 {
		return
	}
	end := r[ahead[0]]
	end.Epochs = slices.DeleteFunc(slices.Clone(end.Epochs), func(e metadata.EpochStart) bool { return e.Epoch > current })
	if end.LastEpoch = kafka.NoLeaderEpoch; len(end.Epochs) > 0 {
		end.LastEpoch = end.Epochs[len(end.Epochs)-1].Epoch
	}
	r[ahead[0]] = end
}

// heirs returns the replicas that hold the committed history as far as the last
// complete ones have kept it. Another may end in a later epoch and yet lack it: a
// deposed leader does, if its successor committed older records and wrote none.
func (r replicaEnds) heirs(p metadata.Partition) []kafka.NodeID {
	witnesses := r.fullest(p.LastKnownELR)
	if len(witnesses) == 0 {
		return p.Replicas
	}
	return keep(p.Replicas, func(id kafka.NodeID) bool { return id == witnesses[0] || r[id].Continues(r[witnesses[0]]) })
}

// fullest returns those of the brokers that have reported the most.
func (r replicaEnds) fullest(ids []kafka.NodeID) (best []kafka.NodeID) {
	for _, id := range ids {
		end, ok := r[id]
		if !ok {
			continue
		}
		order := 1
		if len(best) > 0 {
			order = cmp.Or(cmp.Compare(end.LastEpoch, r[best[0]].LastEpoch), cmp.Compare(end.End, r[best[0]].End))
		}
		if order > 0 {
			best = best[:0]
		}
		if order >= 0 {
			best = append(best, id)
		}
	}
	return best
}

func (r replicaEnds) fullestOrFirst(ids []kafka.NodeID) kafka.NodeID {
	if best := r.fullest(ids); len(best) > 0 {
		return best[0]
	}
	return ids[0]
}

// maxHandovers bounds the leaderships that move at a time with nobody asking,
// since clients stall until the followers of all of them have truncated.
const maxHandovers = 50

// restorePreferred gives the topics' partitions back to those of their first
// replicas that are steady.
func (d *draft) restorePreferred(topics []*metadata.Topic, steady []kafka.NodeID) (moved int) {
	edits := d.editPartitions()
	for _, t := range topics {
		for i, p := range t.Partitions {
			if moved < maxHandovers && awaitsPreferred(p) && slices.Contains(steady, p.Replicas[0]) {
				p.Leader = p.Replicas[0]
				edits.set(t, int32(i), p)
				moved++
			}
		}
	}
	edits.emit()
	return moved
}

func awaitsPreferred(p metadata.Partition) bool {
	return p.Leader != p.Replicas[0] && !p.Reassigning() && slices.Contains(p.ISR, p.Replicas[0])
}
