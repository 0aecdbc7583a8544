//go:build interop

package interop

import (
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func metadataRequest(names ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// keep narrows an answer to the fields with one of the prefixes.
func (p *probe) keep(question string, prefixes ...string) {
	maps.DeleteFunc(p.answers[question], func(field, _ string) bool {
		for _, prefix := range append(prefixes, "connection") {
			if strings.HasPrefix(field, prefix) {
				return false
			}
		}
		return true
	})
}

func TestRefereeAPIVersions(t *testing.T) {
	compare(t, kmsg.ApiVersions, func(p *probe) {
		ask := func(version int16, question string, change func(*kmsg.ApiVersionsRequest)) {
			req := kmsg.NewPtrApiVersionsRequest()
			req.ClientSoftwareName, req.ClientSoftwareVersion = "interop", "1.0"
			change(req)
			p.askIn(version, question, req)
			// Each API's own test compares its range.
			p.keep(question, "ErrorCode", "ThrottleMillis", "ApiVersions/")
		}
		type request = kmsg.ApiVersionsRequest
		clusterID := p.setUp(4, metadataRequest()).(*kmsg.MetadataResponse).ClusterID
		ask(99, "a version from the future", func(*request) {})
		ask(p.version, "plain", func(*request) {})
		ask(p.version, "no software name", func(r *request) { r.ClientSoftwareName = "" })
		ask(p.version, "a space in the software version", func(r *request) { r.ClientSoftwareVersion = "1 0" })
		ask(p.version, "the right node", func(r *request) { r.ClusterID, r.NodeID = clusterID, 1 })
		ask(p.version, "another node", func(r *request) { r.ClusterID, r.NodeID = clusterID, 2 })
		ask(p.version, "another cluster", func(r *request) { r.ClusterID, r.NodeID = new("other"), 1 })
		ask(p.version, "a cluster without a node", func(r *request) { r.ClusterID = clusterID })
		ask(p.version, "a node without a cluster", func(r *request) { r.NodeID = 1 })
		p.askIn(99, "a Metadata version from the future", metadataRequest())
	})
}

func TestRefereeMetadata(t *testing.T) {
	compare(t, kmsg.Metadata, func(p *probe) {
		plain := p.topic("t", 2)
		p.ask("one topic", metadataRequest(plain.name))
		p.ask("one topic twice", metadataRequest(plain.name, plain.name))
		p.ask("unknown topic", metadataRequest(p.missingTopic().name))
		p.ask("illegal name", metadataRequest("a b"))
		p.ask("internal topic", metadataRequest(p.offsetsTopic().name))
		// Its leader epochs tell how often other tests have restarted the server.
		p.keep("internal topic", "__consumer_offsets/IsInternal", "__consumer_offsets/49/Replicas", "__consumer_offsets/50/")

		p.ask("empty list", metadataRequest())
		p.keep("empty list", "t/", "Brokers", "ControllerID", "ClusterID")
		if p.version >= 1 {
			p.ask("null list", kmsg.NewPtrMetadataRequest())
			p.keep("null list", "t/")
		}

		for _, name := range []struct{ question, topic string }{
			{"create on first use", "new" + p.suffix},
			{"create an illegal name", "a b"},
			{"create an empty name", ""},
			{"create a long name", strings.Repeat("x", 250)},
		} {
			req := metadataRequest(name.topic)
			req.AllowAutoTopicCreation = true
			p.ask(name.question, req)
		}

		req := metadataRequest(plain.name)
		req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
		p.ask("authorized operations", req)

		if p.version >= 10 {
			byID := func(question string, topics ...kmsg.MetadataRequestTopic) {
				req := metadataRequest()
				req.Topics = topics
				p.ask(question, req)
			}
			byID("by id", kmsg.MetadataRequestTopic{TopicID: plain.id})
			byID("by unknown id", kmsg.MetadataRequestTopic{TopicID: p.missingTopic().id})
			byID("by id and by name", kmsg.MetadataRequestTopic{TopicID: plain.id}, kmsg.MetadataRequestTopic{Topic: new("a b")})
		}
	})
}

func TestRefereeDescribeLogDirs(t *testing.T) {
	compare(t, kmsg.DescribeLogDirs, func(p *probe) {
		plain := p.topic("t", 2)
		p.write(plain, 0, newBatch(0, 1), newBatch(2))
		ask := func(question string, topics []kmsg.DescribeLogDirsRequestTopic) {
			req := kmsg.NewPtrDescribeLogDirsRequest()
			req.Topics = topics
			p.ask(question, req)
		}
		type topics = []kmsg.DescribeLogDirsRequestTopic
		ask("one partition", topics{{Topic: plain.name, Partitions: []int32{0}}})
		ask("an empty and an unknown partition", topics{{Topic: plain.name, Partitions: []int32{1, 2}}})
		ask("no partitions", topics{{Topic: plain.name}})
		ask("unknown topic", topics{{Topic: p.missingTopic().name, Partitions: []int32{0}}})
		ask("empty list", topics{})
		ask("null list", nil)
		p.keep("null list", "Dirs0/t/", "Dirs1/")
	})
}
