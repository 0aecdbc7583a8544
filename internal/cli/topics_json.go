package cli

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

type topicReport struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Configs    map[string]string `json:"configs"`
	Partitions []partitionReport `json:"partitions"`
}

// partitionReport has -1 for what is absent.
type partitionReport struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Start     int64   `json:"start_offset"`
	End       int64   `json:"end_offset"`
}

func newTopicReport(name string, topic ops.Topic, allConfigs bool) topicReport {
	report := topicReport{Name: name, ID: kafka.TopicID(topic.ID).String(), Configs: map[string]string{}}
	for _, entry := range topic.Configs {
		if allConfigs || entry.Source != kmsg.ConfigSourceDefaultConfig {
			report.Configs[entry.Key] = entry.MaybeValue()
		}
	}
	for _, p := range topic.Partitions {
		span, ok := topic.Spans[p.Partition]
		if !ok {
			span = ops.Span{Start: -1, End: -1}
		}
		report.Partitions = append(report.Partitions, partitionReport{p.Partition, p.Leader, list(p.Replicas), list(p.ISR), span.Start, span.End})
	}
	return report
}

type deletedTopicReport struct {
	Name        string `json:"name"`
	ID          string `json:"id"`
	Partitions  int    `json:"partitions"`
	Bytes       int64  `json:"bytes"`
	DeletedAtMs int64  `json:"deleted_at_ms"`
	KeptUntilMs int64  `json:"kept_until_ms"`
}
