package controller

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Reassignment asks for a partition to be held by Replicas, in that order. It
// replaces any reassignment in progress.
type Reassignment struct {
	Partition kafka.TopicPartition
	Replicas  []kafka.NodeID
	// Cancel goes back to the replicas from before the reassignment in progress.
	Cancel bool
	// KeepCount refuses a change to the number of replicas.
	KeepCount bool
}

// Reassign starts or cancels the reassignments that are valid, and returns the
// error of each. One ends when all of its replicas are in the ISR.
func (c *Controller) Reassign(ctx context.Context, moves []Reassignment) ([]error, error) {
	return administer(ctx, c, false, func(d *draft) []error { return d.reassign(moves...) })
}

func (d *draft) reassign(moves ...Reassignment) []error {
	edits := d.editPartitions()
	errs := make([]error, len(moves))
	for i, move := range moves {
		t, p, err := edits.find(move.Partition)
		if err == nil {
			if minISR := d.image.MinISR(t, p); move.Cancel {
				p, err = cancelled(move.Partition, p, minISR)
			} else {
				p, err = retargeted(p, slices.Clone(move.Replicas), minISR), d.checkTarget(move, p)
			}
		}
		if errs[i] = err; err == nil {
			edits.set(t, move.Partition.Index, p)
		}
	}
	edits.emit()
	return errs
}

func (d *draft) checkTarget(move Reassignment, p metadata.Partition) error {
	if fault := d.replicasFault(move.Replicas); fault != "" {
		return kafka.Errorf(kerr.InvalidReplicaAssignment, "the new assignment for %s %s", move.Partition, fault)
	}
	if have := len(p.Target()); move.KeepCount && len(move.Replicas) != have {
		return kafka.Errorf(kerr.InvalidReplicationFactor, "%s would go from %d to %d replicas, and the request forbids a change of their count", move.Partition, have, len(move.Replicas))
	}
	return nil
}

// retargeted starts a reassignment. A replica that an earlier one brought in, and
// that the target leaves out, goes at once unless the partition may depend on it.
func retargeted(p metadata.Partition, target []kafka.NodeID, minISR int) metadata.Partition {
	original, complete := keep(p.Replicas, notIn(p.Adding)), slices.Concat(p.ISR, p.ELR)
	p.Removing = keep(keep(p.Replicas, notIn(target)), func(id kafka.NodeID) bool {
		return slices.Contains(original, id) || slices.Contains(complete, id) || len(complete) < minISR
	})
	p.Replicas = slices.Concat(target, p.Removing)
	p.Adding = keep(p.Replicas, notIn(original))
	return p
}

func cancelled(tp kafka.TopicPartition, p metadata.Partition, minISR int) (metadata.Partition, error) {
	if !p.Reassigning() {
		return p, kafka.Errorf(kerr.NoReassignmentInProgress, "%s is not being reassigned", tp)
	}
	original := keep(p.Replicas, notIn(p.Adding))
	complete := p.ISR
	if p.Leader == kafka.NoNode {
		complete = p.ELR
	}
	if len(p.Adding) > 0 && !slices.ContainsFunc(original, in(complete)) {
		return p, kafka.Errorf(kerr.InvalidReplicaAssignment,
			"cannot cancel the reassignment of %s while none of its earlier replicas (brokers %s) is in sync: records could be lost", tp, joinIDs(original))
	}
	// The new replicas count towards the minimum ISR, so they may hold copies that
	// an acknowledgement has promised.
	if kept := keep(original, in(slices.Concat(p.ISR, p.ELR))); len(p.Adding) > 0 && len(kept) < minISR {
		return p, kafka.Errorf(kerr.InvalidReplicaAssignment,
			"cannot cancel the reassignment of %s while only %d of its earlier replicas (brokers %s) can vouch for every record, "+
				"and min.insync.replicas is %d: wait for them to catch up, or reassign it to them", tp, len(kept), joinIDs(original), minISR)
	}
	p.Replicas, p.Adding, p.Removing = original, nil, nil
	p.ISR = keep(p.ISR, in(original))
	return p, nil
}
