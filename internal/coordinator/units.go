package coordinator

import "github.com/klamm-io/klamm/internal/record"

// WriteUnits stores the units in order, each whole within one batch, in as many
// batches as it takes. A crash may keep only the first ones. If any unit does
// not fit into a batch, it stores nothing and returns MESSAGE_TOO_LARGE.
func (s *Step) WriteUnits(units ...[]Entry) error {
	before, limit := len(s.writes), s.log.MaxBatchBytes()
	var batch []Entry
	size := record.HeaderSize
	for _, unit := range units {
		bound := 0
		for _, e := range unit {
			bound += tombstoneOverhead + len(e.Key) + len(e.Value)
		}
		if size+bound > limit {
			if err := s.Write(batch...); err != nil {
				s.writes = s.writes[:before]
				return err
			}
			batch, size = nil, record.HeaderSize
		}
		batch, size = append(batch, unit...), size+bound
	}
	err := s.Write(batch...)
	if err != nil {
		s.writes = s.writes[:before]
	}
	return err
}
