package balance

import "math/bits"

// sizeClasses is how many classes sizeClass has: two for each power of two.
const sizeClasses = 128

func sizeClass(bytes int64) int {
	if bytes < 2 {
		return int(max(bytes, 0))
	}
	top := bits.Len64(uint64(bytes)) - 1
	return 2*top + int(bytes>>(top-1)&1)
}

// shelves finds a replica of about a given size that may go from one broker to
// another. A pair of brokers never looks again at a replica that it has passed
// over, which keeps planning linear in the partitions. What that misses, fresh
// shelves find.
type shelves struct {
	layout *layout
	// held lists, by broker and size class, the free partitions that are or were there.
	held [][sizeClasses][]*partition
	// passed counts, by pair and size class, the entries that are of no use.
	passed []*[sizeClasses]int32
}

func newShelves(l *layout) *shelves {
	n := len(l.open)
	s := &shelves{layout: l, held: make([][sizeClasses][]*partition, n), passed: make([]*[sizeClasses]int32, n*n)}
	for _, p := range l.partitions {
		if p.free() {
			for _, b := range p.on {
				s.add(p, b)
			}
		}
	}
	return s
}

func (s *shelves) add(p *partition, b *broker) {
	shelf := &s.held[b.index][sizeClass(p.Bytes)]
	*shelf = append(*shelf, p)
}

func (s *shelves) move(p *partition, from, to *broker) {
	p.move(from, to)
	s.add(p, to)
}

func (s *shelves) nearest(from, to *broker, bytes int64) *partition {
	return s.nearestWhere(from, to, bytes, func(*partition) bool { return true })
}

// nearestWhere offers fits one partition of each size class, and returns the one
// nearest in size that it takes, or nil.
func (s *shelves) nearestWhere(from, to *broker, bytes int64, fits func(*partition) bool) *partition {
	pair := s.layout.pair(from, to)
	if s.passed[pair] == nil {
		s.passed[pair] = new([sizeClasses]int32)
	}
	search := func(class, direction int) *partition {
		for ; class >= 0 && class < sizeClasses; class += direction {
			shelf, next := s.held[from.index][class], &s.passed[pair][class]
			for int(*next) < len(shelf) && !shelf[*next].mayMove(from, to) {
				*next++
			}
			if int(*next) < len(shelf) && fits(shelf[*next]) {
				return shelf[*next]
			}
		}
		return nil
	}
	smaller, larger := search(sizeClass(bytes), -1), search(sizeClass(bytes)+1, +1)
	if smaller == nil || larger != nil && larger.Bytes-bytes < bytes-smaller.Bytes {
		return larger
	}
	return smaller
}
