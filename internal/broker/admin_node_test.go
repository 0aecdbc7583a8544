package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/test/harness"
)

// adminNode is a running node and one raw connection to it.
type adminNode struct {
	*testing.T
	cluster *klammtest.Cluster
	conn    *harness.Conn
}

// startAdminNode takes settings of the form key=value.
func startAdminNode(t *testing.T, settings ...string) *adminNode {
	t.Helper()
	var opts []klammtest.Option
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		opts = append(opts, klammtest.WithConfig(key, value))
	}
	n := &adminNode{T: t, cluster: klammtest.Start(t, opts...)}
	n.connect()
	return n
}

func (n *adminNode) connect() {
	n.Helper()
	n.connectTo(n.cluster.Addr())
}

func (n *adminNode) connectTo(addr string) {
	n.Helper()
	conn, err := harness.Dial(n.Context(), addr)
	if err != nil {
		n.Fatal(err)
	}
	n.Cleanup(func() { _ = conn.Close() })
	n.conn = conn
}

func (n *adminNode) send(version int16, req kmsg.Request) kmsg.Response {
	n.Helper()
	req.SetVersion(version)
	resp, err := n.conn.Request(n.Context(), req)
	if err != nil {
		n.Fatalf("%T v%d: %v", req, version, err)
	}
	return resp
}

// want compares how the values print.
func (n *adminNode) want(what, want string, got ...any) {
	n.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		n.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func (n *adminNode) wantCode(what string, want *kerr.Error, got int16) {
	n.Helper()
	if !errors.Is(kerr.ErrorForCode(got), want) {
		n.Errorf("%s: got %v, want %s", what, kerr.ErrorForCode(got), want.Message)
	}
}

func (n *adminNode) create(version int16, name string, partitions int32) kmsg.CreateTopicsResponseTopic {
	n.Helper()
	req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: name, NumPartitions: partitions, ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("5000")}},
	}}}
	return n.send(version, req).(*kmsg.CreateTopicsResponse).Topics[0]
}

func (n *adminNode) grow(version int16, name string, count int32) int16 {
	n.Helper()
	req := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}}
	return n.send(version, req).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode
}

func (n *adminNode) delete(version int16, name string) int16 {
	n.Helper()
	req := &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}
	return n.send(version, req).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode
}

func (n *adminNode) metadata(version int16, autoCreate bool, names ...string) *kmsg.MetadataResponse {
	n.Helper()
	req := &kmsg.MetadataRequest{AllowAutoTopicCreation: autoCreate, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return n.send(version, req).(*kmsg.MetadataResponse)
}

func (n *adminNode) topic(name string) kmsg.MetadataResponseTopic {
	n.Helper()
	return n.metadata(13, false, name).Topics[0]
}

func (n *adminNode) set(version int16, kind kmsg.ConfigResourceType, name, key, value string) int16 {
	n.Helper()
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}}
	return n.send(version, req).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode
}

func (n *adminNode) configs(version int16, kind kmsg.ConfigResourceType, name string, keys ...string) []kmsg.DescribeConfigsResponseResourceConfig {
	n.Helper()
	req := &kmsg.DescribeConfigsRequest{
		IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}},
	}
	described := n.send(version, req).(*kmsg.DescribeConfigsResponse).Resources[0]
	if described.ErrorCode != 0 {
		n.Fatalf("describing %q: %s", name, *described.ErrorMessage)
	}
	return described.Configs
}

// setting returns the value in force for a topic, and its source.
func (n *adminNode) setting(topic, key string) string {
	n.Helper()
	c := n.configs(4, kmsg.ConfigResourceTypeTopic, topic, key)[0]
	return *c.Value + " " + c.Source.String()
}
