package record_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

func TestMarkerIsStoredAsKafkaDoes(t *testing.T) {
	for kind, m := range map[kmsg.ControlRecordKeyType]record.Marker{
		kmsg.ControlRecordKeyTypeAbort:  {ProducerID: 7, ProducerEpoch: 3, CoordinatorEpoch: -1},
		kmsg.ControlRecordKeyTypeCommit: {ProducerID: 1 << 40, ProducerEpoch: 32767, CoordinatorEpoch: 9, Commit: true},
	} {
		b := m.Batch(1000)
		if got, ok := b.Marker(); !ok || got != m || b.CheckCRC() != nil || !b.IsTransactional() || b.BaseSequence() != -1 {
			t.Fatalf("%+v came back as %+v, %v, from %x", m, got, ok, b)
		}
		wantKey, value := []byte{0, 0, 0, byte(kind)}, kmsg.EndTxnMarker{CoordinatorEpoch: int32(m.CoordinatorEpoch)}
		err := b.Each(func(r record.Record) error {
			if !bytes.Equal(r.Key, wantKey) || !bytes.Equal(r.Value, value.AppendTo(nil)) {
				t.Errorf("%+v has the key %x and the value %x", m, r.Key, r.Value)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestDataThatLooksLikeAMarkerIsNone(t *testing.T) {
	b := record.Builder{Producer: &record.Producer{ID: 7, Transactional: true}}
	b.Add(1000, []byte{0, 0, 0, 1}, make([]byte, 6))
	if m, ok := b.Build().Marker(); ok {
		t.Errorf("found %+v", m)
	}
}
