package broker_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	groupResource  = kmsg.ConfigResourceTypeGroupConfig
	groupSession   = "consumer.session.timeout.ms"
	groupHeartbeat = "consumer.heartbeat.interval.ms"
)

func (n *adminNode) groupSetting(group, key string) string {
	n.Helper()
	c := n.configs(4, groupResource, group, key)[0]
	return *c.Value + " " + c.Source.String()
}

func (n *adminNode) configuredGroups() (names []string) {
	n.Helper()
	req := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(groupResource)}}
	for _, r := range n.send(1, req).(*kmsg.ListConfigResourcesResponse).ConfigResources {
		names = append(names, r.Name)
	}
	return names
}

func TestAGroupKeepsItsSettingsUntilTheyAreDropped(t *testing.T) {
	n := startAdminNode(t, "group.consumer.heartbeat.interval.ms=6000")
	n.want("defaults", "45000 DEFAULT_CONFIG 6000 STATIC_BROKER_CONFIG", n.groupSetting("g", groupSession), n.groupSetting("g", groupHeartbeat))
	n.want("setting", "0", n.set(1, groupResource, "g", groupSession, " 50000"))
	n.cluster.Restart()
	n.connect()
	n.want("after a restart", "50000 GROUP_CONFIG [g]", n.groupSetting("g", groupSession), n.configuredGroups())
	n.want("another group", "45000 DEFAULT_CONFIG", n.groupSetting("h", groupSession))

	req := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: groupResource, ResourceName: "g"}}}
	n.want("replacing them with none", "0", n.send(2, req).(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode)
	n.want("afterwards", "45000 DEFAULT_CONFIG []", n.groupSetting("g", groupSession), n.configuredGroups())
}

func TestAGroupsSettingsStayWithinTheBrokersBounds(t *testing.T) {
	n := startAdminNode(t, "group.consumer.min.session.timeout.ms=4000")
	for _, bad := range [][2]string{
		{groupSession, "3999"}, {groupSession, "60001"}, {groupSession, "1m"},
		{groupSession, "5000"}, // no longer than a heartbeat
		{"share.session.timeout.ms", "50000"}, {"session.timeout.ms", "50000"},
	} {
		n.wantCode(bad[0]+"="+bad[1], kerr.InvalidConfig, n.set(1, groupResource, "g", bad[0], bad[1]))
	}
	n.wantCode("no name", kerr.InvalidRequest, n.set(1, groupResource, "", groupSession, "50000"))
	n.want("stored", "[]", n.configuredGroups())
	n.want("just within", "0", n.set(1, groupResource, strings.Repeat("g", 1000), groupSession, "5001"))
}
