package quorum

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// raftLogger passes Raft's messages to slog. What Raft calls information is the
// course of each election, which we count as detail.
type raftLogger struct{ to *slog.Logger }

func (l raftLogger) Debug(v ...any)              { l.to.Debug("raft", "event", fmt.Sprint(v...)) }
func (l raftLogger) Debugf(f string, v ...any)   { l.Debug(fmt.Sprintf(f, v...)) }
func (l raftLogger) Info(v ...any)               { l.Debug(v...) }
func (l raftLogger) Infof(f string, v ...any)    { l.Debugf(f, v...) }
func (l raftLogger) Warning(v ...any)            { l.to.Warn("raft", "event", fmt.Sprint(v...)) }
func (l raftLogger) Warningf(f string, v ...any) { l.Warning(fmt.Sprintf(f, v...)) }
func (l raftLogger) Error(v ...any)              { l.to.Error("raft", "event", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.Error(fmt.Sprintf(f, v...)) }

// Raft calls the rest for a broken invariant, and relies on their not returning.

func (l raftLogger) Fatal(v ...any)            { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any) { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)            { panic("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any) { l.Panic(fmt.Sprintf(f, v...)) }

// warnings keeps a cause that recurs with every message from flooding the log.
type warnings struct {
	mu   sync.Mutex
	last map[string]time.Time
}

const (
	warnEvery   = 30 * time.Second
	maxWarnings = 64
)

func (n *Node) warn(msg string, args ...any) {
	w, key, now := &n.warnings, fmt.Sprint(msg, args), time.Now()
	w.mu.Lock()
	due := now.Sub(w.last[key]) >= warnEvery
	if due {
		if w.last == nil || len(w.last) >= maxWarnings {
			w.last = make(map[string]time.Time)
		}
		w.last[key] = now
	}
	w.mu.Unlock()
	if due {
		n.logger().Warn(msg, args...)
	}
}
