//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"
)

const (
	latencyRecordBytes = 1024
	gentleRate         = 2000 // records a second
	latencyTime        = 2 * time.Second
	// hostTakesBack outlasts the stall that follows the deletion of the last turn's topic.
	hostTakesBack = 2500 * time.Millisecond
	// tick is the time between two moments at which records are due.
	tick = 500 * time.Microsecond

	rowEndToEndP99 = "to the consumer, p99"
)

// latencyWorkload gives each of so many servers one partition to lead.
func latencyWorkload(servers int) workload {
	return workload{
		id: "latency", pattern: readAtTail, recordBytes: latencyRecordBytes, batchBytes: largeBatchBytes, partitions: int64(servers),
	}
}

func gentleTitle(series string) string {
	return fmt.Sprintf("%s: ms at %s records of 1 KiB a second", series, thousands(gentleRate))
}

func (b *bench) measureLoneLatency(ctx context.Context) error {
	nodes, err := b.warmShared(ctx, b.contestants, b.pacedOrFlatOut, latencyWorkload(1))
	if err != nil {
		return err
	}
	return b.measureLatency(ctx, gentleTitle(oneNode), nodes, gentleRate)
}

// pacedOrFlatOut is the turn of a warm-up that prepares for latency too.
func (b *bench) pacedOrFlatOut(ctx context.Context, n *node, w workload) ([]stretch, error) {
	if w.turnBytes > 0 {
		return b.transferThrough(ctx, n, w)
	}
	turn, err := b.latencyTurn(ctx, n, gentleRate)
	return []stretch{{cost: turn.cost}}, err
}

func (b *bench) measureLatency(ctx context.Context, title string, nodes []*node, rate float64) error {
	table := b.comparison(title)
	for round, column := range turns(b.rounds, len(nodes)) {
		if err := pause(ctx, b.scaledTime(hostTakesBack)); err != nil {
			return err
		}
		turn, err := b.latencyTurn(ctx, nodes[column], rate)
		if err != nil {
			return fmt.Errorf("%s, latency: %w", nodes[column].contestant, err)
		}
		b.progress.Printf("latency at %.0f a second, round %d, %s: p50 %.2f ms, p99 %.2f ms",
			rate, round+1, nodes[column].contestant, percentile(turn.received, 50), percentile(turn.received, 99))
		table.add("to the acknowledgement, p50", column, percentile(turn.acknowledged, 50))
		table.add("to the acknowledgement, p99", column, percentile(turn.acknowledged, 99))
		table.add("to the consumer, p50", column, percentile(turn.received, 50))
		table.add(rowEndToEndP99, column, percentile(turn.received, 99))
	}
	return nil
}

// latencies are, for each record, the milliseconds from when it was due.
type latencies struct {
	acknowledged, received []float64
	cost
}

// dueAfter returns when the i-th record is due: at the first tick that the rate allows.
func dueAfter(i int64, rate float64) time.Duration {
	return time.Duration(float64(i)/(rate*tick.Seconds())+1) * tick
}

func (b *bench) latencyTurn(ctx context.Context, n *node, rate float64) (l latencies, err error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	count := b.scaledCount(int64(rate*latencyTime.Seconds()), 1)
	acknowledgedAt, receivedAt := make([]time.Time, count), make([]time.Time, count)
	var began time.Time

	err = b.withTail(ctx, n, func(c *clients) (err error) {
		first := c.topic.records
		arrived := func(number int64) {
			if number < first+count {
				receivedAt[number-first] = time.Now()
			}
		}
		l.cost, err = b.timedWrite(ctx, n, count*latencyRecordBytes, func() error {
			return c.readDuring(ctx, first+count, arrived, func() (err error) {
				began, err = c.sendAtRate(ctx, rate, acknowledgedAt)
				return err
			})
		})
		return err
	})
	for i := range count {
		due := began.Add(dueAfter(i, rate))
		l.acknowledged = append(l.acknowledged, milliseconds(acknowledgedAt[i].Sub(due)))
		l.received = append(l.received, milliseconds(receivedAt[i].Sub(due)))
	}
	return l, err
}

// sendAtRate sends a record for each of the times that it is to fill in.
func (p *producer) sendAtRate(ctx context.Context, rate float64, acknowledgedAt []time.Time) (began time.Time, err error) {
	ticker, began, err := newTicker(tick)
	if err != nil {
		return began, err
	}
	defer ticker.Close()
	var ticks [8]byte
	for i := range acknowledgedAt {
		for time.Since(began) < dueAfter(int64(i), rate) {
			if _, err := ticker.Read(ticks[:]); err != nil {
				return began, err
			}
		}
		p.send(ctx, func(r *kgo.Record, err error) {
			acknowledgedAt[i] = time.Now()
			p.noteFailure(r, err)
		})
	}
	return began, p.flush(ctx)
}

// topRate returns the records a second that reach the consumer when the clients
// of a latency turn are not paced.
func (b *bench) topRate(ctx context.Context, n *node) (rate float64, err error) {
	const records = 150_000
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	err = b.withTail(ctx, n, func(c *clients) error {
		stretches, err := b.writeAndRead(ctx, c, b.scaled(records))
		if err == nil {
			rate = float64(b.scaled(records)) / stretches[0].elapsed.Seconds()
		}
		return err
	})
	return rate, err
}

// newTicker returns a file that becomes readable each interval after began.
// Go's own timers can be a millisecond late, which is more than is measured here.
func newTicker(interval time.Duration) (ticker *os.File, began time.Time, err error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, began, err
	}
	ticker = os.NewFile(uintptr(fd), "ticker")
	period := unix.NsecToTimespec(int64(interval))
	began = time.Now()
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil); err != nil {
		return nil, began, errors.Join(err, ticker.Close())
	}
	return ticker, began, nil
}

// withTail runs fn on a new topic, with a producer that does not linger and a
// consumer that waits at the end.
func (b *bench) withTail(ctx context.Context, n *node, fn func(*clients) error) error {
	t, err := b.newTopic(ctx, n, latencyWorkload(len(n.servers())))
	if err != nil {
		return err
	}
	c, err := t.connect(ctx, 0)
	if err == nil {
		err = fn(c)
		c.close()
	}
	return errors.Join(err, t.remove(ctx))
}

// percentile returns the smallest value that p percent of values do not exceed.
func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
