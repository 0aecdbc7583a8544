package record

import (
	"encoding/binary"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A marker is the one record of a control batch. Its key is an int16 version and
// an int16 type, and its value an int16 version and the int32 coordinator epoch.
const (
	markerKeySize   = 4
	markerValueSize = 6
	abortType       = 0
	commitType      = 1
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID    kafka.ProducerID
	ProducerEpoch kafka.ProducerEpoch
	// CoordinatorEpoch is the leader epoch under which the coordinator decided.
	CoordinatorEpoch kafka.LeaderEpoch
	Commit           bool
}

// Batch returns the control batch that stores the marker.
func (m Marker) Batch(now kafka.Timestamp) Batch {
	var key [markerKeySize]byte
	var value [markerValueSize]byte
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	b := Builder{Producer: &Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, BaseSequence: noSequence, Transactional: true}}
	b.Add(now, key[:], value[:])
	batch := b.Build()
	batch.set(flagControl)
	batch.seal()
	return batch
}

// Marker returns the marker that a whole batch holds. There is none in a batch of
// data, or in a control batch that is empty, unreadable or of another kind.
func (b Batch) Marker() (Marker, bool) {
	if !b.IsControl() || b.Count() != 1 {
		return Marker{}, false
	}
	m, found := Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch()}, false
	err := b.Each(func(r Record) error {
		if len(r.Key) >= markerKeySize && len(r.Value) >= markerValueSize {
			kind := binary.BigEndian.Uint16(r.Key[2:])
			found, m.Commit = kind == abortType || kind == commitType, kind == commitType
			m.CoordinatorEpoch = kafka.LeaderEpoch(binary.BigEndian.Uint32(r.Value[2:]))
		}
		return nil
	})
	if err != nil || !found {
		return Marker{}, false
	}
	return m, true
}
