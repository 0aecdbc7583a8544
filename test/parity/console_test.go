//go:build interop

package parity

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const readPartition = "kafka-console-consumer --partition 0 --offset earliest --topic "

func TestConsoleProducersStoreTheSame(t *testing.T) {
	const input = "a:1,b:,c:-\tzürich\tv\tw\r\n-\t-\t-\nbare\n\t\t\nx,y:1,\tkey\n\nlast"
	onEachCluster(t, func(t *testing.T, c *cluster) {
		for _, flags := range []string{
			"--timeout 0",
			"--compression-codec lz4 --sync --reader-property parse.key=true --reader-property ignore.error=true",
			"--reader-property parse.key=true --reader-property parse.headers=true --reader-property null.marker=- --reader-property ignore.error=true",
		} {
			ours, theirs := c.topic(t, 1), c.topic(t, 1)
			equal(t, runOurs(t, c.at("kafka-console-producer "+flags+" --topic "+ours), input).output(t),
				runJava(t, c.at("kafka-console-producer "+flags+" --topic "+theirs), input).output(t))
			const all = " --max-messages 7 --property print.key=true --property print.headers=true --property key.separator=|"
			equal(t, c.ours(t, readPartition+ours+all), c.ours(t, readPartition+theirs+all))
		}
	})
}

func TestConsoleConsumersPrintTheSame(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.topic(t, 1)
		check(t, c.client.ProduceSync(t.Context(),
			&kgo.Record{Topic: topic, Key: []byte("k\\é"), Value: []byte("\xff\x00 \xe2\x82 \xed\xa0\x80 \xf0\x9f\x98"), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b"}}},
			&kgo.Record{Topic: topic},
			&kgo.Record{Topic: topic, Key: []byte{}, Value: []byte{}}).FirstErr())
		var all []string
		for _, field := range []string{"timestamp", "partition", "offset", "delivery", "epoch", "headers", "key"} {
			all = append(all, "--formatter-property print."+field+"=true")
		}
		const deserializers = "org.apache.kafka.common.serialization."
		for _, flags := range []string{
			"--isolation-level read_committed",
			strings.Join(all, " "),
			"--formatter-property print.value=false --formatter-property print.headers=true --formatter-property headers.separator=; --formatter-property line.separator=# --formatter-property null.literal=NIL",
			"--formatter-property print.key=true --key-deserializer " + deserializers + "BytesDeserializer --value-deserializer " + deserializers + "StringDeserializer",
			"--formatter org.apache.kafka.tools.consumer.NoOpMessageFormatter",
		} {
			// Kafka's consumer drops the epoch before its formatter sees it.
			c.same(t, readPartition+topic+" --max-messages 3 "+flags, masked(`Epoch:(0|NOT_PRESENT)`))
		}
		c.same(t, "kafka-console-consumer --from-beginning --max-messages 3 --include "+topic+".*")

		numbers := c.topic(t, 1)
		values := []float64{0, math.Copysign(0, -1), 1, -2.5, 0.001, 0.00099, 9999999, 1e7, 1.25e300, math.NaN(), math.Inf(-1)}
		for _, v := range values {
			check(t, c.client.ProduceSync(t.Context(), &kgo.Record{
				Topic: numbers, Key: binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(v))), Value: binary.BigEndian.AppendUint64(nil, math.Float64bits(v)),
			}).FirstErr())
		}
		for key, value := range map[string]string{"Float": "Double", "Integer": "Long"} {
			c.same(t, readPartition+numbers+" --formatter-property print.key=true --max-messages "+strconv.Itoa(len(values))+
				" --key-deserializer "+deserializers+key+"Deserializer --value-deserializer "+deserializers+value+"Deserializer")
		}
	})
}
