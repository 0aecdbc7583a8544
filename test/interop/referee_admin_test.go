//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The id that both servers are given.
const (
	adminNodeID   int32 = 1
	adminNodeName       = "1"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker
)

// An adminRun is a probe for the admin APIs. "~" in a name stands for a mark that
// no other play uses.
type adminRun struct {
	*probe
	barriers int
}

func compareAdmin(t *testing.T, api kmsg.Key, script func(*adminRun)) {
	t.Helper()
	compare(t, api, func(p *probe) { script(&adminRun{probe: p}) })
}

func (r *adminRun) name(s string) string { return strings.ReplaceAll(s, "~", r.suffix) }

func (r *adminRun) ask(question string, req kmsg.Request) {
	r.t.Helper()
	r.askIn(r.version, question, req)
}

// askIn notes the answer without the order of its settings and the wording of their help.
func (r *adminRun) askIn(version int16, question string, req kmsg.Request) {
	r.t.Helper()
	resp := r.probe.askIn(version, question, req)
	switch resp := resp.(type) {
	case nil:
		return
	case *kmsg.CreateTopicsResponse:
		for i, t := range resp.Topics {
			resp.Topics[i].Configs = slices.DeleteFunc(t.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return c.Name != "retention.ms" })
		}
	case *kmsg.DescribeConfigsResponse:
		for _, resource := range resp.Resources {
			slices.SortFunc(resource.Configs, func(a, b kmsg.DescribeConfigsResponseResourceConfig) int { return cmp.Compare(a.Name, b.Name) })
			for i, c := range resource.Configs {
				if c.Documentation != nil && *c.Documentation != "" {
					resource.Configs[i].Documentation = new("some")
				}
			}
		}
	}
	a := r.describe(resp)
	for field, value := range a {
		a[field] = strings.ReplaceAll(value, r.suffix, "")
	}
	r.answers[question] = a
}

// provide creates topics, and returns the id of one of them.
func (r *adminRun) provide(topics ...kmsg.CreateTopicsRequestTopic) [16]byte {
	r.t.Helper()
	req := r.create(topics...)
	req.Version = 7
	resp, err := req.RequestWith(r.t.Context(), r.conn)
	check(r.t, err)
	for _, t := range resp.Topics {
		check(r.t, kerr.ErrorForCode(t.ErrorCode))
	}
	return resp.Topics[0].TopicID
}

// catchUp waits until the broker has heard of every change so far. Kafka answers
// a write before its broker has.
func (r *adminRun) catchUp() {
	r.t.Helper()
	if r.barriers == 0 {
		r.provide(r.newTopic("~~barrier", 1, 1))
	}
	r.barriers++
	mark := strconv.Itoa(r.barriers)
	r.setUp(1, r.edit(topicResource, "~~barrier", "set retention.ms="+mark))
	req := r.configs(topicResource, "~~barrier", "retention.ms")
	req.Version = 4
	eventually(r.t, "the broker to catch up", func() bool {
		resp, err := req.RequestWith(r.t.Context(), r.conn)
		check(r.t, err)
		configs := resp.Resources[0].Configs
		return len(configs) == 1 && *configs[0].Value == mark
	})
}

func (r *adminRun) showTopics(names ...string) {
	r.t.Helper()
	r.catchUp()
	r.askIn(13, "what came of it", r.metadata(false, names...))
}

func (r *adminRun) showTopicConfigs(after string) {
	r.t.Helper()
	r.catchUp()
	r.askIn(4, "after "+after, r.configs(topicResource, "~t", "retention.ms", "cleanup.policy", "max.message.bytes"))
}

// adminSetting splits "key=value", where a bare key has a null value.
func adminSetting(s string) (string, *string) {
	if key, value, ok := strings.Cut(s, "="); ok {
		return key, &value
	}
	return s, nil
}

func (r *adminRun) newTopic(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: r.name(name), NumPartitions: partitions, ReplicationFactor: replicas}
	for _, s := range settings {
		key, value := adminSetting(s)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return t
}

func (r *adminRun) create(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: 30_000}
}

func (r *adminRun) metadata(autoCreate bool, names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{AllowAutoTopicCreation: autoCreate, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(r.name(name))})
	}
	return req
}

func (r *adminRun) configs(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: r.name(name), ConfigNames: keys}}}
}

// edit takes edits such as "append cleanup.policy=compact".
func (r *adminRun) edit(kind kmsg.ConfigResourceType, name string, edits ...string) *kmsg.IncrementalAlterConfigsRequest {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: r.name(name)}
	for _, edit := range edits {
		op, setting, _ := strings.Cut(edit, " ")
		key, value := adminSetting(setting)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
			Name: key, Value: value,
			Op: kmsg.IncrementalAlterConfigOp(slices.Index([]string{"set", "delete", "append", "subtract"}, op)),
		})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}

func (r *adminRun) replace(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: r.name(name)}
	for _, s := range settings {
		key, value := adminSetting(s)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func TestRefereeCreateTopics(t *testing.T) {
	compareAdmin(t, kmsg.CreateTopics, func(r *adminRun) {
		r.ask("plain", r.create(r.newTopic("~t", 2, 1, "retention.ms=5000")))
		r.ask("defaults", r.create(r.newTopic("~defaults", -1, -1)))
		r.ask("exists", r.create(r.newTopic("~t", 2, 1)))
		for _, name := range []string{"", ".", "..", "~a b", "~é", "~a/b", strings.Repeat("x", 250), "__cluster_metadata", "~a.b", "~a_b"} {
			r.ask(fmt.Sprintf("name %.20q", name), r.create(r.newTopic(name, 1, 1)))
		}
		r.ask("nothing", r.create())
		r.ask("a name twice", r.create(r.newTopic("~twice", 1, 1), r.newTopic("~once", 1, 1), r.newTopic("~twice", 2, 1)))
		r.ask("counts", r.create(r.newTopic("~p0", 0, 1), r.newTopic("~p-2", -2, 1), r.newTopic("~r0", 1, 0), r.newTopic("~r-2", 1, -2), r.newTopic("~r3", 1, 3), r.newTopic("~both", 0, 0)))
		r.ask("too many partitions", r.create(r.newTopic("~many1", 6000, 1), r.newTopic("~many2", 6000, 1), r.newTopic("~t", 1, 1)))
		r.ask("configs", r.create(
			r.newTopic("~unknown", 1, 1, "no.such.key=1"), r.newTopic("~null", 1, 1, "retention.ms"), r.newTopic("~bad", 1, 1, "retention.ms=soon"),
			r.newTopic("~again", 1, 1, "retention.ms=1", "retention.ms=2"), r.newTopic("~order", 0, 1, "retention.ms=soon"), r.newTopic("~t", 1, 1, "retention.ms=soon")))
		dry := r.create(r.newTopic("~dry", 3, 1), r.newTopic("~t", 1, 1))
		dry.ValidateOnly = true
		r.ask("validate only", dry)

		const me = adminNodeID
		type assignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment
		cases := map[string]assignment{
			"good":            {{Partition: 1, Replicas: []int32{me}}, {Partition: 0, Replicas: []int32{me}}},
			"gap":             {{Partition: 0, Replicas: []int32{me}}, {Partition: 2, Replicas: []int32{me}}},
			"negative":        {{Partition: -1, Replicas: []int32{me}}},
			"partition-twice": {{Partition: 0, Replicas: []int32{me}}, {Partition: 0, Replicas: []int32{me}}},
			"broker-twice":    {{Partition: 0, Replicas: []int32{me, me}}},
			"no-such-broker":  {{Partition: 0, Replicas: []int32{77}}},
			"empty":           {{Partition: 0}},
		}
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			t := r.newTopic("~"+name, -1, -1)
			t.ReplicaAssignment = cases[name]
			r.ask("assignment: "+name, r.create(t))
		}
		withCount, withFactor := r.newTopic("~count", 2, -1), r.newTopic("~factor", -1, 1)
		withCount.ReplicaAssignment, withFactor.ReplicaAssignment = cases["good"], cases["good"]
		r.ask("assignment and numbers", r.create(withCount, withFactor))
		r.showTopics("~t", "~defaults", "~dry", "~good", "~once", "~twice", "~many1")
	})
}

func TestRefereeMetadataOfOddNames(t *testing.T) {
	compareAdmin(t, kmsg.Metadata, func(r *adminRun) {
		r.topic("x.y", 1)
		r.ask("a name that collides", r.metadata(true, "x_y~"))
		r.ask("the metadata log", r.metadata(true, "__cluster_metadata"))
		req := r.metadata(true, "~a b")
		req.IncludeTopicAuthorizedOperations = true
		r.ask("operations beside an error", req)
	})
}

func TestRefereeDescribeCluster(t *testing.T) {
	compareAdmin(t, kmsg.DescribeCluster, func(r *adminRun) {
		r.ask("brokers", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true})
		r.ask("operations", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
		r.ask("controllers", &kmsg.DescribeClusterRequest{EndpointType: 2})
		r.ask("unknown endpoint type", &kmsg.DescribeClusterRequest{EndpointType: 9})
	})
}

func TestRefereeListPartitionReassignments(t *testing.T) {
	compareAdmin(t, kmsg.ListPartitionReassignments, func(r *adminRun) {
		req := kmsg.NewPtrListPartitionReassignmentsRequest()
		r.ask("all", req)
		req.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{
			{Topic: r.topic("t", 1).name, Partitions: []int32{0, 7}}, {Topic: r.name("~missing"), Partitions: []int32{0}},
		}
		r.ask("some", req)
	})
}

func TestRefereeDescribeTopicPartitions(t *testing.T) {
	compareAdmin(t, kmsg.DescribeTopicPartitions, func(r *adminRun) {
		r.provide(r.newTopic("~a", 2, 1), r.newTopic("~b", 3, 1), r.newTopic("~c", 1, 1))
		r.catchUp()
		page := func(limit int32, topic string, partition int32, names ...string) {
			req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
			for _, name := range names {
				req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: r.name(name)})
			}
			if topic != "" {
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: r.name(topic), Partition: partition}
			}
			r.ask(fmt.Sprintf("%d of %v from %s-%d", limit, names, topic, partition), req)
		}
		for _, limit := range []int32{-1, 0, 1, 2, 3, 6} {
			page(limit, "", 0, "~c", "~a", "~b", "~a")
		}
		page(9, "", 0, "~c", "~missing", "~a b")
		page(2, "", 0, "~a", "~missing")
		page(9, "~b", 2, "~a", "~b", "~c")
		page(9, "~b", 3, "~b", "~c")
		page(9, "~b", 7, "~b", "~c")
		page(9, "~b", -1, "~b", "~c")
		page(9, "~b", 0, "~a", "~c")
		page(1, "~b", 2)
		page(1, "~aa", 2)
	})
}

func TestRefereeCreatePartitions(t *testing.T) {
	compareAdmin(t, kmsg.CreatePartitions, func(r *adminRun) {
		r.provide(r.newTopic("~t", 1, 1))
		const me = adminNodeID
		grow := func(name string, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
			t := kmsg.CreatePartitionsRequestTopic{Topic: r.name(name), Count: count}
			for _, ids := range replicas {
				t.Assignment = append(t.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: ids})
			}
			return &kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{t}}
		}
		r.ask("more", grow("~t", 5))
		r.ask("as many", grow("~t", 5))
		r.ask("fewer", grow("~t", 2))
		r.ask("negative", grow("~t", -1))
		r.ask("unknown topic", grow("~missing", 2))
		r.ask("invalid name", grow("~a b", 2))
		r.ask("assigned", grow("~t", 6, []int32{me}))
		r.ask("too few assignments", grow("~t", 8, []int32{me}))
		r.ask("unknown broker", grow("~t", 7, []int32{77}))
		r.ask("a broker twice", grow("~t", 7, []int32{me, me}))
		r.ask("no replicas", grow("~t", 7, nil))
		req := grow("~t", 7)
		req.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
		r.ask("empty assignment", req)
		req = grow("~t", 7)
		req.Topics = append(req.Topics, req.Topics[0])
		r.ask("a topic twice", req)
		req = grow("~t", 9)
		req.ValidateOnly = true
		r.ask("validate only", req)
		req = grow("~t", 20_000)
		req.ValidateOnly = true
		r.ask("too many", req)
		r.showTopics("~t")
	})
}

func TestRefereeDeleteTopics(t *testing.T) {
	compareAdmin(t, kmsg.DeleteTopics, func(r *adminRun) {
		if r.version < 6 {
			r.provide(r.newTopic("~t", 1, 1), r.newTopic("~twice", 1, 1))
			r.ask("by name", &kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, TopicNames: []string{
				r.name("~t"), r.name("~missing"), r.name("~a b"), r.name("~twice"), r.name("~twice"),
			}})
			r.showTopics("~t", "~twice")
			return
		}
		type target = kmsg.DeleteTopicsRequestTopic
		fresh := func(name string) (byName, byID target) {
			id := r.provide(r.newTopic(name, 1, 1))
			return target{Topic: new(r.name(name))}, target{TopicID: id}
		}
		remove := func(step string, targets ...target) {
			r.ask(step, &kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, Topics: targets})
		}
		name, id := fresh("~a")
		remove("by name", name)
		remove("gone", name, id)
		name, id = fresh("~b")
		remove("an id twice", id, id)
		remove("a name twice", name, name)
		remove("a name and its id", name, id)
		remove("both in one", target{Topic: name.Topic, TopicID: id.TopicID})
		remove("neither", target{})
		remove("by id", id)
		remove("nothing")
		r.showTopics("~a", "~b")
	})
}

func TestRefereeDescribeConfigs(t *testing.T) {
	compareAdmin(t, kmsg.DescribeConfigs, func(r *adminRun) {
		r.provide(r.newTopic("~t", 1, 1, "retention.ms=5000"))
		r.catchUp()
		req := r.configs(topicResource, "~t", "retention.ms", "cleanup.policy", "no.such.key")
		r.ask("plain", req)
		req.IncludeSynonyms, req.IncludeDocumentation = true, true
		r.ask("with synonyms and help", req)
		req.Resources = append(req.Resources, req.Resources[0])
		r.ask("a topic twice", req)
		for _, name := range []string{"~missing", "~a b", ""} {
			r.ask("topic "+name, r.configs(topicResource, name))
		}
		for _, name := range []string{adminNodeName, "", "77", "-1", "first"} {
			r.ask("broker "+name, r.configs(brokerResource, name, "log.segment.bytes"))
		}
		r.ask("unknown type", r.configs(3, "x"))
	})
}

func TestRefereeIncrementalAlterConfigs(t *testing.T) {
	compareAdmin(t, kmsg.IncrementalAlterConfigs, func(r *adminRun) {
		r.provide(r.newTopic("~t", 1, 1, "retention.ms=5000"))
		for _, name := range []string{"~missing", "~a b", ""} {
			r.ask("topic "+name, r.edit(topicResource, name, "set retention.ms=1"))
			r.ask("a bad value for topic "+name, r.edit(topicResource, name, "set retention.ms=soon"))
		}
		r.ask("unknown type", r.edit(3, "x", "set a=1"))
		for i, edits := range [][]string{
			{"append cleanup.policy=compact"}, {"append cleanup.policy=compact,delete"}, {"subtract cleanup.policy=delete"},
			{"subtract cleanup.policy=delete"}, {"subtract cleanup.policy=compact"}, {"append cleanup.policy=compact"},
			{"delete cleanup.policy", "set max.message.bytes= 2000 "}, {"subtract cleanup.policy=compact"}, {"delete cleanup.policy=x"},
		} {
			question := fmt.Sprint(i, edits)
			r.ask(question, r.edit(topicResource, "~t", edits...))
			r.showTopicConfigs(question)
		}
		for _, edits := range [][]string{
			{}, {"append retention.ms=1"}, {"subtract retention.ms=1"}, {"append cleanup.policy=tidy"}, {"append no.such.key=1"},
			{"set no.such.key=1"}, {"delete no.such.key"}, {"set retention.ms"}, {"append cleanup.policy"},
			{"set retention.ms=1", "delete retention.ms"}, {"set retention.ms=7", "set max.message.bytes=big"},
		} {
			r.ask(fmt.Sprint(edits), r.edit(topicResource, "~t", edits...))
		}
		twice := r.edit(topicResource, "~t", "set retention.ms=8")
		twice.Resources = append(twice.Resources, twice.Resources[0])
		r.ask("a topic twice", twice)
		dry := r.edit(topicResource, "~t", "set retention.ms=9")
		dry.ValidateOnly = true
		r.ask("validate only", dry)
		r.showTopicConfigs("the refusals")
	})
}

func TestRefereeAlterConfigs(t *testing.T) {
	compareAdmin(t, kmsg.AlterConfigs, func(r *adminRun) {
		r.provide(r.newTopic("~t", 1, 1, "retention.ms=5000"))
		for _, name := range []string{"~missing", "~a b", ""} {
			r.ask("topic "+name, r.replace(topicResource, name, "retention.ms=1"))
		}
		for _, name := range []string{"77", "-1", "first"} {
			r.ask("broker "+name, r.replace(brokerResource, name, "log.segment.bytes=2000000"))
		}
		r.ask("unknown type", r.replace(3, "x", "a=1"))
		r.ask("another key", r.replace(topicResource, "~t", "cleanup.policy=compact"))
		// Kafka never answers this API for a resource that is named twice.
		for _, settings := range [][]string{{"retention.ms"}, {"retention.ms=1", "retention.ms=2"}, {"no.such.key=1"}, {"retention.ms=soon"}} {
			r.ask(fmt.Sprint(settings), r.replace(topicResource, "~t", settings...))
		}
		r.showTopicConfigs("another key")
		r.ask("no keys", r.replace(topicResource, "~t"))
		r.showTopicConfigs("no keys")
	})
}

func TestRefereeBrokerConfigs(t *testing.T) {
	compareAdmin(t, kmsg.IncrementalAlterConfigs, func(r *adminRun) {
		// Other tests share the servers, and none of them depends on this key.
		const key, topicKey = "log.index.interval.bytes", "index.interval.bytes"
		plain := r.topic("t", 1)
		for _, step := range []struct{ broker, edit string }{
			{"", "set " + key + "=4000"}, {adminNodeName, "set " + key + "=4001"}, {"", "delete " + key}, {adminNodeName, "delete " + key},
		} {
			question := fmt.Sprintf("%s on %q", step.edit, step.broker)
			r.ask(question, r.edit(brokerResource, step.broker, step.edit))
			r.catchUp()
			for i, req := range []*kmsg.DescribeConfigsRequest{
				r.configs(brokerResource, "", key), r.configs(brokerResource, adminNodeName, key), r.configs(topicResource, plain.name, topicKey),
			} {
				req.IncludeSynonyms = true
				r.askIn(4, fmt.Sprint("view ", i, " after ", question), req)
			}
		}
		for _, name := range []string{"77", "-1", "first"} {
			r.ask("broker "+name, r.edit(brokerResource, name, "set "+key+"=4002"))
		}
		for _, edit := range []string{"set " + key + "=many", "set log.dirs=/elsewhere", "delete log.dirs", "append " + key + "=1", "set " + key} {
			r.ask(edit, r.edit(brokerResource, adminNodeName, edit))
		}
	})
}

func TestRefereeListConfigResources(t *testing.T) {
	compareAdmin(t, kmsg.ListConfigResources, func(r *adminRun) {
		r.ask("brokers", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(brokerResource)}})
		r.ask("client metrics", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}})
		r.ask("unknown type", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{3}})
	})
}
