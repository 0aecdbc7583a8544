package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// roundsInLagTime is how often within replica.lag.time.max.ms a session reads all its
// partitions. That shows a follower to be alive in those that rest, and passes on what
// rings no alarm, such as a start that retention has moved.
const roundsInLagTime = 16

// sessionEntries are a session's partitions. A request reads those that are awake. One
// that has no news then rests, until it changes or the client names it.
type sessionEntries struct {
	byKey map[fetchKey]*sessionEntry
	awake []*sessionEntry
	alarm replica.Alarm[*sessionEntry]
	turns uint64
	// These are empty between calls.
	rung, served []*sessionEntry
	// All are woken when the view changes, and at the time of the next round.
	view      sessionView
	nextRound time.Time
}

// sessionView is all that the outcome of a read depends on, but for its partition.
type sessionView struct {
	metadata              metadata.Position
	follower              metadata.Member
	rack                  string
	committed, anyReplica bool
}

type sessionEntry struct {
	fetchAsk
	told told
	// turn orders a reply: those that were served longest ago come first, so that none
	// starves under a byte limit.
	turn  uint64
	awake bool
	rest  replica.Rest[*sessionEntry]
}

// told is what the client was told of a partition last.
type told struct{ start, lastStable, highWatermark kafka.Offset }

func toldBy(r *replica.ReadResult) told {
	return told{start: r.Start, lastStable: r.LastStable, highWatermark: r.HighWatermark}
}

func (s *sessionEntries) nextTurn() uint64 {
	s.turns++
	return s.turns
}

// update applies a request's changes, and reports whether they are fit to keep.
func (s *sessionEntries) update(req *kmsg.FetchRequest) (sound bool) {
	sound = true
	eachAsk(req, func(ask fetchAsk) {
		e := s.byKey[ask.fetchKey]
		if e == nil {
			e = &sessionEntry{told: told{start: kafka.NoOffset, lastStable: kafka.NoOffset, highWatermark: kafka.NoOffset}, turn: s.nextTurn()}
			e.rest, s.byKey[ask.fetchKey] = s.alarm.NewRest(e), e
		}
		e.fetchAsk = ask
		s.wake(e)
		sound = sound && len(ask.topic) <= maxTopicNameBytes
	})
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			if e := s.byKey[fetchKey{topic: t.Topic, topicID: t.TopicID, index: index}]; e != nil {
				e.rest.End()
				e.awake = false
				delete(s.byKey, e.fetchKey)
			}
		}
	}
	s.dropResting()
	return sound
}

func (s *sessionEntries) has(e *sessionEntry) bool { return s.byKey[e.fetchKey] == e }

func (s *sessionEntries) wake(e *sessionEntry) {
	if !e.awake {
		e.awake, s.awake = true, append(s.awake, e)
	}
}

func (s *sessionEntries) dropResting() {
	s.awake = slices.DeleteFunc(s.awake, func(e *sessionEntry) bool { return !e.awake })
}

// requeue is dropResting, and moves to the back those that were served after a turn. That
// leaves the next request little to sort.
func (s *sessionEntries) requeue(turn uint64) {
	waiting := s.awake[:0]
	for _, e := range s.awake {
		if e.awake && e.turn > turn {
			s.served = append(s.served, e)
		} else if e.awake {
			waiting = append(waiting, e)
		}
	}
	waiting = append(waiting, s.served...)
	clear(s.awake[len(waiting):])
	s.awake, s.served = waiting, reset(s.served)
}

// wakeChanged wakes the entries whose alarm has rung, and returns them.
func (s *sessionEntries) wakeChanged() []*sessionEntry {
	before := len(s.awake)
	s.rung = s.alarm.Take(s.rung)
	for _, e := range s.rung {
		if s.has(e) {
			s.wake(e)
		}
	}
	s.rung = reset(s.rung)
	return s.awake[before:]
}

// due returns the entries that a request has to read, in their order.
func (s *sessionEntries) due(view sessionView, now time.Time, lagTime time.Duration) []*sessionEntry {
	if s.wakeChanged(); view != s.view || !now.Before(s.nextRound) {
		s.view, s.nextRound = view, now.Add(lagTime/roundsInLagTime)
		for _, e := range s.byKey {
			s.wake(e)
		}
	}
	slices.SortFunc(s.awake, func(x, y *sessionEntry) int { return cmp.Compare(x.turn, y.turn) })
	return s.awake
}

func (e *sessionEntry) item() fetchItem {
	return fetchItem{fetchAsk: e.fetchAsk, entry: e, told: e.told, turn: e.turn}
}

// answer notes what the client is about to be told, and reports whether that is news.
func (s *sessionEntries) answer(item *fetchItem) (news bool) {
	e, r := item.entry, &item.result
	news = item.redirects() || r.Span.Length > 0 || toldBy(r) != e.told
	if e.told = toldBy(r); r.Span.Length > 0 {
		e.turn = s.nextTurn()
	}
	// Another request may have moved the entry meanwhile.
	if item.err == nil && e.position == item.position && s.has(e) && e.rest.Begin(r.Lull) {
		e.awake = false
	}
	return news
}

// close has the partitions forget the session.
func (s *sessionEntries) close() {
	for _, e := range s.byKey {
		e.rest.End()
	}
	clear(s.byKey)
	s.awake = nil
}
