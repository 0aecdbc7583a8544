package record

import "github.com/klamm-io/klamm/internal/kafka"

// Each calls fn with the batch's records in order, and stops at fn's first
// error, which it returns as it is. A Record's bytes are valid only during the
// call. Compressed records are inflated as they are read, so memory goes by the
// largest record and not by the batch. Each does not check the CRC.
func (b Batch) Each(fn func(Record) error) error {
	return b.walk(func(r Record, _ []byte) error { return fn(r) })
}

// walk is Each that also passes each record as stored, from its key on.
func (b Batch) walk(fn func(r Record, rest []byte) error) error {
	b, err := b.whole()
	if err != nil {
		return err
	}
	if b.Count() < 0 {
		return corrupt("the batch at offset %d states %d records", b.BaseOffset(), b.Count())
	}
	if b.Count() == 0 && len(b) == HeaderSize {
		return nil // whatever codec it names
	}
	s, err := openStream(b.Codec(), b[HeaderSize:], maxStoredBytes)
	if err != nil {
		return corrupt("the batch at offset %d is unreadable: %v", b.BaseOffset(), err)
	}
	defer s.close()

	for i := range b.Count() {
		var l layout
		body, err := s.nextRecord(&l)
		if err != nil {
			return corrupt("record %d of the batch at offset %d is unreadable: %v", i, b.BaseOffset(), err)
		}
		r := Record{
			Offset:    b.BaseOffset() + kafka.Offset(l.offsetDelta),
			Timestamp: b.BaseTimestamp() + kafka.Timestamp(l.timestampDelta),
		}
		if b.LogAppendTime() {
			r.Timestamp = b.MaxTimestamp()
		}
		at := l.keyAt
		r.Key, at = field(body, at)
		r.Value, at = field(body, at)
		r.headers = body[at:]
		if err := fn(r, body[l.keyAt:]); err != nil {
			return err
		}
	}
	if err := s.end(); err != nil {
		return corrupt("the batch at offset %d is unreadable: %v", b.BaseOffset(), err)
	}
	return nil
}
