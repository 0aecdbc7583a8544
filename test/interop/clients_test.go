//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const clientPartitions = 3

// A sample is a record, the place where it must end up, and the codec to send it with.
type sample struct {
	*kgo.Record
	codec int
}

// recordLine is the form in which the programs in testdata read and print records:
//
//	PARTITION OFFSET TIMESTAMP KEY VALUE [HEADER VALUE]...
//
// Bytes are "null", or "x" and hexadecimal digits. On input, the codec's name comes first.
func recordLine(r *kgo.Record) string {
	encode := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("x%x", b)
	}
	fields := []string{fmt.Sprint(r.Partition, r.Offset, r.Timestamp.UnixMilli()), encode(r.Key), encode(r.Value)}
	for _, header := range r.Headers {
		fields = append(fields, header.Key, encode(header.Value))
	}
	return strings.Join(fields, " ")
}

// A library is one client, as the common test drives it.
type library struct {
	// produce returns "PARTITION OFFSET" for each sample, as acknowledged.
	produce func(t *testing.T, topic string, samples []sample) []string
	// consume reads count records in a group, commits, and returns their lines.
	consume func(t *testing.T, topic, group string, count int) []string

	noNullHeaders bool // the client itself refuses them
}

// program drives one of the programs in testdata.
func program(path string, args ...string) library {
	return library{
		produce: func(t *testing.T, topic string, samples []sample) []string {
			t.Helper()
			var input strings.Builder
			for _, s := range samples {
				fmt.Fprintln(&input, codecs[s.codec].name, recordLine(s.Record))
			}
			return outputLines(t, input.String(), path, slices.Concat(args, []string{"produce", subject.Addr, topic})...)
		},
		consume: func(t *testing.T, topic, group string, count int) []string {
			t.Helper()
			return outputLines(t, "", path, slices.Concat(args, []string{"consume", subject.Addr, topic, group, strconv.Itoa(count)})...)
		},
	}
}

func TestJavaClient(t *testing.T) {
	exercise(t, program(tools.Kafka, "java", "testdata/Records.java"))
}

func TestConfluentKafka(t *testing.T) {
	exercise(t, program(tools.Python, "testdata/records.py", "confluent-kafka"))
}

func TestKafkaPython(t *testing.T) {
	client := program(tools.Python, "testdata/records.py", "kafka-python")
	client.noNullHeaders = true
	exercise(t, client)
}

// exercise has a client write with every codec and read it all in a group,
// twice, with a kill -9 after each: the second consumer must resume exactly
// where the first committed.
func exercise(t *testing.T, client library) {
	t.Helper()
	to, group := createTopic(t, subject, unique("records"), clientPartitions), unique("readers")
	var ends [clientPartitions]int64
	total := 0
	for round := range 2 {
		samples := makeSamples(round, &ends, client.noNullHeaders)
		var acks, lines []string
		for _, s := range samples {
			acks = append(acks, fmt.Sprint(s.Partition, s.Offset))
			lines = append(lines, recordLine(s.Record))
		}
		sameList(t, "acknowledgements", client.produce(t, to.name, samples), acks)
		sameList(t, "records", byPartition(client.consume(t, to.name, group, len(samples))), byPartition(lines))
		total += len(samples)
		restartKlamm(t, kill)
		if committed := committedTotal(t, group); committed != total {
			t.Fatalf("the group committed %d records of %d", committed, total)
		}
	}
	for _, b := range checkEveryCodecStored(t, to) {
		if b.ProducerID < 0 {
			t.Fatalf("the batch at offset %d is not from an idempotent producer", b.FirstOffset)
		}
	}
}

// makeSamples gives each partition every kind of record under every codec, and advances ends.
func makeSamples(round int, ends *[clientPartitions]int64, noNullHeaders bool) []sample {
	random := rand.NewChaCha8([32]byte{byte(round)})
	var samples []sample
	for codec := range codecs {
		for partition := range int32(clientPartitions) {
			noise := make([]byte, 40_000)
			_, _ = random.Read(noise)
			headers := []kgo.RecordHeader{{Key: "twice", Value: []byte("1")}, {Key: "twice", Value: []byte{}}, {Key: "null"}}
			if noNullHeaders {
				headers = headers[:2]
			}
			for i, r := range []*kgo.Record{
				{Key: []byte("plain"), Value: []byte("{'id': 1}")},
				{Value: []byte("no key")},
				{Key: []byte("no value")},
				{Key: []byte{}, Value: []byte{}},
				{Key: []byte("grüße ☃"), Value: []byte("\x00\xff\r\n"), Headers: headers},
				{Key: []byte("noise"), Value: noise},
				// Clients send plain what compression would not shrink.
				{Key: []byte("large"), Value: bytes.Repeat([]byte("0123456789"), 10_000)},
			} {
				r.Partition, r.Offset = partition, ends[partition]
				r.Timestamp = atTime(r.Offset*10 - int64(i%3)*25)
				ends[partition]++
				samples = append(samples, sample{r, codec})
			}
		}
	}
	return samples
}

// byPartition sorts lines by their first field and keeps their order otherwise.
func byPartition(lines []string) []string {
	return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int { return cmp.Compare(a[0], b[0]) })
}

// checkEveryCodecStored returns the batches of partition 0. A client falls back
// to no compression, silently, when a broker's API versions do not suit it.
func checkEveryCodecStored(t *testing.T, of topic) []kmsg.RecordBatch {
	t.Helper()
	batches := storedBatches(t, of)
	for codec := range codecs {
		if !slices.ContainsFunc(batches, func(b kmsg.RecordBatch) bool { return int(b.Attributes&codecBits) == codec }) {
			t.Errorf("no batch is stored with the codec %s", codecs[codec].name)
		}
	}
	return batches
}

// storedBatches returns the batches of partition 0.
func storedBatches(t *testing.T, of topic) []kmsg.RecordBatch {
	t.Helper()
	conn := dial(t, subject)
	defer conn.Close()
	var batches []kmsg.RecordBatch
	for offset := int64(0); ; {
		req := fetchRequest(at(of, 0, offset))
		req.Version = 12
		resp, err := req.RequestWith(t.Context(), conn)
		check(t, err)
		fetched := wholeBatches(resp.Topics[0].Partitions[0].RecordBatches)
		if len(fetched) == 0 {
			return batches
		}
		for _, encoded := range fetched {
			var b kmsg.RecordBatch
			check(t, b.ReadFrom(encoded))
			batches, offset = append(batches, b), b.FirstOffset+int64(b.LastOffsetDelta)+1
		}
	}
}
