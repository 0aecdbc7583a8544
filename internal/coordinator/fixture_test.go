package coordinator_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	commitTimeout = 5 * time.Second
	maxBatchBytes = 1000
)

// table is a machine that maps keys to values.
type table struct {
	values map[string]string
	// scratch is state that is not in the log.
	scratch string
	timers  [3]coordinator.Timer
	waiting *coordinator.Reply[string]
}

func (m *table) Apply(r record.Record) error {
	switch {
	case string(r.Key) == "unreadable":
		return errors.New("unreadable")
	case r.Value == nil:
		delete(m.values, string(r.Key))
	default:
		m.values[string(r.Key)] = string(r.Value)
	}
	return nil
}

func (m *table) Start(*coordinator.Step) { m.scratch = "fresh" }

type fixture struct {
	*testing.T
	runtime *coordinator.Runtime[*table]
	log     *coordinatortest.Log
}

// withRuntime runs a test on a fake clock, with partition 0 led and loaded.
func withRuntime(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, log: coordinatortest.NewLog(maxBatchBytes)}
		f.runtime = coordinator.New[*table](coordinator.Options{Topic: "t", CommitTimeout: commitTimeout, Logger: slog.New(slog.DiscardHandler)})
		defer f.runtime.Close()
		f.lead(f.log)
		test(f)
	})
}

func (f *fixture) lead(log coordinator.Log) {
	f.runtime.Lead(0, log, func() *table { return &table{values: map[string]string{}} })
	synctest.Wait()
}

// A call is a request that may not have been answered yet.
type call struct {
	f     *fixture
	done  chan struct{}
	value string
	err   error
}

func (f *fixture) start(do func(context.Context) (string, error)) *call {
	c := &call{f: f, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.value, c.err = do(f.Context())
	}()
	synctest.Wait()
	return c
}

func (f *fixture) do(decide func(*table, *coordinator.Step) (string, error)) *call {
	return f.start(func(ctx context.Context) (value string, err error) {
		err = f.runtime.Do(ctx, 0, func(m *table, step *coordinator.Step) (err error) {
			value, err = decide(m, step)
			return err
		})
		return value, err
	})
}

func entry(key, value string) coordinator.Entry {
	return coordinator.Entry{Key: []byte(key), Value: []byte(value)}
}

func (f *fixture) put(key, value string) *call {
	return f.do(func(_ *table, step *coordinator.Step) (string, error) { return "", step.Write(entry(key, value)) })
}

func (f *fixture) get(key string) *call {
	return f.do(func(m *table, _ *coordinator.Step) (string, error) { return m.values[key], nil })
}

// park leaves a request with the machine.
func (f *fixture) park() *call {
	return f.start(func(ctx context.Context) (string, error) {
		return coordinator.Ask(ctx, f.runtime, 0, func(m *table, _ *coordinator.Step, r *coordinator.Reply[string]) { m.waiting = r })
	})
}

func (c *call) waits() *call {
	c.f.Helper()
	synctest.Wait()
	select {
	case <-c.done:
		c.f.Fatalf("answered too early, with %q, %v", c.value, c.err)
	default:
	}
	return c
}

func (c *call) gives(want string) {
	c.f.Helper()
	if <-c.done; c.err != nil || c.value != want {
		c.f.Fatalf("got %q, %v; want %q", c.value, c.err, want)
	}
}

func (c *call) fails(want error) {
	c.f.Helper()
	if <-c.done; kafka.Code(c.err) != kafka.Code(want) {
		c.f.Fatalf("got %v (code %d); want %v", c.err, kafka.Code(c.err), want)
	}
}
