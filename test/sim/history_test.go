package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// violation is a kind of broken promise.
type violation string

const (
	lost        violation = "lost record"
	duplicated  violation = "duplicated record"
	reordered   violation = "reordered records"
	changed     violation = "changed record"
	resurrected violation = "deleted key is back"
	lostCommit  violation = "lost offset commit"
	backwards   violation = "offset goes backwards"
	twoLeaders  violation = "two leaders in one epoch"
	reusedID    violation = "producer id given twice"
	diverged    violation = "diverged replicas"
	noRecovery  violation = "no recovery"
	nodeFailed  violation = "node failed"
	badReply    violation = "unexpected reply"

	abortedRead     violation = "aborted read"
	partlyVisible   violation = "partly visible transaction"
	lostTransaction violation = "lost transaction commit"
	stuck           violation = "stuck last stable offset"
	twoOwners       violation = "partition with two owners"
	noOwner         violation = "partition without an owner"
	fencedCommit    violation = "fenced commit accepted"
)

// history is all that clients, faults and nodes said in one run. Lines are
// formatted only if they are printed.
type history struct {
	mu       sync.Mutex
	lines    []line
	failure  string
	counts   map[string]int
	recovery time.Duration
}

type line struct {
	at     time.Time
	who    string
	format string
	args   []any
}

func (h *history) note(who, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines, line{time.Now(), who, format, args})
}

func (h *history) count(what string, n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts = map[string]int{}
	}
	h.counts[what] += n
}

// fail keeps the first violation as the run's verdict.
func (h *history) fail(kind violation, format string, args ...any) {
	text := string(kind) + ": " + fmt.Sprintf(format, args...)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == "" {
		h.failure = text
		h.lines = append(h.lines, line{time.Now(), "CHECKER", "%s", []any{text}})
	}
}

func (h *history) violation() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

func (h *history) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var out strings.Builder
	for _, l := range h.lines {
		fmt.Fprintf(&out, "%s %-10s %s\n", clock(l.at), l.who, fmt.Sprintf(l.format, l.args...))
	}
	return out.String()
}

// clock gives the seconds since the run began, which was at midnight.
func clock(t time.Time) string {
	return fmt.Sprintf("%.4f", t.Sub(t.Truncate(24*time.Hour)).Seconds())
}

// nodeLog writes a process's log to the history for as long as it lives.
type nodeLog struct {
	process *process
	attrs   []slog.Attr
}

func (l nodeLog) Enabled(context.Context, slog.Level) bool { return !l.process.dead.Load() }
func (l nodeLog) WithGroup(string) slog.Handler            { return l }

func (l nodeLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.attrs = slices.Concat(l.attrs, attrs)
	return l
}

func (l nodeLog) Handle(_ context.Context, r slog.Record) error {
	attrs := slices.Clone(l.attrs)
	for attr := range r.Attrs {
		attrs = append(attrs, attr)
	}
	m := l.process.machine
	m.world.note(m.name, "%s %s %v", r.Level, r.Message, attrs)
	if r.Level >= slog.LevelInfo {
		m.world.count("log: "+r.Message, 1)
		m.world.logFuse.burn()
	}
	if r.Message == "truncating to match the leader" && m.world.Workload == transactions && !m.world.BadDisks {
		l.process.countTruncated(attrs)
	}
	if strings.HasPrefix(r.Message, "giving up damaged records") || strings.HasPrefix(r.Message, "records that were synced are damaged") {
		if name, from, to := offsetsIn(attrs); name.Topic == topic {
			m.world.ledger(name).giveUp(from, to)
		}
	}
	if strings.HasPrefix(r.Message, "a data directory is offline") {
		l.process.offline.Store(true)
	}
	if r.Level >= slog.LevelError && !l.process.hurt.Load() && !m.rotten.Load() {
		m.world.fail(nodeFailed, "%s logs an error, and its disk is sound: %s %v", m.name, r.Message, attrs)
	}
	return nil
}
