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
	latencyRate        = 2000 // records a second
	latencyRecords     = 2 * latencyRate
)

func (b *bench) measureLatency(ctx context.Context, nodes []*node, s series) error {
	table := b.comparison(fmt.Sprintf("%s at %d records/s of 1 KiB", s.latencyTitle, latencyRate))
	for round, column := range turns(s.rounds, len(nodes)) {
		b.progress.Printf("latency, round %d, %s", round+1, table.columns[column])
		acknowledged, received, err := b.latencyTurn(ctx, nodes[column])
		if err != nil {
			return fmt.Errorf("%s, latency: %w", table.columns[column], err)
		}
		table.add("to the acknowledgement, p50, ms", column, percentile(acknowledged, 50))
		table.add("to the acknowledgement, p99, ms", column, percentile(acknowledged, 99))
		table.add("to the consumer, p50, ms", column, percentile(received, 50))
		table.add("to the consumer, p99, ms", column, percentile(received, 99))
	}
	return nil
}

// latencyTurn returns, for each record, the milliseconds from when it was due.
func (b *bench) latencyTurn(ctx context.Context, n *node) (acknowledged, received []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	const interval = time.Second / latencyRate
	count := b.scaled(latencyRecords)
	acknowledgedAt, receivedAt := make([]time.Time, count), make([]time.Time, count)
	var began time.Time

	err = b.withTail(ctx, n, count, func(i int64) { receivedAt[i] = time.Now() }, func(p *producer) error {
		if _, err := quietCPU(ctx, n.pids()); err != nil {
			return err
		}
		if err := levelPageCache(b.workDir, 10*count*latencyRecordBytes); err != nil {
			return err
		}
		var ticker *os.File
		if ticker, began, err = newTicker(interval); err != nil {
			return err
		}
		defer ticker.Close()
		var ticks [8]byte
		for i := range count {
			for time.Since(began) < time.Duration(i+1)*interval {
				if _, err := ticker.Read(ticks[:]); err != nil {
					return err
				}
			}
			p.send(ctx, func(r *kgo.Record, err error) {
				acknowledgedAt[i] = time.Now()
				p.noteFailure(r, err)
			})
		}
		return p.flush(ctx)
	})
	if err != nil {
		return nil, nil, err
	}
	for i := range count {
		due := began.Add(time.Duration(i+1) * interval)
		acknowledged = append(acknowledged, milliseconds(acknowledgedAt[i].Sub(due)))
		received = append(received, milliseconds(receivedAt[i].Sub(due)))
	}
	return acknowledged, received, nil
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

// withTail has send write count records to a new topic while a consumer waits
// at its end. It tells arrived, if set, which of them has come. Each server
// leads one partition.
func (b *bench) withTail(ctx context.Context, n *node, count int64, arrived func(i int64), send func(*producer) error) error {
	t, err := b.newTopic(ctx, n, workload{recordBytes: latencyRecordBytes, batchBytes: largeBatchBytes, partitions: int64(len(n.servers()))})
	if err != nil {
		return err
	}
	err = t.withClients(ctx, 0, func(p *producer, c *consumer) error {
		first := t.records
		reading, stop := context.WithCancel(ctx)
		defer stop()
		read := make(chan error, 1)
		go func() {
			read <- c.readUpTo(reading, first+count, func(number int64) {
				if arrived != nil && number < first+count {
					arrived(number - first)
				}
			})
		}()
		err := send(p)
		if err != nil {
			stop()
		}
		return errors.Join(err, <-read)
	})
	if err != nil {
		return err
	}
	return t.remove(ctx)
}

// percentile returns the smallest value that p percent of values do not exceed.
func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
