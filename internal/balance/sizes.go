package balance

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// NoteSizes adds a broker's answer to DescribeLogDirs to sizes. A partition counts
// as large as its largest replica, since a smaller one may be catching up.
func NoteSizes(sizes map[kafka.TopicPartition]int64, dirs []kmsg.DescribeLogDirsResponseDir) {
	for _, dir := range dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				name := kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}
				sizes[name] = max(sizes[name], p.Size)
			}
		}
	}
}
