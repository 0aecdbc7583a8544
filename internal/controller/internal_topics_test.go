package controller

import (
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestTheTransactionsTopicWorksOnOneBrokerAndGrowsToItsOwnSetting(t *testing.T) {
	s := newScript(t, 0)
	s.edit = func(b *metadata.Broker) { b.Settings.TransactionsTopicReplicas = 2 }
	s.start(1)
	topic := with(with(plain(kafka.TransactionsTopic, 3), cleanupPolicy, new("compact")), "min.insync.replicas", new("2"))
	topic.ReplicationFactor, topic.FewerWillDo = 2, true
	s.mustCreate(t, topic)
	want := func(replicas int) {
		t.Helper()
		state := s.image.Topic(kafka.TransactionsTopic)
		for _, p := range state.Partitions {
			if minISR := s.image.MinISR(state, p); len(p.Replicas) != replicas || minISR != replicas {
				t.Errorf("a partition is on %v, and needs %d in sync", p.Replicas, minISR)
			}
		}
	}
	want(1)
	s.start(2)
	s.start(3)
	s.catchUp()
	want(2)
}
