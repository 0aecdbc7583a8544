//go:build interop

package interop

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// A sequence sends each request to both servers and compares the replies. It
// chooses the next request from its seed and from Kafka's replies so far.
type sequence struct {
	*duel
	t     *testing.T
	dice  *rand.Rand
	sides [2]*side // Kafka first
	mark  string   // ends every name of this sequence

	topics []*pooledTopic
	undo   []func()

	history []string
	flaws   []string // of the request that is being made
	// The move that is being made starts at this line of the history.
	moveStart int
	// writes counts its requests that may change something, and refused those of them that may not have.
	writes, refused int
	// seen is what the latest look at the servers' state showed.
	seen []answer
}

// rules say how a sequence goes on.
type rules struct {
	moves []move
	// look waits for the work that a move left to the background, and compares the servers' state.
	look func()
}

type move struct {
	weight int
	make   func()
}

// A mismatch ends its sequence, since the servers' states may have parted. A nil
// one stands for a listed difference after which they have.
type mismatch struct {
	what, history string
}

func (d *duel) play(t *testing.T, theme theme, seed uint64) (found *mismatch) {
	t.Helper()
	stream := fnv.New64()
	_, _ = stream.Write([]byte(theme.name))
	// Said twice, the random part does not change a name's place among two coordinators.
	mark := strings.Repeat(unique(""), 2)
	s := &sequence{duel: d, t: t, dice: rand.New(rand.NewPCG(seed, stream.Sum64())), mark: mark}
	for i, server := range d.servers {
		s.sides[i] = newSide(&probe{t: t, server: server, conn: dial(t, server), suffix: mark})
	}
	defer func() {
		if cause := recover(); cause != nil {
			var ok bool
			if found, ok = cause.(*mismatch); !ok {
				panic(cause)
			}
		}
		for _, undo := range slices.Backward(s.undo) {
			undo()
		}
		for _, side := range s.sides {
			_ = side.conn.Close()
		}
	}()

	rules := theme.begin(s)
	var deck []func()
	for _, m := range rules.moves {
		deck = append(deck, slices.Repeat([]func(){m.make}, m.weight)...)
	}
	s.seen = nil
	rules.look()
	for range theme.moves {
		before := s.seen
		s.moveStart, s.writes, s.refused = len(s.history), 0, 0
		if pick(s, deck...)(); s.writes == 0 {
			continue
		}
		s.seen = nil
		rules.look()
		if s.refused == s.writes {
			s.wantUnchanged(before)
		}
	}
	return nil
}

func (s *sequence) fail(format string, args ...any) {
	readable := strings.NewReplacer(s.mark, "", "\x00", `\0`, "\x01", `\1`, "\x02", `\2`)
	panic(&mismatch{readable.Replace(fmt.Sprintf(format, args...)), readable.Replace(strings.Join(s.history, "\n"))})
}

// allowChange lets the move change something even if it is refused.
func (s *sequence) allowChange() { s.writes++ }

func (s *sequence) wantUnchanged(before []answer) {
	for i, now := range s.seen {
		if parts := mismatches("", now, before[i], nil); len(parts) > 0 {
			s.fail("a refused request changed the state of both servers: %s", strings.ReplaceAll(strings.Join(parts, "; "), "Kafka's", "before"))
		}
	}
}

func pick[T any](s *sequence, choices ...T) T { return choices[s.dice.IntN(len(choices))] }

// some picks each choice or not, and keeps their order. It never returns nil.
func some[T any](s *sequence, choices ...T) []T {
	return slices.DeleteFunc(append([]T{}, choices...), func(T) bool { return s.oneIn(2) })
}

// several is like some, but picks at least one.
func several[T any](s *sequence, choices ...T) []T {
	if picked := some(s, choices...); len(picked) > 0 {
		return picked
	}
	return []T{pick(s, choices...)}
}

func (s *sequence) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

// flaws are ways to spoil a request, by name.
type flaws map[string]func()

// spoil gives one request in four a flaw. The list of differences can refer to its name.
func (s *sequence) spoil(choices flaws) bool {
	if !s.oneIn(4) {
		return false
	}
	name := pick(s, slices.Sorted(maps.Keys(choices))...)
	s.flaws = append(s.flaws, name)
	choices[name]()
	return true
}

func (s *sequence) version(api kmsg.Key) int16 { return s.versionIn(api, 0, math.MaxInt16) }

// versionIn picks a version within the bounds that both servers advertise.
func (s *sequence) versionIn(api kmsg.Key, first, last int16) int16 {
	both, ok := s.versions[api]
	if first, last = max(first, both.first), min(last, both.last); !ok || first > last {
		s.fail("%s: the servers share no fitting version", api.Name())
	}
	return first + int16(s.dice.IntN(int(last-first+1)))
}

// A call is a request on its way to both servers.
type call struct {
	question string
	req      kmsg.Request
	line     int // in the history
	replies  [2]chan reply
}

func (s *sequence) newCall(version int16, req kmsg.Request) *call {
	req.SetVersion(version)
	c := &call{question: fmt.Sprintf("%s v%d", kmsg.NameForKey(req.Key()), version), req: asSent(req)}
	if len(s.flaws) > 0 {
		c.question += " (" + strings.Join(s.flaws, ", ") + ")"
	}
	s.flaws = nil
	return c
}

func (s *sequence) record(c *call) {
	s.sent[apiVersion{kmsg.Key(c.req.Key()), c.req.GetVersion()}] = true
	if mayWrite(c.req) {
		s.writes++
	}
	c.line = len(s.history)
	spelled := strings.Replace(s.sides[0].spell(reflect.ValueOf(c.req)), fmt.Sprintf("{Version=%d ", c.req.GetVersion()), "{", 1)
	s.history = append(s.history, fmt.Sprintf("%4d %s %s", c.line+1, c.question, spelled))
}

func (s *sequence) launch(c *call, i int, conn *harness.Conn, done func()) {
	req := s.sides[i].outgoing(c.req)
	c.replies[i] = make(chan reply, 1)
	go func() {
		defer done()
		c.replies[i] <- s.sides[i].exchange(conn, req)
	}()
}

// start sends a request that may have to wait, on connections of its own.
func (s *sequence) start(version int16, req kmsg.Request) *call {
	c := s.newCall(version, req)
	s.record(c)
	for i, side := range s.sides {
		conn, err := harness.Dial(s.t.Context(), side.server.Addr)
		check(s.t, err)
		hangUp := sync.OnceFunc(func() { _ = conn.Close() })
		s.undo = append(s.undo, hangUp)
		s.launch(c, i, conn, hangUp)
	}
	return c
}

// finish compares the replies to a call, and returns Kafka's.
func finish[R kmsg.Response](s *sequence, c *call) R {
	resp, want := s.compare(c)
	s.history[c.line] += fmt.Sprintf("\n       -> %.400s", strings.ReplaceAll(want.String(), s.mark, ""))
	if c.line >= s.moveStart && mayWrite(c.req) && refuses(c.req, want) {
		s.refused++
	}
	return resp.(R)
}

// ask makes one step of the sequence, in any version.
func ask[R kmsg.Response](s *sequence, req kmsg.Request) R {
	return askIn[R](s, s.version(kmsg.Key(req.Key())), req)
}

func askIn[R kmsg.Response](s *sequence, version int16, req kmsg.Request) R {
	c := s.newCall(version, req)
	s.record(c)
	for i, side := range s.sides {
		s.launch(c, i, side.conn, func() {})
	}
	return finish[R](s, c)
}

// tell is ask for a reply that the sequence has no use for.
func (s *sequence) tell(req kmsg.Request) { ask[kmsg.Response](s, req) }

func (s *sequence) tellIn(version int16, req kmsg.Request) { askIn[kmsg.Response](s, version, req) }

// view compares a part of the servers' state, in the newest version. It is no step of the sequence.
func view[R kmsg.Response](s *sequence, req kmsg.Request) R {
	api := kmsg.Key(req.Key())
	c := s.newCall(s.versions[api].last, req)
	c.question += " (the state afterwards)"
	for i, side := range s.sides {
		s.launch(c, i, side.conn, func() {})
	}
	resp, want := s.compare(c)
	s.seen = append(s.seen, want)
	return resp.(R)
}

func (s *sequence) compare(c *call) (kmsg.Response, answer) {
	var (
		replies = [2]reply{<-c.replies[0], <-c.replies[1]}
		answers [2]answer
	)
	for i, side := range s.sides {
		if replies[i].resp != nil {
			answers[i] = side.describe(side.incoming(replies[i].resp))
			continue
		}
		answers[i] = answer{"connection": "closed"}
		_ = side.conn.Close()
		side.conn = dial(s.t, side.server)
	}
	for i, r := range replies {
		if r.err != nil {
			s.fail("%s: %s: %v", c.question, s.servers[i].Name, r.err)
		}
	}
	s.requests++
	s.tally(c.req, answers[0])
	s.wantSame(c.question, answers[1], answers[0])
	if replies[0].resp != nil {
		return replies[0].resp, answers[0]
	}
	failure := c.req.ResponseKind()
	if code := reflect.ValueOf(failure).Elem().FieldByName("ErrorCode"); code.IsValid() {
		code.SetInt(-1)
	}
	return failure, answers[0]
}

func (s *sequence) wantSame(question string, got, want answer) {
	if maps.Equal(got, want) {
		return
	}
	partings := s.partings()
	if parts := mismatches(question, got, want, s.excuses); len(parts) > 0 {
		s.fail("%s: %s\nKlamm: %s\nKafka: %s", question, strings.Join(parts[:min(len(parts), 8)], "; "), got, want)
	}
	if s.partings() > partings {
		s.reached["a sequence ended by a listed difference"]++
		panic((*mismatch)(nil))
	}
}

func (d *duel) partings() int {
	var n int
	for _, e := range d.excuses {
		if e.parts {
			n += e.uses
		}
	}
	return n
}

func (s *sequence) tally(req kmsg.Request, a answer) {
	api := kmsg.NameForKey(req.Key())
	for field, value := range a {
		switch name := path.Base(field); {
		case name == "ErrorCode", name == "State", name == "connection":
			s.reached[api+" "+value]++
		case name == "AbortedTransactions" && value != "0":
			s.reached[api+" an aborted transaction"]++
		}
	}
}

func mayWrite(req kmsg.Request) bool {
	name := kmsg.NameForKey(req.Key())
	return !strings.Contains(name, "Describe") && !strings.HasPrefix(name, "List") && !strings.HasSuffix(name, "Fetch")
}

// refuses says whether an answer turns the whole of a request down.
func refuses(req kmsg.Request, a answer) bool {
	whole, refusals, parts := a["ErrorCode"], 0, 0
	for field, code := range a {
		if strings.HasSuffix(field, "/ErrorCode") {
			parts++
			if isRefusal(req, code) {
				refusals++
			}
		}
	}
	return whole != "" && isRefusal(req, whole) || parts > 0 && refusals == parts
}

func isRefusal(req kmsg.Request, code string) bool {
	switch code {
	case "NONE", "MEMBER_ID_REQUIRED":
		return false
	}
	// With transaction.version=2 a write adds its partition to the transaction before it is judged.
	var addsPartition bool
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		addsPartition = req.Version >= 12 && req.TransactionID != nil
	case *kmsg.TxnOffsetCommitRequest:
		addsPartition = req.Version >= 5
	}
	return !addsPartition || code == "INVALID_PRODUCER_ID_MAPPING" || code == "INVALID_PRODUCER_EPOCH"
}

// await polls each server until done holds for it.
func (s *sequence) await(what string, done func(*side) bool) {
	for _, side := range s.sides {
		if !holdsSoon(func() bool { return done(side) }) {
			s.fail("%s: waited in vain for %s", side.server.Name, what)
		}
	}
}
