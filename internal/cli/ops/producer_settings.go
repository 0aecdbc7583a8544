package ops

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// deliveryTimeout rides out a broker's restart, and then gives a record up.
	deliveryTimeout = 15 * time.Second
	// creationPatience is how long a topic may take to appear on first use.
	creationPatience = 2 * time.Second
	// maxWireTimeout is the longest time that fits in a request.
	maxWireTimeout = math.MaxInt32 * time.Millisecond
	// idempotentWindow is how many requests an idempotent producer has under way.
	idempotentWindow = 5
)

// ProducerKeys are the client properties that a [Producer] acts on.
func ProducerKeys() config.Vocabulary {
	return config.Vocabulary{
		Keys: []string{
			"acks", "buffer.memory", "compression.type", "delivery.timeout.ms", "enable.idempotence", "linger.ms",
			"max.block.ms", "max.in.flight.requests.per.connection", "max.request.size", "metadata.max.age.ms",
			"partitioner.class", "partitioner.ignore.keys", "retries",
		},
		Slips:   map[string]string{"request.required.acks": "acks", "message.send.max.retries": "retries"},
		Refused: map[string]string{"transactional.id": "this command writes no transactions"},
	}
}

// producerSettings is what a client's properties ask of a producer.
type producerSettings struct {
	opts                           []kgo.Opt
	topicPatience, deliveryTimeout time.Duration
	// batchBytes and bufferBytes are 0 unless they are set.
	requestBytes, batchBytes, bufferBytes int
}

func (o ProducerOptions) settings() (producerSettings, error) {
	p := o.Client
	s := producerSettings{
		topicPatience:   p.Millis("max.block.ms", creationPatience),
		deliveryTimeout: max(time.Second, p.Millis("delivery.timeout.ms", max(deliveryTimeout, p.Millis("max.block.ms", 0)))),
		requestBytes:    int(p.Int("max.request.size", math.MaxInt32, 0, math.MaxInt32)),
		bufferBytes:     int(min(p.Int("buffer.memory", 0, 1, math.MaxInt64), math.MaxInt32)),
	}
	if o.LargestRecord > 0 && p.Has("batch.size") {
		// To the client the size of a batch also bounds that of a record.
		s.batchBytes = max(int(p.Int("batch.size", 0, 0, math.MaxInt32)), o.LargestRecord+batchOverheadBytes)
	}
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	s.opts = append(sharedOptions(p, o.ClientID),
		kgo.ProducerBatchCompression(codecs[cmp.Or(o.Codec, p.Choice("compression.type", "none", Codecs()...))]),
		kgo.RecordDeliveryTimeout(s.deliveryTimeout))
	if p.Has("linger.ms") {
		s.opts = append(s.opts, kgo.ProducerLinger(min(p.Millis("linger.ms", 0), time.Minute)))
	}
	if p.Has("request.timeout.ms") {
		s.opts = append(s.opts, kgo.ProduceRequestTimeout(wireMillis(p, "request.timeout.ms", 0)))
	}
	guarantees, err := o.guarantees()
	if err != nil {
		return s, err
	}
	partitioner, err := o.partitioner()
	s.opts = append(append(s.opts, guarantees...), kgo.RecordPartitioner(partitioner))
	return s, cmp.Or(err, p.Err())
}

// Codecs lists the values of compression.type.
func Codecs() []string { return []string{"none", "gzip", "snappy", "lz4", "zstd"} }

// AckLevels lists the values of acks.
func AckLevels() []string { return []string{"all", "-1", "1", "0"} }

// guarantees keeps idempotence on unless another setting rules it out.
func (o ProducerOptions) guarantees() ([]kgo.Opt, error) {
	const inFlightKey = "max.in.flight.requests.per.connection"
	p := o.Client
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

func (o ProducerOptions) partitioner() (kgo.Partitioner, error) {
	const stickyBytes = 64 << 10
	if o.Partition != AnyPartition {
		return kgo.ManualPartitioner(), nil
	}
	switch SimpleName(o.Client.Text("partitioner.class", "")) {
	case "", "DefaultPartitioner":
		return kgo.UniformBytesPartitioner(stickyBytes, true, !o.Client.Bool("partitioner.ignore.keys", false), nil), nil
	case "UniformStickyPartitioner":
		return kgo.UniformBytesPartitioner(stickyBytes, true, false, nil), nil
	case "RoundRobinPartitioner":
		return kgo.RoundRobinPartitioner(), nil
	}
	return nil, o.Client.Errorf("partitioner.class", "Klamm cannot load Java classes (it has DefaultPartitioner, RoundRobinPartitioner and UniformStickyPartitioner)")
}

// SimpleName returns a Java class's name without its package or outer class.
func SimpleName(class string) string {
	return strings.TrimSpace(class[strings.LastIndexAny(class, ".$")+1:])
}

// sharedOptions applies the keys that producers and consumers both have.
func sharedOptions(p *config.Properties, clientID string) (opts []kgo.Opt) {
	if clientID != "" && !p.Has("client.id") {
		opts = append(opts, kgo.ClientID(clientID))
	}
	if p.Has("metadata.max.age.ms") {
		opts = append(opts, kgo.MetadataMaxAge(min(max(p.Millis("metadata.max.age.ms", 0), time.Second), time.Hour)))
	}
	return opts
}

// wireMillis reads a time within the bounds that the client can put in a request.
func wireMillis(p *config.Properties, key string, fallback time.Duration) time.Duration {
	return min(max(p.Millis(key, fallback), 100*time.Millisecond), maxWireTimeout)
}
