package coordinator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// A TransactionalMachine also keeps records that belong to producers' transactions.
type TransactionalMachine interface {
	Machine
	// ApplyPending is Apply for a record that counts only once a marker commits it.
	ApplyPending(producer kafka.ProducerID, r record.Record) error
	// ApplyMarker decides all of a producer's pending records, of which there may be none.
	ApplyMarker(m record.Marker)
}

// A Transaction is the producer on whose behalf a step writes.
type Transaction struct {
	ProducerID    kafka.ProducerID
	ProducerEpoch kafka.ProducerEpoch
	Check         kafka.TransactionCheck
}

// WritePending is [Step.Write] within a transaction. The log may refuse it, and
// [Runtime.Do] then returns why, so the step must not count on it or write after it.
func (s *Step) WritePending(t Transaction, entries ...Entry) error {
	producer := record.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch, BaseSequence: -1, Transactional: true}
	return s.write(record.Builder{Producer: &producer}, t.Check, entries)
}

// WriteMarker ends a transaction. The log may refuse it, as for [Step.WritePending].
func (s *Step) WriteMarker(m record.Marker, bumpsEpoch bool) {
	s.writes = append(s.writes, write{m.Batch(s.Timestamp()), kafka.TransactionCheck{BumpsEpoch: bumpsEpoch}})
}

// isRefusal reports whether the log has turned a producer away, and is itself sound.
func isRefusal(err error) bool {
	refusals := []error{kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionCoordinatorFenced, kerr.OutOfOrderSequenceNumber}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// applyBatch hands a batch's records to a machine.
func applyBatch(m Machine, batch record.Batch) error {
	apply := m.Apply
	if batch.IsTransactional() || batch.IsControl() {
		tm, ok := m.(TransactionalMachine)
		switch {
		case batch.IsControl():
			if marker, isMarker := batch.Marker(); ok && isMarker {
				tm.ApplyMarker(marker)
			}
			return nil
		case !ok:
			return fmt.Errorf("the batch at offset %d belongs to a transaction", batch.BaseOffset())
		}
		apply = func(r record.Record) error { return tm.ApplyPending(batch.ProducerID(), r) }
	}
	return batch.Each(func(r record.Record) error {
		if err := apply(r); err != nil {
			return fmt.Errorf("record at offset %d: %w", r.Offset, err)
		}
		return nil
	})
}
