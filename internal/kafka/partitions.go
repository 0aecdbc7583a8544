package kafka

import "iter"

// ByTopic yields each run of partitions that share a topic, with its indexes.
func ByTopic(partitions []TopicPartition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		var indexes []int32
		for i, tp := range partitions {
			indexes = append(indexes, tp.Index)
			if i+1 < len(partitions) && partitions[i+1].Topic == tp.Topic {
				continue
			}
			if !yield(tp.Topic, indexes) {
				return
			}
			indexes = nil
		}
	}
}
