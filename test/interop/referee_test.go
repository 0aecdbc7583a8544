//go:build interop

package interop

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// compare plays a script to both servers, once for each version of the API
// that both serve, and fails on any answer that differs and is not listed in
// differences. With -v it logs what Kafka answered.
func compare(t *testing.T, api kmsg.Key, script func(*probe)) {
	t.Helper()
	ours, theirs := versions(t, subject, api), versions(t, referee, api)
	if ours.MinVersion > theirs.MinVersion || ours.MaxVersion < theirs.MaxVersion {
		t.Errorf("%s: Kafka serves versions %d to %d, Klamm only %d to %d", api.Name(),
			theirs.MinVersion, theirs.MaxVersion, ours.MinVersion, ours.MaxVersion)
	}
	first, last := max(ours.MinVersion, theirs.MinVersion), min(ours.MaxVersion, theirs.MaxVersion)
	if api == kmsg.Produce {
		// Kafka advertises 0 to 2 for librdkafka's sake, but does not serve them.
		first = 3
	}

	var transcript, faults findings
	excuses, played := differencesOf(t), 0
	for version := first; version <= last && !t.Failed(); version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			want, got := play(t, referee, version, script), play(t, subject, version, script)
			sameList(t, "questions", got.questions, want.questions)
			played++
			for _, question := range want.questions {
				transcript.add(question+": "+want.answers[question].String(), version)
				if parts := mismatches(question, got.answers[question], want.answers[question], excuses); len(parts) > 0 {
					faults.add(question+": "+strings.Join(parts, "; "), version)
				}
			}
		})
	}
	if testing.Verbose() {
		t.Logf("Kafka's answers:\n%s", &transcript)
	}
	if len(faults.lines) > 0 {
		t.Errorf("answers that differ from Kafka's:\n%s", &faults)
	}
	for _, excuse := range excuses {
		if excuse.uses == 0 && played > int(last-first) && subject != referee {
			t.Errorf("this listed difference is gone: %s", excuse.reason)
		}
	}
}

func versions(t *testing.T, server *harness.Server, api kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	t.Helper()
	resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), dial(t, server))
	check(t, err)
	i := slices.IndexFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == api.Int16() })
	if i < 0 {
		t.Fatalf("%s does not serve %s", server.Name, api.Name())
	}
	return resp.ApiKeys[i]
}

func mismatches(question string, got, want answer, excuses []*excuse) []string {
	fields := maps.Clone(want)
	maps.Copy(fields, got)
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if got[field] == want[field] {
			continue
		}
		if slices.ContainsFunc(excuses, func(e *excuse) bool { return e.covers(question, field, got, want) }) {
			continue
		}
		parts = append(parts, fmt.Sprintf("%s is %q, Kafka's %q", field, got[field], want[field]))
	}
	return parts
}

// findings gathers lines, each with the versions in which it came up.
type findings struct {
	lines    []string
	versions map[string][]int16
}

func (f *findings) add(line string, version int16) {
	if f.versions == nil {
		f.versions = map[string][]int16{}
	}
	if f.versions[line] == nil {
		f.lines = append(f.lines, line)
	}
	f.versions[line] = append(f.versions[line], version)
}

func (f *findings) String() string {
	var text strings.Builder
	for _, line := range f.lines {
		versions := f.versions[line]
		if first, last := versions[0], versions[len(versions)-1]; int(last-first) == len(versions)-1 {
			fmt.Fprintf(&text, "v%d-%d %s\n", first, last, line)
		} else {
			fmt.Fprintf(&text, "v%d %s\n", versions, line)
		}
	}
	return text.String()
}

// A probe plays one script to one server in one version, and keeps the answers.
type probe struct {
	t       *testing.T
	server  *harness.Server
	conn    *harness.Conn
	version int16

	suffix string              // makes this play's topic names unique
	names  map[[16]byte]string // the names of the topic ids in use
	// aliased says that the ids in replies are the test's own, and so can be compared.
	aliased bool

	questions []string
	answers   map[string]answer
}

func play(t *testing.T, server *harness.Server, version int16, script func(*probe)) *probe {
	t.Helper()
	p := &probe{
		t: t, server: server, conn: dial(t, server), version: version,
		suffix: unique(""), names: map[[16]byte]string{}, answers: map[string]answer{},
	}
	script(p)
	return p
}

// ask sends req in the version under test and notes the answer. It returns
// nil if the server closed the connection.
func (p *probe) ask(question string, req kmsg.Request) kmsg.Response {
	p.t.Helper()
	return p.askIn(p.version, question, req)
}

func (p *probe) askIn(version int16, question string, req kmsg.Request) kmsg.Response {
	p.t.Helper()
	req.SetVersion(version)
	resp, err := p.conn.Request(p.t.Context(), req)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		p.note(question, answer{"connection": "closed"})
		p.conn = dial(p.t, p.server)
	case err != nil:
		p.t.Fatalf("%s: %s: %v", p.server.Name, question, err)
	default:
		p.note(question, p.describe(resp))
	}
	return resp
}

func (p *probe) note(question string, a answer) {
	p.t.Helper()
	if p.answers[question] != nil {
		p.t.Fatalf("two questions are called %q", question)
	}
	p.questions = append(p.questions, question)
	p.answers[question] = a
}

// setUp sends a request that prepares for a question.
func (p *probe) setUp(version int16, req kmsg.Request) kmsg.Response {
	p.t.Helper()
	req.SetVersion(version)
	resp, err := p.conn.Request(p.t.Context(), req)
	check(p.t, err)
	for field, value := range p.describe(resp) {
		if strings.HasSuffix(field, "ErrorCode") && value != "NONE" {
			p.t.Fatalf("%s: setting up with %T: %s", p.server.Name, req, value)
		}
	}
	return resp
}

func (p *probe) topic(name string, partitions int32, configs ...string) topic {
	p.t.Helper()
	created := createTopic(p.t, p.server, name+p.suffix, partitions, configs...)
	p.names[created.id] = name
	return created
}

// missingTopic has a name and an id that the server does not know.
func (p *probe) missingTopic() topic {
	missing := topic{"missing" + p.suffix, [16]byte{9: 0xab}}
	p.names[missing.id] = "missing"
	return missing
}

// offsetsTopic has the server create __consumer_offsets if need be.
func (p *probe) offsetsTopic() topic {
	p.t.Helper()
	const name = "__consumer_offsets"
	find := kmsg.NewPtrFindCoordinatorRequest()
	find.CoordinatorKey = "any"
	eventually(p.t, "a coordinator", func() bool {
		resp, err := find.RequestWith(p.t.Context(), p.conn)
		check(p.t, err)
		return kerr.ErrorForCode(resp.ErrorCode) == nil
	})
	offsets := topic{name, p.setUp(12, metadataRequest(name)).(*kmsg.MetadataResponse).Topics[0].TopicID}
	p.names[offsets.id] = name
	awaitPartition(p.t, p.conn, offsets, 0)
	return offsets
}

func (p *probe) write(to topic, partition int32, batches ...batch) {
	p.t.Helper()
	for _, b := range batches {
		p.setUp(9, produceRequest(to, partition, b.encode()))
	}
}

func (p *probe) producerID() int64 {
	p.t.Helper()
	var id int64
	// Kafka asks for a retry while it fetches a block of ids.
	eventually(p.t, "a producer id", func() bool {
		resp, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(p.t.Context(), p.conn)
		check(p.t, err)
		id = resp.ProducerID
		return resp.ErrorCode == 0
	})
	return id
}

// readBack notes all that a partition holds.
func (p *probe) readBack(question string, from topic, partition int32) {
	p.t.Helper()
	p.askIn(12, question, fetchRequest(at(from, partition, 0)))
}
