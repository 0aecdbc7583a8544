package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// MaxMessageBytes is the largest message, before compression, that a
	// [SetWriter] makes. A message starts with its checksum, so it is held whole.
	MaxMessageBytes = 32 << 20
	// maxSetWork bounds what a SetWriter reads and inflates between two resets.
	// The size of its sets does not, as data can compress a thousandfold.
	maxSetWork = 32 << 20
	// wrappedBytes is how much goes into one wrapper, which a client inflates at once.
	wrappedBytes = 128 << 10
	// minWrappedBytes is the least that is worth a wrapper.
	minWrappedBytes = 256
)

// SetWriter turns stored batches into message sets of format v0 or v1, one set
// after another. Headers and control batches have no place there and are left
// out, as are timestamps in v0.
//
// A set is cut between messages, not between batches, so a reader's limit need
// only cover one message. Compressed batches stay compressed where that pays.
type SetWriter struct {
	magic  byte
	sets   []byte
	staged []byte // plain messages of the current batch, yet to join the set
	work   int

	limits SetLimits
	set    Set
}

// SetLimits say what goes into one set.
type SetLimits struct {
	// From is the first offset that is wanted.
	From kafka.Offset
	// MaxBytes limits the set, unless it is one message of up to MaxFirstBytes.
	MaxBytes, MaxFirstBytes int
}

// Set is a message set in a [SetWriter].
type Set struct {
	// Start and End are positions in [SetWriter.Bytes].
	Start, End int
	// Oversize, unless it is 0, is the size of the first message, which is over
	// MaxFirstBytes or [MaxMessageBytes]. The set is then empty.
	Oversize int
}

// Len returns the set's size in bytes.
func (s Set) Len() int { return s.End - s.Start }

// Reset drops all sets, and chooses the format of those to come.
func (w *SetWriter) Reset(magic int8) {
	*w = SetWriter{magic: byte(magic), sets: w.sets[:0], staged: w.staged[:0]}
}

// Bytes returns all the sets.
func (w *SetWriter) Bytes() []byte { return w.sets }

// Footprint returns the bytes of memory that the writer holds.
func (w *SetWriter) Footprint() int { return cap(w.sets) + cap(w.staged) }

// Spent reports whether the writer has done enough work for one reply. A set
// still gets its first message.
func (w *SetWriter) Spent() bool { return w.work >= maxSetWork }

// Begin starts a set.
func (w *SetWriter) Begin(limits SetLimits) {
	w.limits, w.set = limits, Set{Start: len(w.sets), End: len(w.sets)}
}

// Set returns the current set.
func (w *SetWriter) Set() Set { return w.set }

// Add appends the records of the batch that b starts with to the current set, and
// reports whether the set is full. It checks the batch's CRC, as the messages get
// checksums of their own, which would vouch for any damage.
func (w *SetWriter) Add(b Batch) (full bool, err error) {
	if err := b.CheckCRC(); err != nil {
		return false, err
	}
	if b.IsControl() || b.Count() == 0 {
		return false, nil
	}
	w.work += b.Size()
	s, err := openStream(b.Codec(), b[HeaderSize:b.Size()], maxStoredBytes)
	if err == nil {
		k := skimmer{stream: s}
		full, err = w.addRecords(b, &k)
		k.stream.close()
	}
	if w.staged = w.staged[:0]; err != nil {
		return false, corrupt("the batch at offset %d is unreadable: %v", b.BaseOffset(), err)
	}
	return full, nil
}

func (w *SetWriter) addRecords(b Batch, k *skimmer) (full bool, err error) {
	for i := int32(0); i < b.Count() && !full; i++ {
		if k.left, err = k.stream.recordSize(); err != nil {
			return false, err
		}
		if b.Codec() != None {
			w.work += k.left
		}
		earlier := len(w.staged)
		if full = !w.stage(b, k); k.err != nil {
			return false, k.err
		}
		// Several messages go together only if they would also fit plain.
		if !full && earlier > 0 && len(w.staged) > min(wrappedBytes, w.limits.MaxBytes-w.set.Len()) {
			if fitted, err := w.flush(b, earlier); !fitted {
				return true, err
			}
		}
		full = full || w.Spent() && len(w.staged) > 0
	}
	if len(w.staged) == 0 {
		return full, nil
	}
	fitted, err := w.flush(b, len(w.staged))
	return full || !fitted, err
}

// stage reads a record and, unless it lies before the set, appends it to the staged
// messages. It reports false for one that is too large to try.
func (w *SetWriter) stage(b Batch, k *skimmer) bool {
	k.pass(1)
	timestampDelta, at := varlong(k.peek(), 0)
	k.advance(at)
	offset := b.BaseOffset() + kafka.Offset(k.varint())
	if offset < w.limits.From {
		k.advance(k.left)
		return true
	}
	timestamp := b.BaseTimestamp() + kafka.Timestamp(timestampDelta)
	if b.LogAppendTime() {
		timestamp = b.MaxTimestamp()
	}

	start, limit := len(w.staged), w.limits.MaxBytes
	first := start == 0 && w.set.Len() == 0
	if first || limit > MaxMessageBytes {
		limit = MaxMessageBytes
	}
	w.staged = w.appendMessageHead(w.staged, b, None, offset, timestamp)
	for after := 4; after >= 0; after -= 4 { // the key, which the value's length follows, and the value
		size := k.varint()
		if total := len(w.staged) - start + 4 + max(size, 0) + after; total > limit {
			if w.staged = w.staged[:start]; first {
				w.set.Oversize = total
			}
			return false
		}
		w.staged = k.appendTo(binary.BigEndian.AppendUint32(w.staged, uint32(size)), size)
	}
	k.advance(k.left)
	sealMessage(w.staged[start:])
	return true
}

// appendTo appends a key or value, which may be null, to dst.
func (k *skimmer) appendTo(dst []byte, size int) []byte {
	if k.err == nil && (size < -1 || size > k.left) {
		k.err = errMalformed
	}
	for size > 0 && k.err == nil {
		var piece []byte
		piece, k.err = k.stream.take(min(size, windowSize))
		dst = append(slices.Grow(dst, size), piece...)
		size, k.left = size-len(piece), k.left-len(piece)
	}
	return dst
}

// flush moves the first n staged bytes into the set, if there is room.
func (w *SetWriter) flush(b Batch, n int) (fitted bool, err error) {
	room, at, messages := w.limits.MaxBytes-w.set.Len(), len(w.sets), w.staged[:n]
	if w.set.Len() == 0 {
		room = max(room, w.limits.MaxFirstBytes)
	}
	size := n
	if b.Codec() != None && (n >= minWrappedBytes || n > room) {
		if err := w.wrap(b, messages); err != nil {
			return false, err
		}
		size = min(n, len(w.sets)-at)
	}
	switch {
	case size > room:
		if w.sets = w.sets[:at]; w.set.Len() == 0 {
			w.set.Oversize = size
		}
		return false, nil
	case size == n:
		w.sets = append(w.sets[:at], messages...)
	}
	w.set.End = len(w.sets)
	w.staged = w.staged[:copy(w.staged, w.staged[n:])]
	return true, nil
}

// wrap appends a wrapper of the messages to the sets.
func (w *SetWriter) wrap(b Batch, messages Batch) error {
	first, last, newest := messages.BaseOffset(), kafka.NoOffset, kafka.NoTimestamp
	for m := messages; len(m) > 0; m = m[m.Size():] {
		if last = m.BaseOffset(); w.magic > 0 {
			newest = max(newest, kafka.Timestamp(m.int64At(atMessageAttributes+1)))
		}
	}
	if w.magic > 0 { // whose inner offsets count from the first
		shiftOffsets(messages, -first)
		defer shiftOffsets(messages, first)
	}

	codec, start := w.wrapperCodec(b.Codec()), len(w.sets)
	const nullKeyAndNoSizeYet = "\xff\xff\xff\xff" + "\x00\x00\x00\x00"
	head := append(w.appendMessageHead(w.sets, b, codec, last, newest), nullKeyAndNoSizeYet...)
	p := packInto(head, codec, math.MaxInt32)
	p.write(messages)
	sets, err := p.finish()
	if err != nil {
		return err
	}
	sets.setInt32(len(head)-4, int32(len(sets)-len(head)))
	sealMessage(sets[start:])
	w.sets = sets
	return nil
}

// wrapperCodec falls back on gzip, which every client has. Neither format has
// zstd, and the readers of v0 disagree on what an lz4 frame's checksum covers.
func (w *SetWriter) wrapperCodec(stored Codec) Codec {
	if stored == Zstd || stored == LZ4 && w.magic == 0 {
		return Gzip
	}
	return stored
}

// shiftOffsets changes a field that the checksums do not cover.
func shiftOffsets(messages Batch, by kafka.Offset) {
	for m := messages; len(m) > 0; m = m[m.Size():] {
		m.setInt64(atBaseOffset, int64(m.BaseOffset()+by))
	}
}

// appendMessageHead appends a message made from b, up to its key.
func (w *SetWriter) appendMessageHead(dst []byte, b Batch, codec Codec, offset kafka.Offset, timestamp kafka.Timestamp) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(offset))
	dst = binary.BigEndian.AppendUint64(dst, 0) // the length and the CRC
	if w.magic == 0 {
		return append(dst, 0, byte(codec))
	}
	dst = append(dst, w.magic, byte(codec)|b[atAttributes+1]&flagLogAppendTime)
	return binary.BigEndian.AppendUint64(dst, uint64(timestamp))
}

func sealMessage(m Batch) {
	m.setInt32(atLength, int32(len(m)-prefixSize))
	m.setInt32(atMessageCRC, int32(crc32.ChecksumIEEE(m[atMagic:])))
}

// Truncate makes the current set, whose first message is oversize, the mere start
// of that message. This is how a client learns that its limit is too small.
func (w *SetWriter) Truncate() {
	w.sets = binary.BigEndian.AppendUint64(w.sets, uint64(w.limits.From))
	w.sets = binary.BigEndian.AppendUint32(w.sets, uint32(min(w.set.Oversize, math.MaxInt32)-prefixSize))
	w.sets = append(w.sets, 0, 0, 0, 0, w.magic, 0)
	w.set.End = len(w.sets)
}
