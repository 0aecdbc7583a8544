package log

import (
	"hash/maphash"
	"math/bits"

	"github.com/klamm-io/klamm/internal/kafka"
)

// keyMap gives the latest offset of each key, in a fixed amount of memory. A key
// is known by 128 bits of hash, with seeds that no client can learn, so two keys
// are as unlikely to be confused as two random UUIDs.
type keyMap struct {
	seeds [2]maphash.Seed
	slots []keySlot
	free  int
}

type keySlot struct {
	hash [2]uint64
	end  kafka.Offset // one past the key's latest offset; 0 marks an empty slot
}

const keySlotBytes = 24

// newKeyMap returns a map for the given number of keys, or as many as fit.
func newKeyMap(keys, maxBytes int64) *keyMap {
	slots := max(2, min(keys+keys/8+2, maxBytes/keySlotBytes))
	return &keyMap{
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		slots: make([]keySlot, slots),
		free:  int(slots * 9 / 10),
	}
}

// slot returns the key's slot, or the empty one where it belongs.
func (m *keyMap) slot(key []byte) (*keySlot, [2]uint64) {
	hash := [2]uint64{maphash.Bytes(m.seeds[0], key), maphash.Bytes(m.seeds[1], key)}
	i, _ := bits.Mul64(hash[0], uint64(len(m.slots)))
	for m.slots[i].end != 0 && m.slots[i].hash != hash {
		if i++; i == uint64(len(m.slots)) {
			i = 0
		}
	}
	return &m.slots[i], hash
}

// put reports false if the key is new and the map is full.
func (m *keyMap) put(key []byte, offset kafka.Offset) bool {
	slot, hash := m.slot(key)
	if slot.end == 0 {
		if m.free == 0 {
			return false
		}
		m.free--
	}
	*slot = keySlot{hash: hash, end: offset + 1}
	return true
}

// superseded reports whether the key has a later offset.
func (m *keyMap) superseded(key []byte, offset kafka.Offset) bool {
	slot, _ := m.slot(key)
	return slot.end > offset+1
}
