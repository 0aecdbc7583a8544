package broker

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/replica"
)

// A fetch session (KIP-227) remembers a client's partitions, so that its requests
// and our replies name only those that have changed.

const (
	// A request with one of these epochs lists all its partitions.
	newSessionEpoch = 0
	noSessionEpoch  = -1
	// staleSessionAge is how long a session must be unused to make room for another.
	staleSessionAge = 2 * time.Minute
	// maxSessionEntries bounds the partitions of all sessions together.
	maxSessionEntries = 1_000_000
	// maxTopicNameBytes keeps a session from holding names that no topic can have.
	maxTopicNameBytes = 249
)

type sessionCache struct {
	slots   int
	lagTime time.Duration

	mu       sync.Mutex
	sessions map[int32]*session
	entries  int
}

type session struct {
	id        int32
	byTopicID bool

	// The cache's mutex guards these.
	nextEpoch int32
	usedAt    time.Time
	counted   int // its share of the cache's entries

	// mu is taken after the cache's.
	mu sync.Mutex
	sessionEntries
}

func newSessionCache(slots int, lagTime time.Duration) *sessionCache {
	return &sessionCache{slots: slots, lagTime: lagTime, sessions: map[int32]*session{}}
}

// sessionUse is one request's use of a session, or of none.
type sessionUse struct {
	*session
	incremental bool
	began       time.Time
}

// begin works out which partitions the request is for, and fills f.items.
func (c *sessionCache) begin(f *fetch, view sessionView) (sessionUse, error) {
	req := &f.request
	use, err := c.find(req)
	if err != nil {
		return sessionUse{}, err
	}
	if use.session == nil {
		eachAsk(req, func(ask fetchAsk) { f.items = append(f.items, fetchItem{fetchAsk: ask}) })
		f.dropRepeats()
		return use, nil
	}
	use.mu.Lock()
	sound, size := use.update(req), len(use.byKey)
	f.takeEntries(use.session, f.putOffBacklog(use, use.due(view, use.began, c.lagTime)))
	use.mu.Unlock()

	if use.incremental && size == 0 {
		c.resize(use.session, 0, false) // forgetting the last partition ends the session
		return sessionUse{}, nil
	}
	if !c.resize(use.session, size, sound) {
		if use.incremental {
			f.items = reset(f.items)
			return sessionUse{}, kerr.FetchSessionIDNotFound
		}
		return sessionUse{}, nil
	}
	f.sessionID, f.resting = use.id, size > len(f.items)
	return use, nil
}

// takeEntries adds items for entries of a session, which is locked.
func (f *fetch) takeEntries(s *session, entries []*sessionEntry) {
	for _, e := range f.reserveFor(s, entries) {
		f.items = append(f.items, e.item())
	}
}

func eachAsk(req *kmsg.FetchRequest, fn func(fetchAsk)) {
	for _, t := range req.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			fn(fetchAsk{
				fetchKey: fetchKey{topic: t.Topic, topicID: t.TopicID, index: p.Partition},
				position: replica.Position{
					Offset: kafka.Offset(p.FetchOffset), MaxBytes: int(p.PartitionMaxBytes), FollowerStart: kafka.Offset(p.LogStartOffset),
					CurrentEpoch: kafka.LeaderEpoch(max(p.CurrentLeaderEpoch, -1)), LastEpoch: kafka.LeaderEpoch(p.LastFetchedEpoch),
				},
			})
		}
	}
}

// dropRepeats keeps one item for each partition: the last, in the first's place.
func (f *fetch) dropRepeats() {
	if len(f.items) < 2 {
		return
	}
	places := make(map[fetchKey]int, len(f.items))
	for _, item := range f.items {
		place, seen := places[item.fetchKey]
		if !seen {
			place = len(places)
			places[item.fetchKey] = place
		}
		f.items[place] = item
	}
	f.items = slices.Delete(f.items, len(places), len(f.items))
}

// find returns the session that the request continues or starts, if any.
func (c *sessionCache) find(req *kmsg.FetchRequest) (sessionUse, error) {
	if req.Version < 7 || req.SessionID == 0 && req.SessionEpoch == noSessionEpoch {
		return sessionUse{}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sessions[req.SessionID]
	switch {
	case req.SessionEpoch == noSessionEpoch:
		c.remove(s)
		return sessionUse{}, nil
	case req.SessionEpoch == newSessionEpoch:
		c.remove(s)
		return sessionUse{session: c.create(req), began: time.Now()}, nil
	case s == nil:
		return sessionUse{}, kerr.FetchSessionIDNotFound
	case req.SessionEpoch != s.nextEpoch:
		return sessionUse{}, kerr.InvalidFetchSessionEpoch
	case s.byTopicID != (req.Version >= 13):
		return sessionUse{}, kerr.FetchSessionTopicIDError
	}
	s.nextEpoch, s.usedAt = s.nextEpoch%math.MaxInt32+1, time.Now()
	return sessionUse{session: s, incremental: true, began: s.usedAt}, nil
}

// create returns a new session, or nil if the cache is full of live ones.
func (c *sessionCache) create(req *kmsg.FetchRequest) *session {
	if len(c.sessions) >= c.slots || c.entries >= maxSessionEntries/2 {
		for _, s := range c.sessions {
			if time.Since(s.usedAt) > staleSessionAge {
				c.remove(s)
			}
		}
	}
	if len(c.sessions) >= c.slots {
		return nil
	}
	s := &session{byTopicID: req.Version >= 13, nextEpoch: 1, usedAt: time.Now()}
	s.byKey = map[fetchKey]*sessionEntry{}
	for s.id == 0 || c.sessions[s.id] != nil {
		s.id = rand.Int32()
	}
	c.sessions[s.id] = s
	return s
}

func (c *sessionCache) remove(s *session) {
	if s != nil {
		delete(c.sessions, s.id)
		c.entries -= s.counted
		s.mu.Lock()
		defer s.mu.Unlock()
		s.close()
	}
}

// resize notes a session's new size, and reports whether the session lives on.
func (c *sessionCache) resize(s *session, entries int, keep bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[s.id] != s {
		return false
	}
	c.entries, s.counted = c.entries+entries-s.counted, entries
	if !keep || c.entries > maxSessionEntries {
		c.remove(s)
		return false
	}
	return true
}

// addChanged adds to a waiting request the resting partitions that have changed.
func (u sessionUse) addChanged(f *fetch) {
	if u.session == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, e := range u.wakeChanged() {
		// Requests that overlap can wake an entry again and again.
		if len(f.items) < len(u.byKey) {
			f.items = append(f.items, e.item())
		}
	}
}

// finish notes what the client is about to be told, and leaves out of an
// incremental reply the partitions that have no news.
func (u sessionUse) finish(f *fetch) {
	if u.session == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	kept, lastTurn := 0, u.turns
	for i := range f.items {
		if u.answer(&f.items[i]) || !u.incremental {
			f.items[kept] = f.items[i]
			kept++
		}
	}
	f.items = slices.Delete(f.items, kept, len(f.items))
	u.requeue(lastTurn)
}
