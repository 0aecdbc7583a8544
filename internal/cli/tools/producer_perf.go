package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
)

const noClientMetrics = "these are the Java client's own metrics"

func producerPerfTest() Tool {
	return Tool{
		Name:     "kafka-producer-perf-test",
		Summary:  "Measure how fast records are stored",
		Examples: []string{"kafka-producer-perf-test --bootstrap-server localhost:9092 --topic test --num-records 1000000 --record-size 100 --throughput -1"},
		define:   func(f *flags) action { return newProducerPerf(f).run },
	}
}

type producerPerf struct {
	conn    *connection
	payload payloadFlags

	topic, records, throughput, warmUp, interval *flag
	transactionalID, transactionMillis           *flag
}

func newProducerPerf(f *flags) *producerPerf {
	keys := ops.ProducerKeys().With(config.Vocabulary{Keys: []string{"batch.size", "transaction.timeout.ms", "transactional.id"}})
	p := &producerPerf{conn: f.connection().withPairs(f, keys)}
	p.conn.file.also("producer.config")
	p.conn.pairs.also("producer-props").many()
	p.topic = f.text("topic", "NAME", "the topic, which the broker may create").checkedBy(notBlank).required()
	p.records = f.number("num-records", "N", "how many records to send", 1, math.MaxInt64).required()
	p.throughput = f.text("throughput", "N", "records a second, or -1 for no limit").required()
	p.payload = f.payloadFlags()
	p.warmUp = f.number("warmup-records", "N", "also sum up the records after these", 0, math.MaxInt64)
	p.interval = f.number("reporting-interval", "MS", "the time between two reports (default 5000)", 1, math.MaxInt64)
	p.transactionalID = f.text("transactional-id", "ID", "send in transactions").checkedBy(notBlank)
	p.transactionMillis = f.number("transaction-duration-ms", "MS", "send in transactions of this length (default 3000)", 1, math.MaxInt64)
	f.toggle("print-metrics", "refused").refused(noClientMetrics)
	return p
}

func (p *producerPerf) run(ctx context.Context, t *terminal) error {
	rate, err := strconv.ParseFloat(strings.TrimSpace(p.throughput.value()), 64)
	if err != nil || rate == 0 || math.IsNaN(rate) {
		return usagef("%v: %q is neither records a second nor -1", p.throughput, p.throughput.value())
	}
	warmUp := p.warmUp.intOr(0)
	if warmUp >= p.records.intOr(0) {
		return usagef("%v must be below %v", p.warmUp, p.records)
	}
	source, err := p.payload.source(t)
	if err != nil {
		return err
	}
	return p.conn.runWithProperties(ctx, t, func(c *ops.Cluster, client *config.Properties) error {
		report := &latencyReport{t: t, interval: saturatedMillis(p.interval.intOr(5000)), warmUp: warmUp}
		o := ops.ProducerOptions{
			Topic: p.topic.value(), Partition: ops.AnyPartition, Client: client, ClientID: "perf-producer-client",
			TransactionalID: p.transactionalID.or(client.Text("transactional.id", "")), LargestRecord: max(1, source.largest),
			Stored: report.stored, Notify: t.notify,
		}
		if o.TransactionalID == "" && p.transactionMillis.given() {
			o.TransactionalID = "performance-producer-" + rand.Text()
		}
		producer, err := c.NewProducer(ctx, o)
		if err != nil {
			return err
		}
		if source.largest > producer.MaxRecordBytes() {
			producer.Close()
			return fmt.Errorf("a record of %d bytes is more than the %d that fit in the topic's max.message.bytes and the producer's own limits", source.largest, producer.MaxRecordBytes())
		}
		if warmUp > 0 {
			t.printf("Warmup first %d records. Steady state results will print after the complete test summary.\n", warmUp)
		}
		load := perfLoad{producer: producer, source: source, report: report, rate: rate, records: p.records.intOr(0)}
		if o.TransactionalID != "" {
			load.transaction = saturatedMillis(p.transactionMillis.intOr(3000))
		}
		err = load.send(ctx)
		delivery := producer.Close()
		if report.sumUp(); delivery.Failed > 0 {
			return fmt.Errorf("%d records were not stored: %w", delivery.Failed, delivery.Err)
		}
		return cmp.Or(err, ctx.Err())
	})
}

// perfLoad is the records to send, and their pace.
type perfLoad struct {
	producer *ops.Producer
	source   *payloadSource
	report   *latencyReport
	records  int64
	// rate is negative for no limit, and transaction 0 for no transactions.
	rate        float64
	transaction time.Duration
}

func (l perfLoad) send(ctx context.Context) error {
	var began, commitAt time.Time
	for i := range l.records {
		if l.transaction > 0 && commitAt.IsZero() {
			if err := l.producer.Begin(); err != nil {
				return err
			}
			commitAt = time.Now().Add(l.transaction)
		}
		record := l.source.next(i)
		now := time.Now()
		if i == 0 {
			began = now
		}
		l.report.sending(i, now)
		record.Timestamp = now
		l.producer.Send(i, record)
		if !commitAt.IsZero() && !now.Before(commitAt) {
			if err := l.producer.Commit(); err != nil {
				return err
			}
			commitAt = time.Time{}
		}
		if i+1 < l.records && !l.pause(ctx, float64(i+1)/l.rate-now.Sub(began).Seconds()) {
			break
		}
	}
	if commitAt.IsZero() {
		return nil
	}
	return l.producer.Commit()
}

// pause reports whether to go on.
func (l perfLoad) pause(ctx context.Context, seconds float64) bool {
	const shortest, longest = 0.001, 1e9
	if seconds >= shortest {
		select {
		case <-time.After(time.Duration(min(seconds, longest) * float64(time.Second))):
		case <-ctx.Done():
		case <-l.producer.Failed():
		}
	}
	select {
	case <-l.producer.Failed():
		return false
	default:
		return ctx.Err() == nil
	}
}
