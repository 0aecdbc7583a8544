package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
)

// startConsumerGroupNode gives the group "g" settings of its own that make it quick.
func startConsumerGroupNode(t *testing.T) *groupNode {
	t.Helper()
	n := startGroupNode(t, klammtest.WithConfig("group.consumer.min.heartbeat.interval.ms", "1"))
	req := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "g",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
			{Name: "consumer.heartbeat.interval.ms", Value: new("20")}, {Name: "consumer.assignment.interval.ms", Value: new("0")},
		},
	}}}
	resp, err := req.RequestWith(n.ctx, n.client)
	n.must(err)
	if r := resp.Resources[0]; r.ErrorCode != 0 {
		t.Fatal(*r.ErrorMessage)
	}
	return n
}

func (n *groupNode) awaitGroup(kind, state string) {
	n.Helper()
	for {
		listed, err := n.admin.ListGroupsByType(n.ctx, []string{kind}, state)
		if n.must(err); len(listed) > 0 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestConsumerProtocolSharesATopicAcrossANodeRestart(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"uniform": kgo.StickyBalancer(), "range": kgo.RangeBalancer()} {
		t.Run(name, func(t *testing.T) {
			n := startConsumerGroupNode(t)
			first := n.consumer(kgo.ServerSideBalancer(), kgo.Balancers(balancer))
			n.produceRound("a")
			first.consumeRound("a", 4)

			second := n.consumer(kgo.ServerSideBalancer(), kgo.Balancers(balancer))
			second.awaitPartitions(2)
			n.cluster.Restart()
			n.produceRound("b")
			first.consumeRound("b", 2)
			second.consumeRound("b", 2)
			described, err := n.admin.DescribeConsumerGroups(n.ctx, "g")
			n.must(err)
			_, revoked := first.awaitPartitions(2)
			g := described["g"]
			if got, want := fmt.Sprintln(g.Err, g.State, g.Epoch, g.AssignorName, len(g.Members), revoked), "<nil> Stable 3 "+name+" 2 2\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}

			first.Close()
			second.awaitPartitions(4)
			n.produceRound("c")
			second.consumeRound("c", 4)
		})
	}
}

func TestStaticMemberOfTheConsumerProtocolRestartsUnnoticed(t *testing.T) {
	n := startConsumerGroupNode(t)
	steady := n.consumer(kgo.ServerSideBalancer(), kgo.InstanceID("steady"))
	steady.awaitPartitions(4)
	for _, value := range []string{"a", "b"} {
		restarting := n.consumer(kgo.ServerSideBalancer(), kgo.InstanceID("restarting"))
		n.produceRound(value)
		restarting.consumeRound(value, 2)
		if _, epoch := restarting.GroupMetadata(); epoch != 3 {
			t.Errorf("the epoch is %d", epoch)
		}
		restarting.Close()
	}
}

func TestPatternSubscriberReadsATopicCreatedLater(t *testing.T) {
	n := startConsumerGroupNode(t)
	// franz-go joins only once it knows of a topic that matches.
	_, err := n.admin.CreateTopic(n.ctx, 1, 1, nil, "later-0")
	n.must(err)
	consumer := n.connect(kgo.ServerSideBalancer(), kgo.ConsumerGroup("g"), kgo.ConsumeRegex(), kgo.ConsumeTopics("^later-"),
		kgo.FetchMaxWait(50*time.Millisecond))
	n.produceRound("not subscribed to")
	n.awaitGroup("consumer", "Stable")
	_, err = n.admin.CreateTopic(n.ctx, 1, 1, nil, "later-1")
	n.must(err)
	n.must(n.client.ProduceSync(n.ctx, &kgo.Record{Topic: "later-1"}).FirstErr())
	fetches := consumer.PollFetches(n.ctx)
	n.must(fetches.Err())
	if records := fetches.Records(); len(records) != 1 || records[0].Topic != "later-1" {
		t.Fatalf("consumed %v", records)
	}
}

func TestLiveGroupMovesToTheConsumerProtocolAndBack(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			n := startConsumerGroupNode(t)
			// Each round is consumed once, and only by the partitions' owners.
			round := func(value, kind string, members ...*groupConsumer) {
				t.Helper()
				for _, m := range members {
					m.awaitPartitions(groupTopicPartitions / len(members))
				}
				n.awaitGroup(kind, "Stable")
				n.produceRound(value)
				for _, m := range members {
					m.consumeRound(value, groupTopicPartitions/len(members))
				}
			}
			classic := n.consumer(kgo.Balancers(balancer))
			round("a", "classic", classic)
			modern := n.consumer(kgo.ServerSideBalancer())
			round("b", "consumer", classic, modern)
			classic.Close()
			round("c", "consumer", modern)
			classic = n.consumer(kgo.Balancers(balancer))
			round("d", "consumer", classic, modern)
			modern.Close()
			round("e", "classic", classic)
		})
	}
}
