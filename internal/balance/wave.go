package balance

import (
	"strconv"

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

// Throttled returns, by topic key, the entries that slow the move: every replica
// that may have to send, and every one that receives. A move that copies nothing
// has none.
func (m Move) Throttled() map[string][]string {
	added := m.Added()
	if len(added) == 0 {
		return nil
	}
	entries := func(ids []kafka.NodeID) (list []string) {
		for _, id := range ids {
			list = append(list, strconv.Itoa(int(m.Partition.Index))+":"+strconv.Itoa(int(id)))
		}
		return list
	}
	return map[string][]string{LeaderReplicasKey: entries(m.From), FollowerReplicasKey: entries(added)}
}
