package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// replicaPollInterval is the pause before a broker is asked again to move a replica that it lacks.
const replicaPollInterval = 50 * time.Millisecond

// Replica is a partition on one broker.
type Replica struct {
	Name   kafka.TopicPartition
	Broker kafka.NodeID
}

// DirMove is a replica's move to the data directory Target of its broker.
type DirMove struct {
	Replica
	Target string
	// Current is where it is, and Future where it is being copied. Either may be empty.
	Current, Future string
}

func byReplica(a, b DirMove) int {
	return cmp.Or(cmp.Compare(a.Broker, b.Broker), a.Name.Compare(b.Name))
}

// replicaDirs has the Current and Future of each replica.
type replicaDirs map[Replica]DirMove

func locate(brokers []BrokerDirs) replicaDirs {
	found := replicaDirs{}
	for _, b := range brokers {
		for _, dir := range b.Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					replica := Replica{kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}, b.Broker}
					m := found[replica]
					if p.IsFuture {
						m.Future = dir.Dir
					} else {
						m.Current = dir.Dir
					}
					found[replica] = m
				}
			}
		}
	}
	return found
}

// dirMoves returns what a plan asks of directories, by broker and partition.
func dirMoves(plan []Assignment, found replicaDirs) (moves []DirMove) {
	for _, a := range plan {
		for id, dir := range a.Dirs {
			m := found[Replica{a.Name, id}]
			m.Replica, m.Target = Replica{a.Name, id}, dir
			moves = append(moves, m)
		}
	}
	slices.SortFunc(moves, byReplica)
	return moves
}

func dirMoveBrokers(moves []DirMove) (ids []kafka.NodeID) {
	for _, m := range moves {
		ids = append(ids, m.Broker)
	}
	return slices.Compact(ids)
}

// checkTarget fails unless the broker has the directory, and it is online.
func (m DirMove) checkTarget(brokers []BrokerDirs) error {
	var have []string
	for _, b := range brokers {
		if b.Broker != m.Broker {
			continue
		}
		for _, dir := range b.Dirs {
			switch {
			case dir.Dir != m.Target:
				have = append(have, strconv.Quote(dir.Dir))
			case dir.ErrorCode != 0:
				return fmt.Errorf("the data directory %q of broker %d is offline", m.Target, m.Broker)
			default:
				return nil
			}
		}
	}
	return fmt.Errorf("broker %d has no data directory %q (it has %s)", m.Broker, m.Target, joined(have, "and"))
}

// MoveDirs starts the moves, and returns those that have started, even beside an
// error. A broker has patience to learn of a replica that is new to it.
func (c *Cluster) MoveDirs(ctx context.Context, moves []DirMove, patience time.Duration) ([]DirMove, error) {
	waiting := map[Replica]DirMove{}
	for _, m := range moves {
		waiting[m.Replica] = m
	}
	err := c.startDirMoves(ctx, waiting, patience)
	return slices.DeleteFunc(slices.Clone(moves), func(m DirMove) bool { _, left := waiting[m.Replica]; return left }), err
}

func (c *Cluster) startDirMoves(ctx context.Context, waiting map[Replica]DirMove, patience time.Duration) error {
	for began := time.Now(); ; {
		for _, id := range dirMoveBrokers(slices.SortedFunc(maps.Values(waiting), byReplica)) {
			if err := c.askDirMoves(ctx, id, waiting); err != nil {
				return err
			}
		}
		if len(waiting) == 0 {
			return nil
		}
		if time.Since(began) >= patience {
			m := slices.MinFunc(slices.Collect(maps.Values(waiting)), byReplica)
			return fmt.Errorf("%s between directories did not start within %v: broker %d does not hold %s yet", Count(len(waiting), "move"), patience, m.Broker, m.Name)
		}
		if err := sleep(ctx, replicaPollInterval); err != nil {
			return err
		}
	}
}

// askDirMoves asks one broker for its moves, and deletes those that start from waiting.
func (c *Cluster) askDirMoves(ctx context.Context, id kafka.NodeID, waiting map[Replica]DirMove) error {
	byDir := map[string][]kafka.TopicPartition{}
	for _, m := range waiting {
		if m.Broker == id {
			byDir[m.Target] = append(byDir[m.Target], m.Name)
		}
	}
	req := kmsg.NewPtrAlterReplicaLogDirsRequest()
	for dir, partitions := range byDir {
		d := kmsg.AlterReplicaLogDirsRequestDir{Dir: dir}
		for topic, indexes := range byTopic(partitions) {
			d.Topics = append(d.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: topic, Partitions: indexes})
		}
		req.Dirs = append(req.Dirs, d)
	}
	resp, err := req.RequestWith(ctx, c.client.Broker(int(id)))
	if err != nil {
		return cannot(fmt.Sprintf("move replicas between the directories of broker %d", id), connectCause(err))
	}
	var refused error
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			replica := Replica{kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}, id}
			if err := kerr.ErrorForCode(p.ErrorCode); err == nil {
				delete(waiting, replica)
			} else if refused == nil && !errors.Is(err, kerr.ReplicaNotAvailable) {
				refused = cannot(fmt.Sprintf("move %s to %q on broker %d", replica.Name, waiting[replica].Target, id), err)
			}
		}
	}
	return refused
}
