package tools

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

// The fields are in the order in which Kafka prints them.
type (
	logDirsReport struct {
		Brokers []logDirsBroker `json:"brokers"`
		Version int             `json:"version"`
	}
	logDirsBroker struct {
		Broker kafka.NodeID `json:"broker"`
		Dirs   []logDirsDir `json:"logDirs"`
	}
	logDirsDir struct {
		Partitions []logDirsReplica `json:"partitions"`
		Error      *string          `json:"error"`
		Path       string           `json:"logDir"`
	}
	logDirsReplica struct {
		name      kafka.TopicPartition
		Partition string `json:"partition"`
		Size      int64  `json:"size"`
		OffsetLag int64  `json:"offsetLag"`
		IsFuture  bool   `json:"isFuture"`
	}
)

func logDirs() Tool {
	return Tool{
		Name: "kafka-log-dirs", Summary: "Print the size of each replica in each data directory, as JSON",
		Examples: []string{"kafka-log-dirs --bootstrap-server localhost:9092 --describe --topic-list orders --broker-list 1,2"},
		define: func(f *flags) action {
			f.toggle("describe", "print them").required()
			topics := f.text("topic-list", "NAMES", "only these topics, with commas")
			brokers := f.text("broker-list", "IDS", "only these brokers, as in 1,2,3")
			conn := f.connection()
			return func(ctx context.Context, t *terminal) error {
				ids, err := clusterBrokerIDs(brokers)
				if err != nil {
					return err
				}
				return conn.run(ctx, t, func(c *ops.Cluster) error {
					all, err := c.LogDirs(ctx, ids)
					if err == nil {
						logDirsPrint(t, all, clusterItems(topics))
					}
					return err
				})
			}
		},
	}
}

func logDirsPrint(t *terminal, all []ops.BrokerDirs, topics []string) {
	report := logDirsReport{Brokers: []logDirsBroker{}, Version: 1}
	var ids []kafka.NodeID
	for _, b := range javaHashOrder(all, len(all), func(b ops.BrokerDirs) int32 { return int32(b.Broker) }) {
		broker := logDirsBroker{Broker: b.Broker, Dirs: []logDirsDir{}}
		for _, dir := range javaHashOrder(b.Dirs, len(b.Dirs), func(d kmsg.DescribeLogDirsResponseDir) int32 { return javaHash(d.Dir) }) {
			broker.Dirs = append(broker.Dirs, logDirsDescribe(dir, topics))
		}
		ids, report.Brokers = append(ids, b.Broker), append(report.Brokers, broker)
	}
	t.println("Querying brokers for log directories information")
	t.println("Received log directory information from brokers " + clusterJoin(javaHashOrder(ids, defaultHashCapacity, clusterNodeHash), ","))
	_ = t.jsonEncoder().Encode(report) // stdout keeps the error
}

func logDirsDescribe(dir kmsg.DescribeLogDirsResponseDir, topics []string) logDirsDir {
	var replicas []logDirsReplica
	for _, topic := range dir.Topics {
		if len(topics) > 0 && !slices.Contains(topics, topic.Topic) {
			continue
		}
		for _, p := range topic.Partitions {
			name := kafka.TopicPartition{Topic: topic.Topic, Index: p.Partition}
			replicas = append(replicas, logDirsReplica{name, name.String(), p.Size, p.OffsetLag, p.IsFuture})
		}
	}
	replicas = javaHashOrder(replicas, defaultHashCapacity, func(r logDirsReplica) int32 { return partitionHashCode(r.name) })
	described := logDirsDir{Partitions: append([]logDirsReplica{}, replicas...), Path: dir.Dir}
	if dir.ErrorCode != 0 {
		// The protocol gives a directory no other error.
		described.Error = new("org.apache.kafka.common.errors.KafkaStorageException")
	}
	return described
}
