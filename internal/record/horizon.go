package record

import "github.com/klamm-io/klamm/internal/kafka"

// WithDeleteHorizon returns an uncompressed copy of the batch that has the given
// delete horizon (KIP-534). It is for markers: Filter gives tombstones theirs.
func (b Batch) WithDeleteHorizon(horizon kafka.Timestamp) (Batch, error) {
	out := append(Batch(nil), b[:HeaderSize]...)
	err := b.walk(func(r Record, rest []byte) error {
		out = append(appendLead(out, int64(r.Timestamp-horizon), int(r.Offset-b.BaseOffset()), len(rest)), rest...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	out.setCodec(None)
	out.set(flagDeleteHorizon)
	out.setInt64(atBaseTimestamp, int64(horizon))
	out.seal()
	return out, nil
}
