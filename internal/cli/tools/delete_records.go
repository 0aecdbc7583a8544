package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

const offsetsJSONForm = `{"partitions": [{"topic": "orders", "partition": 0, "offset": 100}], "version": 1}`

func deleteRecords() Tool {
	return Tool{
		Name:     "kafka-delete-records",
		Summary:  "Delete the records of partitions up to an offset",
		Examples: []string{"kafka-delete-records --bootstrap-server localhost:9092 --offset-json-file offsets.json"},
		define: func(f *flags) action {
			conn := f.connection()
			file := f.text("offset-json-file", "FILE", "the first offsets to keep, or -1 to keep none: "+offsetsJSONForm).required()
			return func(ctx context.Context, t *terminal) error {
				cuts, err := readOffsetsJSON(t, file.value())
				if err != nil {
					return err
				}
				return conn.run(ctx, t, func(c *ops.Cluster) error {
					starts, err := c.DeleteRecordsBefore(ctx, cuts)
					if err != nil {
						return fmt.Errorf("%s: %w; nothing was deleted", file.value(), err)
					}
					return printDeletedRecords(t, starts)
				})
			}
		},
	}
}

func printDeletedRecords(t *terminal, starts map[kafka.TopicPartition]ops.FoundOffset) error {
	t.println("Executing records delete operation\nRecords delete operation completed:")
	var failures []error
	for _, p := range javaHashOrder(slices.SortedFunc(maps.Keys(starts), kafka.TopicPartition.Compare), defaultHashCapacity, partitionHashCode) {
		if start := starts[p]; start.Err == nil {
			t.printf("partition: %v\tlow_watermark: %d\n", p, start.Offset)
		} else {
			t.printf("partition: %v\terror: %v\n", p, start.Err)
			failures = append(failures, fmt.Errorf("cannot delete records of %v: %w", p, start.Err))
		}
	}
	return errors.Join(failures...)
}

func readOffsetsJSON(t *terminal, path string) (map[kafka.TopicPartition]int64, error) {
	cuts := map[kafka.TopicPartition]int64{}
	err := t.readPartitionsJSON(path, []string{"offset"}, func(p kafka.TopicPartition, entry *jsonValue) {
		cuts[p] = entry.field("offset").number(ops.Latest, math.MaxInt64)
	})
	return cuts, err
}
