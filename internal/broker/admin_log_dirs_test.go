package broker_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const moveRate = "replica.alter.log.dirs.io.max.bytes.per.second"

// twoDirs is a node with the data directories a and b, and the topic t in a.
type twoDirs struct {
	*adminNode
	root   string
	client *kgo.Client
}

func startTwoDirs(t *testing.T) *twoDirs {
	root := t.TempDir()
	n := &twoDirs{root: root, adminNode: startAdminNode(t, "log.dirs="+filepath.Join(root, "a")+","+filepath.Join(root, "b"))}
	n.create(7, "t", 1)
	n.set(1, kmsg.ConfigResourceTypeTopic, "t", "retention.ms", "-1")
	var err error
	// With no retries, a write that a move turns away fails the test.
	n.client, err = kgo.NewClient(kgo.SeedBrokers(n.cluster.Addr()), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0),
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.client.Close)
	return n
}

func (n *twoDirs) write(number int) error {
	return n.client.ProduceSync(n.Context(), &kgo.Record{Key: strconv.AppendInt(nil, int64(number), 10), Value: make([]byte, 5000)}).FirstErr()
}

func (n *twoDirs) move(version int16, topic, dir string) int16 {
	n.Helper()
	req := &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: filepath.Join(n.root, dir), Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0}}},
	}}}
	return n.send(version, req).(*kmsg.AlterReplicaLogDirsResponse).Topics[0].Partitions[0].ErrorCode
}

// places lists the directories that have the topic's first partition.
func (n *twoDirs) places(topic string) string {
	n.Helper()
	var places []string
	req := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	for _, dir := range n.send(5, req).(*kmsg.DescribeLogDirsResponse).Dirs {
		for _, t := range dir.Topics {
			place := filepath.Base(dir.Dir)
			if p := t.Partitions[0]; p.IsFuture {
				place += fmt.Sprintf("(future, lags: %t)", p.OffsetLag > 0)
			}
			places = append(places, place)
		}
	}
	return strings.Join(places, " ")
}

func (n *twoDirs) awaitPlaces(want string) {
	n.Helper()
	for deadline := time.Now().Add(time.Minute); n.places("t") != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.Fatalf("the partition is in %s, want %s", n.places("t"), want)
		}
	}
}

func (n *twoDirs) wantRecords(count int) {
	n.Helper()
	reader, err := kgo.NewClient(kgo.SeedBrokers(n.cluster.Addr()), kgo.ConsumeTopics("t"))
	if err != nil {
		n.Fatal(err)
	}
	defer reader.Close()
	for next := 0; next < count; {
		fetches := reader.PollFetches(n.Context())
		if err := fetches.Err(); err != nil {
			n.Fatal(err)
		}
		for _, r := range fetches.Records() {
			if string(r.Key) != strconv.Itoa(next) || r.Offset != int64(next) {
				n.Fatalf("record %d is %s, at offset %d", next, r.Key, r.Offset)
			}
			next++
		}
	}
}

func TestAReplicaMovesBetweenDirectoriesWhileItIsWrittenTo(t *testing.T) {
	n := startTwoDirs(t)
	written, wrote, stop := 0, make(chan struct{}), make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		defer close(wrote)
		for {
			if err := n.write(written); err != nil {
				t.Error(err)
				return
			}
			written++
			select {
			case <-stop:
				return
			case wrote <- struct{}{}:
			default:
			}
		}
	})
	for i, dir := range slices.Repeat([]string{"b", "a"}, 6)[:11] {
		<-wrote
		n.want("moving", "0", n.move(int16(i%3), "t", dir))
		n.awaitPlaces(dir)
	}
	close(stop)
	writer.Wait()
	n.cluster.Restart()
	n.connect()
	n.want("after a restart", "b", n.places("t"))
	n.wantRecords(written)
}

func TestAThrottledMoveCanBeCancelledAndOutlivesARestart(t *testing.T) {
	n := startTwoDirs(t)
	if err := n.write(0); err != nil {
		t.Fatal(err)
	}
	const moving = "a b(future, lags: true)"
	n.want("throttling", "0", n.set(1, kmsg.ConfigResourceTypeBroker, "1", moveRate, "1"))
	n.want("moving", "0 "+moving, n.move(2, "t", "b"), n.places("t"))
	n.want("moving back", "0 a", n.move(2, "t", "a"), n.places("t"))
	n.want("moving twice", "0 0 "+moving, n.move(2, "t", "b"), n.move(2, "t", "b"), n.places("t"))
	n.cluster.Restart()
	n.connect()
	n.want("after a restart", moving, n.places("t"))
	n.set(1, kmsg.ConfigResourceTypeBroker, "1", moveRate, "1000000")
	n.awaitPlaces("b")
	n.wantRecords(1)

	n.set(1, kmsg.ConfigResourceTypeBroker, "1", moveRate, "1")
	n.want("deleting the topic under a move", "0 0", n.move(2, "t", "a"), n.delete(6, "t"))
	if left, err := filepath.Glob(filepath.Join(n.root, "*", "*-future")); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestACordonedDirectoryGetsNothingNew(t *testing.T) {
	n := startTwoDirs(t)
	cordon := func(broker, dirs string) int16 {
		return n.set(1, kmsg.ConfigResourceTypeBroker, broker, "cordoned.log.dirs", dirs)
	}
	b := filepath.Join(n.root, "b")
	n.wantCode("an unknown directory", kerr.InvalidRequest, cordon("1", b+"x"))
	n.wantCode("all brokers", kerr.InvalidRequest, cordon("", "*"))
	n.want("cordoning", "0", cordon("1", b))
	dirs := n.send(5, &kmsg.DescribeLogDirsRequest{}).(*kmsg.DescribeLogDirsResponse).Dirs
	n.want("cordoned", "false true", dirs[0].IsCordoned, dirs[1].IsCordoned)
	n.want("a new topic", "0 a", n.create(7, "u", 1).ErrorCode, n.places("u"))
	n.wantCode("a move there", kerr.InvalidReplicaAssignment, n.move(2, "t", "b"))
	n.wantCode("a move to no directory", kerr.LogDirNotFound, n.move(2, "t", "c"))
	n.wantCode("a move of no topic", kerr.UnknownTopicOrPartition, n.move(2, "v", "a"))
}
