//go:build interop

package interop

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// A side is one server within one sequence. The sequence knows the ids that
// servers hand out only by aliases, numbered as they first appear. Its sides
// put the real ones into requests and take them out of replies.
type side struct {
	*probe
	topicIDs  aliases[[16]byte]
	producers aliases[int64]
	members   aliases[string]
	sessions  aliases[int64]
}

// ownDir is the alias of a server's data directory.
const ownDir = "own"

type aliases[ID comparable] struct {
	real, alias map[ID]ID
	issued      int
	nth         func(int) ID
}

func newAliases[ID comparable](nth func(int) ID, special ...ID) aliases[ID] {
	a := aliases[ID]{real: map[ID]ID{}, alias: map[ID]ID{}, nth: nth}
	for _, id := range special {
		a.toServer(id)
	}
	return a
}

// toServer leaves an id that the sequence made up as it is.
func (a *aliases[ID]) toServer(alias ID) ID {
	if _, ok := a.real[alias]; !ok {
		a.real[alias], a.alias[alias] = alias, alias
	}
	return a.real[alias]
}

func (a *aliases[ID]) fromServer(id ID) ID {
	if _, ok := a.alias[id]; !ok {
		a.issued++
		a.alias[id], a.real[a.nth(a.issued)] = a.nth(a.issued), id
	}
	return a.alias[id]
}

func (a *aliases[ID]) translate(id ID, outward bool) ID {
	if outward {
		return a.toServer(id)
	}
	return a.fromServer(id)
}

func newSide(p *probe) *side {
	p.aliased = true
	return &side{
		probe:     p,
		topicIDs:  newAliases(func(n int) [16]byte { return [16]byte{0: 1, 14: byte(n >> 8), 15: byte(n)} }, [16]byte{}),
		producers: newAliases(func(n int) int64 { return int64(n) }, -1, 0),
		members:   newAliases(func(n int) string { return fmt.Sprintf("#%02d", n) }, ""),
		sessions:  newAliases(func(n int) int64 { return int64(n) }, 0, -1),
	}
}

// asSent is a copy of req with only the fields that its version has.
func asSent(req kmsg.Request) kmsg.Request {
	sent := kmsg.RequestForKey(req.Key())
	sent.SetVersion(req.GetVersion())
	if err := sent.ReadFrom(req.AppendTo(nil)); err != nil {
		panic(err)
	}
	return sent
}

func (s *side) outgoing(req kmsg.Request) kmsg.Request {
	sent := asSent(req)
	s.translate(reflect.ValueOf(sent), true)
	return sent
}

// A reply is nil if the server closed the connection instead.
type reply struct {
	resp kmsg.Response
	err  error
}

func (s *side) exchange(conn *harness.Conn, req kmsg.Request) reply {
	var (
		resp kmsg.Response
		err  error
	)
	// While it aborts a predecessor's transaction, Kafka has a new producer ask again. Klamm has it wait.
	holdsSoon(func() bool {
		resp, err = conn.Request(s.t.Context(), req)
		started, ok := resp.(*kmsg.InitProducerIDResponse)
		return !ok || started.ErrorCode != kerr.ConcurrentTransactions.Code
	})
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return reply{}
	}
	return reply{resp, err}
}

// incoming makes a reply fit to compare.
func (s *side) incoming(resp kmsg.Response) kmsg.Response {
	narrow(resp, s.suffix)
	v := reflect.ValueOf(resp)
	// Names put new ids in order, and then aliases put the rest in order.
	sortLists(v)
	s.translate(v, false)
	sortLists(v)
	return resp
}

// peek asks this server alone, and compares nothing.
func peek[R kmsg.Response](s *side, version int16, req kmsg.Request) R {
	s.t.Helper()
	req.SetVersion(version)
	resp, err := s.conn.Request(s.t.Context(), s.outgoing(req))
	check(s.t, err)
	return s.incoming(resp).(R)
}

// eachField visits every field of a message, the inner ones first.
func eachField(v reflect.Value, visit func(name string, field reflect.Value)) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "UnknownTags" {
				eachField(value, visit)
				visit(field.Name, value)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				eachField(v.Index(i), visit)
			}
		}
	default:
	}
}

func (s *side) translate(message reflect.Value, outward bool) {
	eachField(message, func(name string, field reflect.Value) {
		if field = reflect.Indirect(field); !field.IsValid() {
			return
		}
		switch name {
		case "TopicID":
			field.Set(reflect.ValueOf(s.topicIDs.translate(field.Interface().([16]byte), outward)))
		case "ProducerID":
			field.SetInt(s.producers.translate(field.Int(), outward))
		case "ProducerIDFilters":
			for i := range field.Len() {
				field.Index(i).SetInt(s.producers.translate(field.Index(i).Int(), outward))
			}
		case "Dir":
			if outward && field.String() == ownDir {
				field.SetString(s.server.DataDir)
			}
		case "SessionID":
			field.SetInt(s.sessions.translate(field.Int(), outward))
		case "MemberID", "LeaderID":
			if field.Kind() == reflect.String {
				field.SetString(s.members.translate(field.String(), outward))
			}
		case "Records", "RecordBatches":
			for _, b := range wholeBatches(field.Bytes()) {
				// By XOR, a wrong checksum stays wrong.
				damage := binary.BigEndian.Uint32(b[17:]) ^ batchCRC(b)
				binary.BigEndian.PutUint64(b[batchProducerAt:], uint64(s.producers.translate(batchProducer(b), outward)))
				binary.BigEndian.PutUint32(b[17:], batchCRC(b)^damage)
			}
		}
	})
}

// sortKeys are the fields that tell the entries of a list apart.
var sortKeys = []string{
	"Group", "TransactionalID", "Key", "Feature", "ResourceType", "ResourceName", "Name", "Type",
	"Topic", "TopicID", "Partition", "FirstOffset", "ProducerID", "MemberID", "InstanceID",
}

// sortLists orders the lists whose order means nothing.
func sortLists(message reflect.Value) {
	eachField(message, func(name string, field reflect.Value) {
		switch {
		case name == "Partitions" && field.Type() == reflect.TypeFor[[]int32]():
			slices.Sort(field.Interface().([]int32))
		case field.Type() == reflect.TypeFor[[]string]():
			slices.Sort(field.Interface().([]string))
		case name == "MemberAssignment":
			var assignment kmsg.ConsumerMemberAssignment
			if assignment.ReadFrom(field.Bytes()) == nil {
				sortLists(reflect.ValueOf(&assignment))
				field.SetBytes(assignment.AppendTo(nil))
			}
		case name != "ConfigSynonyms" && field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct && field.Len() > 1:
			sortEntries(field)
		}
	})
}

func sortEntries(list reflect.Value) {
	type entry struct {
		key   string
		value reflect.Value
	}
	entries := make([]entry, list.Len())
	for i := range entries {
		var key strings.Builder
		for _, name := range sortKeys {
			if field := reflect.Indirect(list.Index(i).FieldByName(name)); field.IsValid() {
				fmt.Fprintf(&key, "%v\x00", field)
			}
		}
		entries[i] = entry{key.String(), reflect.ValueOf(list.Index(i).Interface())}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	for i, e := range entries {
		list.Index(i).Set(e.value)
	}
}

// narrow takes out of a reply what other sequences left behind, and what says
// more about how a server is built than about how it behaves.
func narrow(resp kmsg.Response, suffix string) {
	foreign := func(name string) bool { return !strings.HasSuffix(name, suffix) }
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		r.Topics = slices.DeleteFunc(r.Topics, func(t kmsg.MetadataResponseTopic) bool {
			return t.ErrorCode == 0 && t.Topic != nil && foreign(*t.Topic)
		})
	case *kmsg.FetchResponse:
		r.Topics = mergeTopics(r.Topics)
		for _, t := range r.Topics {
			for i := range t.Partitions {
				dropUnreadAborts(&t.Partitions[i])
			}
		}
	case *kmsg.ListGroupsResponse:
		r.Groups = slices.DeleteFunc(r.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return foreign(g.Group) })
	case *kmsg.ListTransactionsResponse:
		r.TransactionStates = slices.DeleteFunc(r.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return foreign(t.TransactionalID)
		})
	case *kmsg.ListConfigResourcesResponse:
		r.ConfigResources = slices.DeleteFunc(r.ConfigResources, func(c kmsg.ListConfigResourcesResponseConfigResource) bool {
			return c.Name != adminNodeName && foreign(c.Name)
		})
	case *kmsg.DescribeLogDirsResponse:
		for i, dir := range r.Dirs {
			r.Dirs[i].Topics = slices.DeleteFunc(dir.Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool { return foreign(t.Topic) })
		}
	case *kmsg.CreateTopicsResponse:
		for i, t := range r.Topics {
			r.Topics[i].Configs = slices.DeleteFunc(t.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool {
				return !slices.Contains(topicSettings.keys(), c.Name)
			})
		}
	case *kmsg.DescribeConfigsResponse:
		for _, resource := range r.Resources {
			for i, c := range resource.Configs {
				if c.Documentation != nil && *c.Documentation != "" {
					resource.Configs[i].Documentation = new("some")
				}
			}
		}
	case *kmsg.ApiVersionsResponse:
		// The duel begins by comparing the ranges of versions.
		r.ApiKeys = nil
		r.SupportedFeatures = slices.DeleteFunc(r.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool {
			return !slices.Contains(sharedFeatures, f.Name)
		})
		r.FinalizedFeatures = slices.DeleteFunc(r.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return !slices.Contains(sharedFeatures, f.Name)
		})
	case *kmsg.DescribeQuorumResponse:
		// Positions in the metadata log, clocks, disk ids and the controller's port.
		r.Nodes = nil
		eachField(reflect.ValueOf(r), func(name string, field reflect.Value) {
			switch name {
			case "LeaderEpoch", "HighWatermark", "LogEndOffset", "LastFetchTimestamp", "LastCaughtUpTimestamp":
				field.SetInt(min(field.Int(), 1))
			case "ReplicaDirectoryID":
				field.SetZero()
			}
		})
	}
}

// mergeTopics names each topic once. To keep a session's order, Kafka may name it again.
func mergeTopics(topics []kmsg.FetchResponseTopic) []kmsg.FetchResponseTopic {
	var merged []kmsg.FetchResponseTopic
	for _, t := range topics {
		if i := slices.IndexFunc(merged, func(m kmsg.FetchResponseTopic) bool { return m.Topic == t.Topic && m.TopicID == t.TopicID }); i >= 0 {
			merged[i].Partitions = append(merged[i].Partitions, t.Partitions...)
		} else {
			merged = append(merged, t)
		}
	}
	return merged
}

// dropUnreadAborts leaves out aborted transactions that begin after the records
// returned. Kafka lists some, and they mean nothing to a consumer.
func dropUnreadAborts(p *kmsg.FetchResponseTopicPartition) {
	last := int64(-1)
	for _, encoded := range wholeBatches(p.RecordBatches) {
		var b kmsg.RecordBatch
		if b.ReadFrom(encoded) == nil {
			last = b.FirstOffset + int64(b.LastOffsetDelta)
		}
	}
	p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.FirstOffset > last
	})
}
