package client

import (
	"cmp"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
)

// idempotentWindow is how many requests an idempotent producer has under way.
const idempotentWindow = 5

// ProducerKeys are those that [ProducerTuning.Options] and [Partitioner] act on.
func ProducerKeys() []string {
	return []string{
		"acks", "compression.type", "enable.idempotence", "linger.ms", "max.in.flight.requests.per.connection",
		"metadata.max.age.ms", "partitioner.class", "partitioner.ignore.keys", "retries",
	}
}

// Codecs lists the values of compression.type.
func Codecs() []string { return []string{"none", "gzip", "snappy", "lz4", "zstd"} }

// AckLevels lists the values of acks.
func AckLevels() []string { return []string{"all", "-1", "1", "0"} }

// ProducerTuning is what a producer's owner decides beside its properties.
type ProducerTuning struct {
	// Acks, one of [AckLevels], and Codec, one of [Codecs], win over the properties if set.
	Acks, Codec     string
	TransactionalID string
	// Notify gets what the user should know.
	Notify func(message string)
}

// Options applies a Java producer's properties. Sizes, the time to deliver a
// record and the partitioner are left to the caller.
func (o ProducerTuning) Options(p *config.Properties) ([]kgo.Opt, error) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	opts := append(metadataOptions(p), kgo.ProducerBatchCompression(codecs[cmp.Or(o.Codec, p.Choice("compression.type", "none", Codecs()...))]))
	if p.Has("linger.ms") {
		opts = append(opts, kgo.ProducerLinger(min(p.Millis("linger.ms", 0), time.Minute)))
	}
	if p.Has("request.timeout.ms") {
		opts = append(opts, kgo.ProduceRequestTimeout(wireMillis(p, "request.timeout.ms", 0)))
	}
	guarantees, err := o.guarantees(p)
	return append(opts, guarantees...), cmp.Or(err, p.Err())
}

// guarantees keeps idempotence on unless another setting rules it out.
func (o ProducerTuning) guarantees(p *config.Properties) ([]kgo.Opt, error) {
	const inFlightKey = "max.in.flight.requests.per.connection"
	levels := map[string]kgo.Acks{"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck()}
	acks := levels[cmp.Or(o.Acks, p.Choice("acks", "all", AckLevels()...))]
	retries := p.Int("retries", math.MaxInt32, 0, math.MaxInt32)
	inFlight := p.Int(inFlightKey, 1, 1, math.MaxInt32)
	opts := []kgo.Opt{kgo.RequiredAcks(acks), kgo.RecordRetries(int(retries))}

	possible := acks == kgo.AllISRAcks() && retries > 0 && inFlight <= idempotentWindow
	switch idempotent := p.Bool("enable.idempotence", possible); {
	case idempotent && !possible:
		return nil, p.Errorf("enable.idempotence", "needs acks=all, retries above 0 and %s of at most %d", inFlightKey, idempotentWindow)
	case !idempotent && o.TransactionalID != "":
		return nil, p.Errorf("enable.idempotence", "transactions need it, and so acks=all and retries above 0")
	case !idempotent:
		return append(opts, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(int(min(inFlight, 100)))), nil
	case p.Has(inFlightKey) && inFlight < idempotentWindow:
		o.Notify(p.Errorf(inFlightKey, "counts only with enable.idempotence=false; idempotence keeps the order with up to %d", idempotentWindow).Error())
	}
	if o.TransactionalID != "" {
		return append(opts, kgo.TransactionalID(o.TransactionalID), kgo.TransactionTimeout(wireMillis(p, "transaction.timeout.ms", time.Minute))), nil
	}
	// A failed record is reported and never sent again, so this adds no duplicates.
	return append(opts, kgo.AllowIdempotentProduceCancellation()), nil
}

// IsSticky reports whether [Partitioner] keeps records together that may go anywhere.
func IsSticky(p *config.Properties) bool {
	return SimpleName(p.Text("partitioner.class", "")) != "RoundRobinPartitioner"
}

// Partitioner chooses partitions as the Java client does.
func Partitioner(p *config.Properties) (kgo.Partitioner, error) {
	const stickyBytes = 64 << 10
	switch SimpleName(p.Text("partitioner.class", "")) {
	case "", "DefaultPartitioner":
		return kgo.UniformBytesPartitioner(stickyBytes, true, !p.Bool("partitioner.ignore.keys", false), nil), nil
	case "UniformStickyPartitioner":
		return kgo.UniformBytesPartitioner(stickyBytes, true, false, nil), nil
	case "RoundRobinPartitioner":
		return kgo.RoundRobinPartitioner(), nil
	}
	return nil, p.Errorf("partitioner.class", "Klamm cannot load Java classes (it has DefaultPartitioner, RoundRobinPartitioner and UniformStickyPartitioner)")
}
