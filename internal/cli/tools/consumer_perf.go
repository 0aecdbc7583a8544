package tools

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
)

func consumerPerfTest() Tool {
	return Tool{
		Name:     "kafka-consumer-perf-test",
		Summary:  "Measure how fast records are read",
		Examples: []string{"kafka-consumer-perf-test --bootstrap-server localhost:9092 --topic test --num-records 1000000"},
		define:   defineConsumerPerf,
	}
}

func defineConsumerPerf(f *flags) action {
	conn := f.connection().withPairs(f, consumerToolKeys())
	conn.file.also("consumer.config")
	topics := f.topicChoice()
	records := f.number("num-records", "N", "how many records to read", 1, math.MaxInt64).also("messages").required()
	group := f.text("group", "GROUP", "the group to read in (default: a new one)").checkedBy(notBlank)
	fromLatest := f.toggle("from-latest", "start at the end, where the group has no offset")
	fetchSize := f.numberShorthand("fetch-size", "max.partition.fetch.bytes")
	timeout := f.number("timeout", "MS", "fail when no record has come for so long (default 10000)", 1, math.MaxInt64).optional()
	detailed := f.toggle("show-detailed-stats", "report on each interval, and not on the whole")
	interval := f.number("reporting-interval", "MS", "the length of an interval (default 5000)", 1, math.MaxInt64)
	dateFormat := f.text("date-format", "PATTERN", "how times are written (default yyyy-MM-dd HH:mm:ss:SSS)")
	hideHeader := f.toggle("hide-header", "leave out the names of the columns")
	idle := []*flag{
		f.number("socket-buffer-size", "N", "no effect: the system sizes the buffers", -1, math.MaxInt32),
		f.number("threads", "N", "no effect: there is one consumer", 1, math.MaxInt32),
		f.number("num-fetch-threads", "N", "no effect: every broker is asked at once", 1, math.MaxInt32),
		f.toggle("new-consumer", "no effect: there is one consumer"),
	}
	f.toggle("print-metrics", "refused").refused(noClientMetrics)

	return func(ctx context.Context, t *terminal) (err error) {
		if _, err := exactlyOne(topics.topic, topics.include, topics.exclude); err != nil {
			return err
		}
		t.warnIdle(idle...)
		propertyFlags{fetchSize}.addTo(conn.pairs)
		report := &readingReport{t: t, detailed: detailed.given(), interval: saturatedMillis(interval.intOr(5000))}
		if report.date, err = parseDatePattern(dateFormat.or("yyyy-MM-dd HH:mm:ss:SSS")); err != nil {
			return usagef("%v: %v", dateFormat, err)
		}
		return conn.runWithProperties(ctx, t, func(c *ops.Cluster, client *config.Properties) error {
			o, err := topics.consumeOptions(client, "earliest")
			if err != nil {
				return err
			}
			if fromLatest.given() {
				o.Offset, o.Reset, o.Since = ops.Latest, ops.ResetToEnd, time.Time{}
			}
			if o.Group = group.or(o.Group); o.Group == "" {
				o.Group = fmt.Sprint("perf-consumer-", rand.Uint32())
			}
			o.ClientID, o.MaxRecords, o.MaxIdle = "perf-consumer-client", records.intOr(0), saturatedMillis(timeout.intOr(10_000))
			o.Deliver, o.Notify = report.count, t.notify
			o.Joined = func(took time.Duration) { report.joining.Add(int64(took)) }
			report.begin(!hideHeader.given())
			if err := c.Consume(ctx, o); err != nil {
				return err
			}
			if report.sumUp(o.MaxRecords); report.now.records < o.MaxRecords && ctx.Err() == nil {
				return fmt.Errorf("only %d of %d records came before %d ms passed without one (see --timeout)", report.now.records, o.MaxRecords, o.MaxIdle.Milliseconds())
			}
			return ctx.Err()
		})
	}
}

// reading is how far a consumer had come at a time.
type reading struct {
	at             time.Time
	records, bytes int64
	joining        time.Duration
}

type readingReport struct {
	t        *terminal
	detailed bool
	interval time.Duration
	date     datePattern

	// joining is the time spent in rebalances, which another goroutine adds to.
	joining atomic.Int64
	// since is the start of the next line.
	since, now reading
}

func (r *readingReport) begin(header bool) {
	if times := map[bool]string{true: "time, threadId", false: "start.time, end.time"}[r.detailed]; header {
		r.t.println(times + ", data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec")
		_ = r.t.flush() // stdout keeps the error
	}
	r.since.at = time.Now()
}

func (r *readingReport) count(records []*kgo.Record) int {
	for _, record := range records {
		r.now.bytes += int64(len(record.Key) + len(record.Value))
	}
	r.now.records += int64(len(records))
	if r.now.at = time.Now(); r.detailed && r.now.at.Sub(r.since.at) >= r.interval {
		r.line(r.date.format(r.now.at) + ", 0")
	}
	return len(records)
}

// sumUp stops the clock at the last record, unless more were wanted.
func (r *readingReport) sumUp(wanted int64) {
	if r.now.records < wanted {
		r.now.at = time.Now()
	}
	if !r.detailed {
		r.line(r.date.format(r.since.at) + ", " + r.date.format(r.now.at))
	}
}

func (r *readingReport) line(times string) {
	r.now.joining = time.Duration(r.joining.Load())
	took := r.now.at.Sub(r.since.at)
	joining := min(took, r.now.joining-r.since.joining)
	megabytes, records := float64(r.now.bytes-r.since.bytes)/mebibyte, float64(r.now.records-r.since.records)
	r.t.printf("%s, %.4f, %.4f, %d, %.4f, %d, %d, %.4f, %.4f\n", times,
		float64(r.now.bytes)/mebibyte, perSecond(megabytes, took), r.now.records, perSecond(records, took),
		joining.Milliseconds(), (took - joining).Milliseconds(), perSecond(megabytes, took-joining), perSecond(records, took-joining))
	_ = r.t.flush() // stdout keeps the error
	r.since = r.now
}
