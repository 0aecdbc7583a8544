//go:build interop

package interop

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxPartitions = 5

// A pooledTopic keeps its last id after it is deleted.
type pooledTopic struct {
	topic
	partitions int32 // 0 while it does not exist
}

func topicsTheme(s *sequence) rules {
	s.poolTopics("a", "b", "c.d", "c_d")
	return rules{
		moves: []move{
			{8, s.createTopics}, {4, s.deleteTopics}, {4, s.createPartitions}, {12, s.metadata}, {3, s.describeTopicPartitions},
			{4, s.describeTopicConfigs}, {3, s.replaceTopicConfigs}, {5, s.editTopicConfigs},
			{4, s.describeLogDirs}, {2, s.moveReplicas}, {2, s.listConfigResources}, {2, s.electLeaders}, {2, s.reassign}, {1, s.listReassignments},
		},
		look: func() {
			s.viewTopics()
			req := &kmsg.DescribeConfigsRequest{}
			for _, t := range s.topics {
				req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
					ResourceType: topicResource, ResourceName: t.name, ConfigNames: topicSettings.keys(),
				})
			}
			view[kmsg.Response](s, req)
		},
	}
}

func (s *sequence) poolTopics(names ...string) {
	for i, name := range names {
		s.topics = append(s.topics, &pooledTopic{topic: topic{name + s.mark, [16]byte{0: 2, 15: byte(200 + i)}}})
	}
	s.undo = append(s.undo, func() {
		for _, side := range s.sides {
			peek[kmsg.Response](side, 5, &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, TopicNames: s.topicNames()})
		}
	})
}

func (s *sequence) topicNames() []string {
	var names []string
	for _, t := range s.topics {
		names = append(names, t.name)
	}
	return names
}

func (s *sequence) missingTopic() topic { return topic{"missing" + s.mark, [16]byte{0: 2, 15: 255}} }

// viewTopics brings the pool up to date.
func (s *sequence) viewTopics() {
	for _, found := range view[*kmsg.MetadataResponse](s, metadataRequest(s.topicNames()...)).Topics {
		t := s.topics[slices.Index(s.topicNames(), *found.Topic)]
		if t.partitions = int32(len(found.Partitions)); t.partitions > 0 {
			t.id = found.TopicID
		}
	}
}

// provideTopics creates those of the pool that do not exist.
func (s *sequence) provideTopics(settings func() []kmsg.CreateTopicsRequestTopicConfig) {
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000}
	for _, t := range s.topics {
		if t.partitions == 0 {
			wanted := kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: pick[int32](s, 1, 2, 3), ReplicationFactor: 1}
			if settings != nil {
				wanted.Configs = settings()
			}
			req.Topics = append(req.Topics, wanted)
		}
	}
	s.tell(req)
	s.catchUp()
	s.viewTopics()
}

// disturbTopics changes the topics under the other themes' feet.
func (s *sequence) disturbTopics() {
	t := pick(s, s.topics...)
	switch {
	case t.partitions == 0:
		s.provideTopics(nil)
		return
	case t.partitions < maxPartitions && s.oneIn(2):
		s.tell(&kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.name, Count: t.partitions + 1}}})
	default:
		s.tell(&kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, TopicNames: []string{t.name}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}})
	}
	s.catchUp()
	s.viewTopics()
	if t.partitions == 0 && !s.oneIn(3) {
		s.provideTopics(nil)
	}
}

// A place is some partitions of one topic.
type place struct {
	topic
	partitions []int32
}

func includes(places []place, topic string, partition int32) bool {
	return slices.ContainsFunc(places, func(p place) bool { return p.name == topic && slices.Contains(p.partitions, partition) })
}

func (t *pooledTopic) all() []int32 {
	var partitions []int32
	for p := range max(t.partitions, 1) {
		partitions = append(partitions, p)
	}
	return partitions
}

// places picks partitions of the pool, and at times adds one that does not exist.
func (s *sequence) places() []place {
	var places []place
	for _, t := range several(s, s.topics...) {
		places = append(places, place{t.topic, several(s, t.all()...)})
	}
	switch s.dice.IntN(24) {
	case 0:
		places = append(places, place{s.missingTopic(), []int32{0}})
	case 1:
		places[0].partitions = append(places[0].partitions, maxPartitions+2)
	case 2:
		places[0].partitions = append(places[0].partitions, -1)
	}
	return places
}

func (s *sequence) everywhere() []place {
	var places []place
	for _, t := range s.topics {
		places = append(places, place{t.topic, t.all()})
	}
	return places
}

func (s *sequence) illegalName() string {
	return pick(s, "", ".", "..", "a b"+s.mark, "é"+s.mark, strings.Repeat("x", 250))
}

func (s *sequence) createTopics() {
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, ValidateOnly: s.oneIn(8)}
	// Kafka lets two names that collide pass if they come in one request.
	for _, t := range several(s, s.topics[0], s.topics[1], pick(s, s.topics[2:]...)) {
		wanted := kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: pick[int32](s, -1, 1, 2, 3), ReplicationFactor: pick[int16](s, -1, 1)}
		for _, c := range topicSettings.pick(s) {
			wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: c.key, Value: c.value})
		}
		req.Topics = append(req.Topics, wanted)
	}
	first := &req.Topics[0]
	assign := func(replicas ...[]int32) {
		first.NumPartitions, first.ReplicationFactor = -1, -1
		for i, ids := range replicas {
			first.ReplicaAssignment = append(first.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: ids})
		}
	}
	s.spoil(flaws{
		"illegal name":       func() { first.Topic = s.illegalName() },
		"a topic twice":      func() { req.Topics = append(req.Topics, *first) },
		"no partitions":      func() { first.NumPartitions = pick[int32](s, 0, -2) },
		"impossible factor":  func() { first.ReplicationFactor = pick[int16](s, 0, -2, 2) },
		"assigned":           func() { assign([]int32{1}, []int32{1}) },
		"badly assigned":     func() { assign([]int32{1}, pick(s, []int32{77}, []int32{1, 1}, nil)) },
		"assigned and count": func() { assign([]int32{1}); first.NumPartitions = 1 },
	})
	s.tell(req)
	s.catchUp()
}

func (s *sequence) deleteTopics() {
	req := &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000}
	add := func(t topic) {
		req.TopicNames = append(req.TopicNames, t.name)
		req.Topics = append(req.Topics, pick(s, kmsg.DeleteTopicsRequestTopic{Topic: &t.name}, kmsg.DeleteTopicsRequestTopic{TopicID: t.id}))
	}
	t := pick(s, s.topics...).topic
	add(t)
	s.spoil(flaws{
		"unknown topic": func() { add(s.missingTopic()) },
		"illegal name":  func() { add(topic{s.illegalName(), s.missingTopic().id}) },
		"a topic twice": func() { add(t) },
		"name and id":   func() { req.Topics[0] = kmsg.DeleteTopicsRequestTopic{Topic: &t.name, TopicID: t.id} },
		"neither":       func() { req.Topics[0] = kmsg.DeleteTopicsRequestTopic{} },
	})
	s.tell(req)
	s.catchUp()
}

func (s *sequence) createPartitions() {
	t := pick(s, s.topics...)
	wanted := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: min(t.partitions+1, maxPartitions)}
	req := &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, ValidateOnly: s.oneIn(6)}
	s.spoil(flaws{
		"no more":       func() { wanted.Count = pick(s, t.partitions, 0, -1) },
		"illegal name":  func() { wanted.Topic = s.illegalName() },
		"a topic twice": func() { req.Topics = append(req.Topics, wanted) },
		"assigned": func() {
			for range 1 + s.dice.IntN(2) {
				wanted.Assignment = append(wanted.Assignment,
					kmsg.CreatePartitionsRequestTopicAssignment{Replicas: pick(s, []int32{1}, []int32{1}, []int32{77}, []int32{1, 1}, nil)})
			}
		},
	})
	req.Topics = append(req.Topics, wanted)
	s.tell(req)
	s.catchUp()
}

func (s *sequence) metadata() {
	version := s.version(kmsg.Metadata)
	req := metadataRequest()
	req.AllowAutoTopicCreation = version < 4 || s.oneIn(4)
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = s.oneIn(2), s.oneIn(2)
	byID := version >= 10 && s.oneIn(3)
	// Which of two names that collide is created on first use is a matter of chance.
	for _, t := range some(s, s.topics[:3]...) {
		if byID {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: t.id})
			continue
		}
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	s.spoil(flaws{
		"all topics":   func() { req.Topics = nil },
		"illegal name": func() { req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(s.illegalName())}) },
		"topics twice": func() { req.Topics = append(req.Topics, req.Topics...) },
	})
	var created []string
	for _, t := range s.topics[:3] {
		named := slices.ContainsFunc(req.Topics, func(w kmsg.MetadataRequestTopic) bool { return w.Topic != nil && *w.Topic == t.name })
		collides := t == s.topics[2] && s.topics[3].partitions > 0
		switch {
		case !named || t.partitions > 0 || !req.AllowAutoTopicCreation:
		case collides:
			// Kafka would try in the background, and might succeed after the other is deleted.
			s.flaws = nil
			return
		default:
			created = append(created, t.name)
		}
	}
	if len(created) == 0 {
		s.tellIn(version, req)
		return
	}
	// Only Klamm's reply has the new id, so two at once might get each other's alias.
	s.flaws = []string{"first use"}
	req.Topics = metadataRequest(created[0]).Topics
	s.tellIn(version, req)
	s.allowChange()
	s.await("a topic to be created on first use", func(side *side) bool {
		return peek[*kmsg.MetadataResponse](side, 9, metadataRequest(created[0])).Topics[0].ErrorCode == 0
	})
	s.catchUp()
}

func (s *sequence) describeTopicPartitions() {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: pick[int32](s, 1, 2, 3, 2000)}
	for _, t := range several(s, s.topics...) {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: t.name})
	}
	if s.oneIn(2) {
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: pick(s, s.topics...).name, Partition: pick[int32](s, 0, 0, 1, 2, 9, -1)}
	}
	s.spoil(flaws{
		"no limit":     func() { req.ResponsePartitionLimit = pick[int32](s, 0, -1) },
		"illegal name": func() { req.Topics[0].Topic = s.illegalName() },
	})
	s.tell(req)
}

func (s *sequence) describeLogDirs() {
	req := &kmsg.DescribeLogDirsRequest{}
	if !s.oneIn(4) {
		for _, p := range s.places() {
			req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: p.name, Partitions: p.partitions})
		}
	}
	s.tell(req)
}

// moveReplicas moves nothing, as each server has one data directory.
func (s *sequence) moveReplicas() {
	dir := kmsg.AlterReplicaLogDirsRequestDir{Dir: pick(s, ownDir, ownDir, "/no/such/dir", "")}
	for _, p := range s.places() {
		dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: p.name, Partitions: p.partitions})
	}
	s.tell(&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{dir}})
}

func (s *sequence) electLeaders() {
	req := &kmsg.ElectLeadersRequest{ElectionType: pick[int8](s, 0, 1), TimeoutMillis: 60_000}
	for _, p := range s.places() {
		req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: p.name, Partitions: p.partitions})
	}
	s.spoil(flaws{"no topics": func() { req.Topics = req.Topics[:0] }})
	s.tell(req)
}

func (s *sequence) reassign() {
	req := &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 60_000, AllowReplicationFactorChange: s.oneIn(2)}
	for _, p := range s.places() {
		wanted := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: p.name}
		for _, partition := range p.partitions {
			wanted.Partitions = append(wanted.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
				Partition: partition, Replicas: pick(s, []int32{1}, nil, []int32{}, []int32{77}, []int32{1, 1}, []int32{1, 77}, []int32{-1}),
			})
		}
		req.Topics = append(req.Topics, wanted)
	}
	s.tell(req)
	s.catchUp()
}

func (s *sequence) listReassignments() {
	req := &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 60_000}
	if s.oneIn(2) {
		for _, p := range s.places() {
			req.Topics = append(req.Topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: p.name, Partitions: p.partitions})
		}
	}
	s.tell(req)
}
