//go:build interop

package interop

import (
	"fmt"
	"testing"
)

func TestJavaGroupsRebalance(t *testing.T) {
	shared := createTopic(t, subject, unique("shared"), 4)
	sameList(t, "lines", outputLines(t, "", tools.Kafka, "java", "testdata/Groups.java", subject.Addr, shared.name), splitLines(`
		eager: two members share 4 partitions; the first gave up 4
		eager: alone again in generation 3
		cooperative: two members share 4 partitions; the first gave up 2
		cooperative: alone again in generation 4
		static: a restart keeps the partitions (true) and the generation (true)
		static: a twin fences the older member and takes its partitions (true)`))
}

func TestJavaAdminClient(t *testing.T) {
	got := outputLines(t, "", tools.Kafka, "java", "testdata/Administer.java", subject.Addr, unique("admin"), fmt.Sprint(baseTime))
	sameList(t, "lines", got, splitLines(`
		cluster: [1@127.0.0.1] controller 1
		create: 604800001
		create again: TopicExistsException
		create with two replicas: InvalidReplicationFactorException
		grow: done
		shrink: InvalidPartitionsException
		partitions: [0 on 1 isr 1, 1 on 1 isr 1, 2 on 1 isr 1]
		found by id: true
		alter: done
		alter badly: InvalidConfigurationException
		max.message.bytes: 5000 DYNAMIC_TOPIC_CONFIG INT
		retention.ms: 604800000 DEFAULT_CONFIG LONG
		latest: 4
		by time: 1
		largest timestamp: 1
		delete records: 2
		earliest: 2
		bytes: [280]
		group: Classic Stable [reader/127.0.0.1 has 3]
		listed: [consumer Stable]
		committed: [3 note]
		delete active group: GroupNotEmptyException
		delete offsets in use: GroupSubscribedToTopicException
		group after leaving: Classic Empty []
		move offsets: done
		committed: [2 moved]
		delete group: done
		committed: []
		deleted group: GroupIdNotFoundException
		delete: done
		describe deleted: UnknownTopicOrPartitionException`))
}
