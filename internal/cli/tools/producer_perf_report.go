package tools

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	mebibyte = 1 << 20
	// maxCountedMillis bounds the histogram. A longer wait counts as this in the percentiles.
	maxCountedMillis = 1 << 20
)

// latencies sums up the records that were stored since a time.
type latencies struct {
	began                        time.Time
	count, bytes, total, largest int64
	byMillis                     []int64
}

func (l *latencies) add(millis int64, bytes int) {
	l.count, l.bytes, l.total, l.largest = l.count+1, l.bytes+int64(bytes), l.total+millis, max(l.largest, millis)
	at := int(min(millis, maxCountedMillis))
	if at >= len(l.byMillis) {
		l.byMillis = append(l.byMillis, make([]int64, at+1-len(l.byMillis))...)
	}
	l.byMillis[at]++
}

func (l *latencies) rates(now time.Time) (records, megabytes, meanMillis float64) {
	took := now.Sub(l.began)
	return perSecond(float64(l.count), took), perSecond(float64(l.bytes)/mebibyte, took), float64(l.total) / float64(max(1, l.count))
}

func (l *latencies) percentile(share float64) int {
	below := int64(share * float64(l.count))
	for millis, n := range l.byMillis {
		if below -= n; below < 0 {
			return millis
		}
	}
	return 0
}

func perSecond(amount float64, took time.Duration) float64 {
	if took <= 0 {
		return 0
	}
	return amount / took.Seconds()
}

// latencyReport prints from the producer's goroutine, while the tool's own prints nothing.
type latencyReport struct {
	t        *terminal
	interval time.Duration
	warmUp   int64

	mu                  sync.Mutex
	all, steady, window latencies
	announced           bool
}

func (r *latencyReport) sending(number int64, now time.Time) {
	if number != 0 && number != r.warmUp {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.steady.began = now; number == 0 {
		r.all.began, r.window.began = now, now
	}
}

func (r *latencyReport) stored(number int64, record *kgo.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	millis, isSteady := max(0, now.UnixMilli()-record.Timestamp.UnixMilli()), r.warmUp > 0 && number >= r.warmUp
	r.all.add(millis, len(record.Value))
	r.window.add(millis, len(record.Value))
	if isSteady {
		r.steady.add(millis, len(record.Value))
	}
	if now.Sub(r.window.began) < r.interval {
		return
	}
	if isSteady && !r.announced {
		r.announced = true
		r.t.println("In steady state.")
	}
	records, megabytes, mean := r.window.rates(now)
	r.t.printf("%d records sent, %.1f records/sec (%.2f MB/sec), %.1f ms avg latency, %.1f ms max latency.\n",
		r.window.count, records, megabytes, mean, float64(r.window.largest))
	_ = r.t.flush() // stdout keeps the error
	r.window = latencies{began: now}
}

func (r *latencyReport) sumUp() {
	now := time.Now()
	line := func(l *latencies, label string) {
		records, megabytes, mean := l.rates(now)
		r.t.printf("%d%s records sent, %f records/sec (%.2f MB/sec), %.2f ms avg latency, %.2f ms max latency, %d ms 50th, %d ms 95th, %d ms 99th, %d ms 99.9th.\n",
			l.count, label, records, megabytes, mean, float64(l.largest), l.percentile(0.5), l.percentile(0.95), l.percentile(0.99), l.percentile(0.999))
	}
	if line(&r.all, ""); r.warmUp > 0 {
		line(&r.steady, " steady state")
	}
}
