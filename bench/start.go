//go:build linux

package main

import (
	"context"
	"time"
)

const (
	titleFootprint = "Start and memory"
	rowStartTime   = "start to first answer, ms"
	rowIdleMemory  = "resident when idle, MB"
	rowPeakMemory  = "resident at the peak of the load, MB"

	// maxStartRounds is low because each of Kafka's takes ten seconds.
	maxStartRounds = 3
	idleAfter      = 2 * time.Second
)

func (b *bench) measureStart(ctx context.Context) error {
	for _, column := range turns(min(b.rounds, maxStartRounds), len(b.contestants)) {
		b.progress.Printf("starting an empty %s", b.contestants[column])
		if err := b.startTurn(ctx, column); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) startTurn(ctx context.Context, column int) (err error) {
	n, err := b.newNode(ctx, b.contestants[column])
	if err != nil {
		return err
	}
	if err := levelPageCache(b.workDir, b.scaled(largestTurnBytes)); err != nil {
		return err
	}
	if err := n.Start(ctx); err != nil {
		return err
	}
	defer func() { err = n.finish(err) }()
	if err := pause(ctx, time.Duration(b.scaled(int64(idleAfter)))); err != nil {
		return err
	}
	idle, err := memoryMB(n.PID(), resident)
	if err != nil {
		return err
	}
	t := b.comparison(titleFootprint)
	t.add(rowStartTime, column, milliseconds(n.StartTime))
	t.add(rowIdleMemory, column, idle)
	return nil
}
