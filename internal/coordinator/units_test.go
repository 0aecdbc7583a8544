package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

func TestUnitsSpreadOverBatchesWholeOrNotAtAll(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		var units [][]coordinator.Entry
		for i := range 100 {
			units = append(units, []coordinator.Entry{
				{Key: fmt.Append(nil, "a", i), Value: []byte("v")}, {Key: fmt.Append(nil, "b", i), Value: []byte("v")}, {Key: fmt.Append(nil, "c", i)},
			})
		}
		oversized := []coordinator.Entry{{Key: []byte("k"), Value: make([]byte, f.log.MaxBatchBytes())}}
		f.do(func(_ *table, step *coordinator.Step) (string, error) {
			refusal := step.WriteUnits(append(units[:100:100], oversized)...)
			return fmt.Sprint(kafka.Code(refusal) == kerr.MessageTooLarge.Code), step.WriteUnits(units...)
		}).gives("true")

		batches := f.log.Batches()
		for _, b := range batches {
			if b.BaseOffset()%3 != 0 {
				t.Errorf("a batch starts within a unit, at offset %d", b.BaseOffset())
			}
		}
		if end := batches[len(batches)-1].LastOffset() + 1; len(batches) < 2 || end != 300 {
			t.Errorf("%d records in %d batches", end, len(batches))
		}
	})
}
