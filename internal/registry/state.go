package registry

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/registry/store"
)

// schemaID is unique in its context.
type schemaID int32

// definition is a schema under its id.
type definition struct {
	*traits
	text    packedText
	context schemaContext
	guid    guid
	id      schemaID
	// uses are guarded by the state's lock.
	uses []*version
	// forms are worked out when they are first needed.
	forms atomic.Pointer[forms]
}

func newDefinition(c *content, in schemaContext, id schemaID) *definition {
	return &definition{traits: new(c.traits), text: pack(c.Text), context: in, guid: c.guid(), id: id}
}

func (d *definition) content() *content { return &content{traits: *d.traits, Text: d.text.unpack()} }

// version is a definition's place in a subject. It never changes: a soft delete replaces it.
type version struct {
	*definition
	subject subject
	number  int32
	deleted bool
}

func (v *version) place() subjectVersion { return subjectVersion{v.subject, v.number} }

// history is the versions of a subject, oldest first. Whoever has one may keep it.
type history []*version

func (h history) index(number int32) (int, bool) {
	return slices.BinarySearchFunc(h, number, func(v *version, number int32) int { return cmp.Compare(v.number, number) })
}

func (h history) find(number int32) *version {
	if i, ok := h.index(number); ok {
		return h[i]
	}
	return nil
}

func (h history) last() *version {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

func (h history) where(keep func(*version) bool) history {
	return slices.DeleteFunc(slices.Clone(h), func(v *version) bool { return !keep(v) })
}

func (h history) live() history { return h.where(func(v *version) bool { return !v.deleted }) }

func (h history) numbers() []int32 {
	numbers := make([]int32, len(h))
	for i, v := range h {
		numbers[i] = v.number
	}
	return numbers
}

// idSpace is the ids of a context.
type idSpace struct {
	definitions map[schemaID]*definition
	// highest counts those that are gone, and those that were written and taken back.
	highest schemaID
	// listed says that the context has a record of its own.
	listed bool
}

// state is what the topic says. Only its records change it. Each method holds the lock
// briefly and returns what never changes, so no lookup waits for a schema to be parsed.
type state struct {
	logger *slog.Logger
	// removals counts the versions that are gone, and skipped the records of no use.
	removals, skipped atomic.Int64

	mu        sync.RWMutex
	subjects  map[subject]history
	contexts  map[schemaContext]*idSpace
	byGUID    guidIndex
	referrers map[subjectVersion][]*definition
	configs   map[subject]storedConfig
	modes     map[subject]mode
	// spellings has the other bytes under which other registries have written a key.
	spellings map[key][]string
	// rivals are the records that were passed over for claiming a definition's id.
	rivals map[key]*definition
	// lastPlain is shared by definitions that have only a format, as most do.
	lastPlain *traits
}

func newState(logger *slog.Logger) *state {
	return &state{
		logger: logger, subjects: map[subject]history{}, contexts: map[schemaContext]*idSpace{}, byGUID: newGUIDIndex(),
		referrers: map[subjectVersion][]*definition{}, configs: map[subject]storedConfig{}, modes: map[subject]mode{},
		spellings: map[key][]string{}, rivals: map[key]*definition{},
	}
}

func (s *state) history(of subject) history {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clip(s.subjects[of])
}

// histories returns those of the subjects that match, by name.
func (s *state) histories(matches func(subject) bool) (all []history) {
	s.mu.RLock()
	for name, h := range s.subjects {
		if matches(name) {
			all = append(all, slices.Clip(h))
		}
	}
	s.mu.RUnlock()
	slices.SortFunc(all, func(a, b history) int { return cmp.Compare(a[0].subject, b[0].subject) })
	return all
}

func (s *state) definition(in schemaContext, id schemaID) *definition {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if space := s.contexts[in]; space != nil {
		return space.definitions[id]
	}
	return nil
}

func (s *state) definitionsOf(g guid) []*definition {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byGUID.find(g)
}

// usesOf returns the versions that are d, by subject and number.
func (s *state) usesOf(d *definition) history {
	s.mu.RLock()
	uses := slices.Clone(d.uses)
	s.mu.RUnlock()
	slices.SortFunc(uses, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.number, b.number))
	})
	return uses
}

// referrersOf returns the live versions that refer to v.
func (s *state) referrersOf(v *version) (all history) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, d := range s.referrers[v.place()] {
		all = append(all, history(d.uses).live()...)
	}
	return all
}

// isReferredTo counts what is soft-deleted too.
func (s *state) isReferredTo(v *version) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.referrers[v.place()]) > 0
}

func (s *state) highestID(in schemaContext) schemaID {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if space := s.contexts[in]; space != nil {
		return space.highest
	}
	return 0
}

// contextNames returns the default context, and then the others.
func (s *state) contextNames() []schemaContext {
	s.mu.RLock()
	defer s.mu.RUnlock()
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.contexts)), func(c schemaContext) bool {
		return c == "" || !s.contexts[c].listed && len(s.contexts[c].definitions) == 0
	})
	return append([]schemaContext{""}, others...)
}

func (s *state) config(of subject) (storedConfig, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c, ok := s.configs[of]
	return c, ok
}

// mode is empty where none is set.
func (s *state) mode(of subject) mode {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.modes[of]
}

// tombstones removes a key in all its spellings. One that was left would come back
// once compaction had dropped the tombstone.
func (s *state) tombstones(k key) []store.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	records := []store.Record{{Key: k.bytes()}}
	for _, other := range s.spellings[k] {
		records = append(records, store.Record{Key: []byte(other)})
	}
	return records
}

// dropRivals goes with any new record for a version of d. Once compaction has removed
// the old one, a rival would come first in the topic, and get the id.
func (s *state) dropRivals(d *definition) (records []store.Record) {
	s.mu.RLock()
	rivals := maps.Clone(s.rivals)
	s.mu.RUnlock()
	for k, owner := range rivals {
		if owner == d {
			records = append(records, s.tombstones(k)...)
		}
	}
	return records
}

func (s *state) counts() (subjects, schemas int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, space := range s.contexts {
		schemas += len(space.definitions)
	}
	return len(s.subjects), schemas
}
