package balance

import (
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A wave is the moves that run at one time. Its bounds limit the disk that holds
// both the old and the new copies, the work that a cancellation throws away, and
// the length of a topic's list of throttled replicas.
const (
	maxWaveMoves = 256
	// These two bound what one broker receives. A larger partition goes alone.
	maxWaveCopies = 64
	maxWaveBytes  = 4 << 30
)

// NextWave splits moves into those to run now, of which there is at least one,
// and the rest.
func NextWave(moves []Move) (wave, rest []Move) {
	incoming := map[kafka.NodeID]Load{}
	for i, m := range moves {
		if len(wave) == maxWaveMoves {
			return wave, append(rest, moves[i:]...)
		}
		added, fits := m.Added(), true
		for _, id := range added {
			in := incoming[id]
			fits = fits && (in.Replicas == 0 || in.Replicas < maxWaveCopies && in.Bytes+m.Bytes <= maxWaveBytes)
		}
		if !fits {
			rest = append(rest, m)
			continue
		}
		for _, id := range added {
			incoming[id] = Load{Replicas: incoming[id].Replicas + 1, Bytes: incoming[id].Bytes + m.Bytes}
		}
		wave = append(wave, m)
	}
	return wave, rest
}

// Kafka's keys for throttles: the rates on a broker, and on a topic the replicas
// to which they apply.
const (
	LeaderRateKey       = "leader.replication.throttled.rate"
	FollowerRateKey     = "follower.replication.throttled.rate"
	LeaderReplicasKey   = "leader.replication.throttled.replicas"
	FollowerReplicasKey = "follower.replication.throttled.replicas"
)

// Lists holds entries of the lists of throttled replicas, by topic and key.
type Lists map[string]map[string][]string

// Throttled returns the entries that slow the moves: every replica that may have
// to send, and every one that receives.
func Throttled(moves []Move) Lists {
	topics := Lists{}
	for _, m := range moves {
		added := m.Added()
		if len(added) == 0 {
			continue
		}
		lists := topics[m.Partition.Topic]
		if lists == nil {
			lists = map[string][]string{}
			topics[m.Partition.Topic] = lists
		}
		for key, ids := range map[string][]kafka.NodeID{LeaderReplicasKey: m.From, FollowerReplicasKey: added} {
			for _, id := range ids {
				lists[key] = append(lists[key], fmt.Sprintf("%d:%d", m.Partition.Index, id))
			}
		}
	}
	return topics
}

// Copying returns, in order, the brokers that may send or receive for the moves.
func Copying(moves []Move) (ids []kafka.NodeID) {
	for _, m := range moves {
		if added := m.Added(); len(added) > 0 {
			ids = append(append(ids, m.From...), added...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// BytesToCopy returns how much the moves copy.
func BytesToCopy(moves ...Move) (bytes int64) {
	for _, m := range moves {
		bytes += m.Bytes * int64(len(m.Added()))
	}
	return bytes
}
