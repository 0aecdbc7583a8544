package restproxy

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/client"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/restproxy/bulk"
	"github.com/klamm-io/klamm/internal/service"
)

// longestPoll is the most that a poll may wait for records.
const longestPoll = time.Minute

func vocabulary() config.Vocabulary {
	const noLists = "Klamm has no lists of routes (use api.v2.enable, api.v3.enable and the cluster's ACLs)"
	producer := config.Vocabulary{
		Keys:    append(client.ProducerKeys(), "buffer.memory", "delivery.timeout.ms", "max.block.ms", "max.request.size"),
		Refused: map[string]string{"transactional.id": "the proxy writes no transactions"},
	}
	consumer := config.Vocabulary{
		Keys: append(client.ConsumerKeys(), "auto.commit.interval.ms", "auto.offset.reset", "buffer.memory", "enable.auto.commit",
			"instance.timeout.ms", "instances.max", "isolation.level", "request.max.bytes"),
		Refused: map[string]string{"group.instance.id": "all instances would have the same one"},
	}
	const otherCluster = "the proxy serves one cluster, which bootstrap.servers names"
	common := config.ClientKeys()
	common.Keys = slices.DeleteFunc(common.Keys, func(key string) bool { return key == "bootstrap.servers" })
	common.Ignored = slices.DeleteFunc(common.Ignored, func(key string) bool { return producer.Refused[key]+consumer.Refused[key] != "" })
	common.Refused["bootstrap.servers"] = otherCluster
	return config.Vocabulary{
		Keys: append(registryKeys(), "api.v2.enable", "api.v3.enable", "fetch.min.bytes", "id", "request.max.bytes"),
		Ignored: strings.Fields(`
			api.v3.produce. client.init.timeout.ms consumer.iterator. consumer.threads crn.authority confluent.resource.name.authority
			producer.threads rate.limit. simpleconsumer. streaming.connection. zookeeper.`),
		Refused: map[string]string{
			"api.endpoints.allowlist":             noLists,
			"api.endpoints.blocklist":             noLists,
			"confluent.rest.auth.":                "the proxy logs in to the cluster as itself, and not as its callers",
			"kafka.rest.resource.extension.class": "Klamm cannot load Java classes",
		},
	}.With(common.Under("admin.")).With(common.With(producer).Under("producer.")).With(common.With(consumer).Under("consumer."))
}

type settings struct {
	servesV2, servesV3 bool
	advertised         []string
	hostName           string
	// maxBodyBytes bounds a request, or one record of a stream.
	maxBodyBytes, produceMemory int64

	adminOptions []kgo.Opt
	producing    producerSettings
	consuming    consumerSettings
}

type producerSettings struct {
	options    []kgo.Opt
	batchBytes int
	bulk       *bulk.Options
	// topicPatience is how long a topic may take to appear on first use.
	deliveryTimeout, topicPatience time.Duration
}

type consumerSettings struct {
	// connecting are the options of every client, fetching those of a reader, and
	// joining those of a group's member.
	connecting, fetching, joining []kgo.Opt
	namePrefix                    string
	maxInstances                  int
	idleTimeout, commitInterval   time.Duration
	maxReplyBytes, memoryBytes    int64
	defaults                      instanceOptions
}

func readSettings(env service.Env) (s settings, err error) {
	all, producer := env.Properties, env.Properties.Under("producer.")
	s = settings{
		servesV2: all.Bool("api.v2.enable", true), servesV3: all.Bool("api.v3.enable", true),
		advertised: all.List("advertised.listeners"), hostName: all.Text("host.name", ""),
		maxBodyBytes:  all.Int("request.max.bytes", 16<<20, 1024, 1<<30),
		produceMemory: all.Int("producer.buffer.memory", 64<<20, 1, math.MaxInt64),
	}
	if s.adminOptions, err = env.ClientOptions("admin."); err != nil {
		return s, err
	}
	// A topic may be asked about just before it is made, and again just after.
	s.adminOptions = append(s.adminOptions, kgo.MetadataMinAge(10*time.Millisecond))
	if s.producing, err = readProducerSettings(env, producer); err != nil {
		return s, err
	}
	s.consuming, err = readConsumerSettings(env)
	return s, cmp.Or(err, all.Err())
}

func readProducerSettings(env service.Env, p *config.Properties) (producerSettings, error) {
	connecting, connectErr := env.ClientOptions("producer.")
	tuning, tuningErr := client.ProducerTuning{Notify: func(message string) { env.Logger.Warn(message) }}.Options(p)
	partitioner, partitionerErr := client.Partitioner(p)
	batchBytes := p.Int("max.request.size", 1<<20, 1024, 64<<20)
	var shortcut *bulk.Options
	if !p.Has("retries") {
		codec, _ := record.TopicCodec(p.Choice("compression.type", "none", client.Codecs()...))
		shortcut = &bulk.Options{
			Codec: codec, Partitioner: client.NamedFirst(partitioner), Sticky: client.IsSticky(p), BatchBytes: int(batchBytes), Size: storedBytes,
		}
	}
	return producerSettings{
		batchBytes: int(batchBytes), bulk: shortcut,
		options: slices.Concat(connecting, tuning, []kgo.Opt{
			kgo.RecordPartitioner(client.NamedFirst(partitioner)),
			kgo.ProducerBatchMaxBytes(int32(batchBytes)),
			// The bytes of the requests under way are bounded, and so these are.
			kgo.MaxBufferedRecords(math.MaxInt32),
		}),
		deliveryTimeout: min(max(p.Millis("delivery.timeout.ms", 15*time.Second), time.Second), time.Hour),
		topicPatience:   p.Millis("max.block.ms", 10*time.Second),
	}, cmp.Or(connectErr, tuningErr, partitionerErr, p.Err())
}

func readConsumerSettings(env service.Env) (consumerSettings, error) {
	p := env.Properties.Under("consumer.")
	connecting, connectErr := env.ClientOptions("consumer.")
	// Under "consumer." this key is the wait of a poll, and nothing of the Kafka client's.
	overhead := min(max(env.ClientProperties().Millis("request.timeout.ms", 10*time.Second), 100*time.Millisecond), 15*time.Minute)
	joining, joinErr := client.GroupOptions(p)
	return consumerSettings{
		connecting: append(connecting, kgo.RequestTimeoutOverhead(overhead)), fetching: client.FetchOptions(p), joining: joining,
		namePrefix:     strings.TrimSuffix("rest-consumer-"+env.Properties.Text("id", ""), "-") + "-",
		maxInstances:   int(p.Int("instances.max", 1000, 1, math.MaxInt32)),
		idleTimeout:    p.Millis("instance.timeout.ms", 5*time.Minute),
		commitInterval: p.Millis("auto.commit.interval.ms", 5*time.Second),
		maxReplyBytes:  p.Int("request.max.bytes", 8<<20, 1, math.MaxInt64),
		memoryBytes:    p.Int("buffer.memory", 256<<20, 1, math.MaxInt64),
		defaults: instanceOptions{
			format:        binaryFormat,
			reset:         resetPolicy(p.Choice("auto.offset.reset", "latest", "latest", "earliest", "none")),
			autoCommit:    p.Bool("enable.auto.commit", true),
			readCommitted: p.Choice("isolation.level", "read_uncommitted", "read_uncommitted", "read_committed") == "read_committed",
			wait:          min(p.Millis("request.timeout.ms", time.Second), longestPoll),
			minBytes:      env.Properties.Int("fetch.min.bytes", -1, -1, math.MaxInt32),
		},
	}, cmp.Or(connectErr, joinErr, p.Err())
}
