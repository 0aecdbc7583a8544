package metadata

import (
	"strconv"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

func TestMinISRIsWhatTheLeadersOwnSettingsWouldGive(t *testing.T) {
	// Each bit turns on one source, and each source has its own value.
	for sources := range 1 << 5 {
		from := func(bit int) map[string]string {
			if sources>>bit&1 == 0 {
				return nil
			}
			return map[string]string{minISRKey: " " + strconv.Itoa(bit+2)}
		}
		leader := Broker{ID: 2, Epoch: 1, Settings: Settings{MinISR: 1}}
		var file []string
		if from(3) != nil {
			file, leader.Settings.MinISR = append(file, minISRKey+"=5"), 5
		}
		if from(4) != nil {
			file, leader.Settings.MinISRByTopic = append(file, minISRKey+".per.topic=t:6"), map[string]int{"t": 6}
		}
		cfg, _, err := config.Load(config.Source{Overrides: file})
		if err != nil {
			t.Fatal(err)
		}
		im := mustApply(t, new(Image), BrokerRegistered{leader}, BrokerRegistered{Broker{ID: 1, Epoch: 2, Settings: Settings{MinISR: 7}}},
			BrokerConfigsSet{Broker: 2, Configs: from(1)}, BrokerConfigsSet{Broker: kafka.NoNode, Configs: from(2)})
		topic := &Topic{Name: "t", Configs: from(0)}
		got := im.MinISR(topic, Partition{Replicas: []kafka.NodeID{1, 2, 3, 4, 5, 6, 7}, Leader: 2})
		if want := cfg.Topic("t", topic.Configs, im.Dynamic(2)).MinInSyncReplicas; got != want {
			t.Errorf("with the sources %05b it is %d, want %d", sources, got, want)
		}
	}
}

func TestMinISRIsCappedAtTheReplicasFromBeforeAReassignment(t *testing.T) {
	topic := &Topic{Configs: map[string]string{minISRKey: "3"}}
	p := Partition{Replicas: []kafka.NodeID{3, 4, 1, 2}, Adding: []kafka.NodeID{3, 4}, Leader: kafka.NoNode}
	if got := new(Image).MinISR(topic, p); got != 2 {
		t.Errorf("it is %d", got)
	}
}

func TestATopicCanRefuseTheUncleanElectionsThatItsBrokersAllow(t *testing.T) {
	im := mustApply(t, new(Image), BrokerRegistered{Broker{ID: 1, Epoch: 1, Settings: Settings{UncleanElection: true}}})
	if !im.UncleanElection(&Topic{}, 1) || im.UncleanElection(&Topic{Configs: map[string]string{uncleanElectionKey: "FALSE"}}, 1) {
		t.Error("the topic's setting does not win, or the broker's does not count")
	}
}
