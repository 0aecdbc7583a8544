//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
)

// An era says what the clients of a Kafka release can write and see.
type era struct {
	codecs     int // the first so many
	timestamps bool
}

// line is what a client of the era prints for a record.
func (e era) line(r kgo.Record) string {
	if r.Headers = nil; !e.timestamps {
		r.Timestamp = time.UnixMilli(-1)
	}
	return recordLine(&r)
}

// samples is makeSamples for a producer of the era.
func (e era) samples(ends *[clientPartitions]int64) []sample {
	samples := slices.DeleteFunc(makeSamples(0, new([clientPartitions]int64), true), func(s sample) bool { return s.codec >= e.codecs })
	for _, s := range samples {
		if s.Headers, s.Offset = nil, ends[s.Partition]; !e.timestamps {
			s.Timestamp = time.UnixMilli(-1)
		}
		ends[s.Partition]++
	}
	return samples
}

func (e era) lines(samples []sample) (lines []string) {
	for _, s := range samples {
		lines = append(lines, e.line(*s.Record))
	}
	return byPartition(lines)
}

func needOldProtocols(t *testing.T) {
	t.Helper()
	if subject == referee {
		t.Skip("Kafka 4 has dropped the old clients")
	}
}

// scalaClients compiles the program for 0.8.2, and returns the arguments that run it.
func scalaClients(t *testing.T) []string {
	t.Helper()
	classes := t.TempDir()
	runProgram(t, "", tools.Kafka, "old", "0.8.2", "javac", "-d", classes, "testdata/Records08.java")
	t.Setenv("CLASSPATH", classes)
	return []string{"old", "0.8.2", "java", "Records08"}
}

func sampleInput(samples []sample) string {
	var input strings.Builder
	for _, s := range samples {
		fmt.Fprintln(&input, codecs[s.codec].name, recordLine(s.Record))
	}
	return input.String()
}

func TestOldJavaapiProducerIsReadByTheNewestConsumer(t *testing.T) {
	needOldProtocols(t)
	to, writer := createTopic(t, subject, unique("javaapi"), clientPartitions), era{codecs: 3}
	samples := writer.samples(new([clientPartitions]int64))
	runProgram(t, sampleInput(samples), tools.Kafka, append(scalaClients(t), "javaapi", subject.Addr, to.name)...)
	got := program(tools.Kafka, "java", "testdata/Records.java").consume(t, to.name, unique("readers"), len(samples))
	sameList(t, "records", byPartition(got), writer.lines(samples))
	writer.checkCodecsStored(t, to)
}

// These clients look up each replica among the brokers, and commit at the leaders.
func TestOldScalaClientsOnAClusterWithANodeDown(t *testing.T) {
	cluster := klammtest.Start(t, klammtest.WithNodes(3),
		klammtest.WithConfig("num.partitions", strconv.Itoa(clientPartitions)), klammtest.WithConfig("default.replication.factor", "3"))
	run, e := scalaClients(t), era{codecs: 3}
	var ends [clientPartitions]int64
	for round := range 2 {
		samples := e.samples(&ends)
		runProgram(t, sampleInput(samples), tools.Kafka, append(run, "javaapi", cluster.Addr(), "t")...)
		// With acks=1 the last records may be yet to commit.
		var got []string
		eventually(t, "the records", func() bool {
			got = append(got, outputLines(t, "", tools.Kafka, append(run, "consume", cluster.Addr(), "t", "readers")...)...)
			return len(got) >= len(samples)
		})
		if sameList(t, "records", byPartition(got), e.lines(samples)); round == 0 {
			cluster.StopNode(3)
		}
	}
}

func TestOldJavaClients(t *testing.T) {
	needOldProtocols(t)
	t.Run("0.8.2", func(t *testing.T) { era{codecs: 4}.exercise(t, program(tools.Kafka, scalaClients(t)...)) })
	for version, e := range map[string]era{
		"0.9.0": {codecs: 4}, "0.10.0": {codecs: 4, timestamps: true}, "0.10.2": {codecs: 4, timestamps: true}, "2.8": {codecs: 5, timestamps: true},
	} {
		t.Run(version, func(t *testing.T) {
			e.exercise(t, program(tools.Kafka, "old", version, "java", "testdata/OldRecords.java"))
		})
	}
}

// exercise has an old client write with its codecs, for itself and a new one to
// read. Then it resumes its group, and reads what a new client wrote with every codec.
func (e era) exercise(t *testing.T, client library) {
	t.Helper()
	to, group := createTopic(t, subject, unique("old"), clientPartitions), unique("readers")
	var ends [clientPartitions]int64
	samples := e.samples(&ends)
	var acks []string
	for _, s := range samples {
		acks = append(acks, fmt.Sprint(s.Partition, s.Offset))
	}
	sameList(t, "acknowledgements", client.produce(t, to.name, samples), acks)
	e.checkCodecsStored(t, to)
	byNew := franzConsume(t, len(samples), kgo.ConsumeTopics(to.name), kgo.ConsumerGroup(unique("readers")))
	sameList(t, "its records, to a new client", byPartition(byNew), e.lines(samples))
	sameList(t, "its own records", byPartition(client.consume(t, to.name, group, len(samples))), e.lines(samples))

	samples = makeSamples(1, &ends, false)
	franzProduce(t, to.name, samples)
	sameList(t, "a new client's records", byPartition(client.consume(t, to.name, group, len(samples))), e.lines(samples))
}

func (e era) checkCodecsStored(t *testing.T, of topic) {
	t.Helper()
	batches := storedBatches(t, of)
	for codec := range e.codecs {
		if !slices.ContainsFunc(batches, func(b kmsg.RecordBatch) bool { return int(b.Attributes&codecBits) == codec }) {
			t.Errorf("no batch is stored with the codec %s", codecs[codec].name)
		}
	}
}

// librdkafka speaks the protocol of the release that it is told the broker has.
func TestOldProtocolsOfKcat(t *testing.T) {
	needOldProtocols(t)
	for release, fetch := range map[string]string{"0.8.2.2": "FetchRequest (v0", "0.9.0.1": "FetchRequest (v1"} {
		t.Run(release, func(t *testing.T) {
			to := createTopic(t, subject, unique("kcat"), 1)
			old := []string{"-b", subject.Addr, "-t", to.name, "-X", "api.version.request=false", "-X", "broker.version.fallback=" + release}
			long := strings.Repeat("compressible ", 100) + "end"
			var want []string
			for _, c := range codecs {
				if c.name != "zstd" {
					runProgram(t, "old:"+long+"\nold:\n", tools.Kcat, append(old, "-P", "-K:", "-Z", "-z", c.name)...)
					want = append(want, "old:"+long, "old:NULL")
				}
				kcat(t, "new:"+long+"\n", "-P", "-t", to.name, "-K:", "-H", "dropped=yes", "-z", c.name)
				want = append(want, "new:"+long)
			}
			for i := range want {
				want[i] = strconv.Itoa(i) + " " + want[i]
			}
			// The limit is below a plain message, so the client has to raise it.
			got, debug := runProgram(t, "", tools.Kcat, append(old, "-C", "-e", "-Z", "-f", `%o %k:%s\n`, "-d", "protocol",
				"-X", "check.crcs=true", "-X", "fetch.message.max.bytes=1000")...)
			sameList(t, "records", splitLines(got), want)
			if !strings.Contains(debug, fetch) {
				t.Errorf("it sent no %s):\n%.2000s", fetch, debug)
			}
		})
	}
}
