package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeConfigsInEveryVersion(t *testing.T) {
	n := startAdminNode(t)
	n.create(7, "t", 1)
	for v, want := range []string{
		0: "true false 0 UNKNOWN false",
		1: "false false 1 UNKNOWN false",
		2: "false false 1 UNKNOWN false",
		3: "false false 1 LONG true",
		4: "false false 1 LONG true",
	} {
		configs := n.configs(int16(v), kmsg.ConfigResourceTypeTopic, "t", "retention.ms", "no.such.key", "cleanup.policy")
		policy, retention := configs[0], configs[1]
		n.want("values", "2 delete 5000", len(configs), *policy.Value, *retention.Value)
		n.want(fmt.Sprint("v", v), want, policy.IsDefault, retention.IsDefault, len(retention.ConfigSynonyms), retention.ConfigType, retention.Documentation != nil)
	}
}

func TestTheNearestSettingWins(t *testing.T) {
	n := startAdminNode(t, "node.id=4", "log.segment.bytes=2000000")
	n.create(7, "t", 1)
	n.want("from the file", "2000000 STATIC_BROKER_CONFIG", n.setting("t", "segment.bytes"))
	n.want("for all brokers", "0 3000000 DYNAMIC_DEFAULT_BROKER_CONFIG",
		n.set(0, kmsg.ConfigResourceTypeBroker, "", "log.segment.bytes", "3000000"), n.setting("t", "segment.bytes"))
	n.want("for this broker", "0 4000000 DYNAMIC_BROKER_CONFIG",
		n.set(1, kmsg.ConfigResourceTypeBroker, "4", "log.segment.bytes", "4000000"), n.setting("t", "segment.bytes"))
	n.want("for the topic", "0 5000000 DYNAMIC_TOPIC_CONFIG",
		n.set(1, kmsg.ConfigResourceTypeTopic, "t", "segment.bytes", "5000000"), n.setting("t", "segment.bytes"))

	all := n.configs(4, kmsg.ConfigResourceTypeBroker, "")
	n.want("all brokers", "1 3000000 1", len(all), *all[0].Value, len(all[0].ConfigSynonyms))
	n.want("this broker", "4000000", *n.configs(4, kmsg.ConfigResourceTypeBroker, "4", "log.segment.bytes")[0].Value)
}

func TestAlterConfigsDropsWhatItDoesNotSet(t *testing.T) {
	n := startAdminNode(t)
	for v := range int16(3) {
		name := fmt.Sprint("t", v)
		n.create(7, name, 1)
		req := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "cleanup.policy", Value: new("compact")}},
		}}}
		n.want(name, "0 compact DYNAMIC_TOPIC_CONFIG 604800000 DEFAULT_CONFIG",
			n.send(v, req).(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode, n.setting(name, "cleanup.policy"), n.setting(name, "retention.ms"))
	}
}

func TestRepeatsDoNotMultiplyDescribeConfigs(t *testing.T) {
	n := startAdminNode(t)
	n.create(7, "t", 1)
	resource := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t"}
	req := &kmsg.DescribeConfigsRequest{Resources: slices.Repeat([]kmsg.DescribeConfigsRequestResource{resource}, 102)}
	described := n.send(4, req).(*kmsg.DescribeConfigsResponse).Resources
	n.want("the 100th repeat", "0", described[100].ErrorCode)
	n.wantCode("the 101st", kerr.InvalidRequest, described[101].ErrorCode)
}

func TestListConfigResources(t *testing.T) {
	n := startAdminNode(t, "node.id=4")
	n.create(7, "t", 1)
	list := func(version int16, types ...int8) string {
		resp := n.send(version, &kmsg.ListConfigResourcesRequest{ResourceTypes: types}).(*kmsg.ListConfigResourcesResponse)
		text := fmt.Sprint(resp.ErrorCode)
		for _, r := range resp.ConfigResources {
			text += fmt.Sprintf(" %d:%s", r.Type, r.Name)
		}
		return text
	}
	n.want("v0", "0", list(0))
	n.want("all", "0 2:t 4:4 8:4", list(1))
	n.want("topics twice, and groups", "0 2:t", list(1, 2, 2, 32))
	n.want("an unknown type", "35", list(1, 2, 3))
}
