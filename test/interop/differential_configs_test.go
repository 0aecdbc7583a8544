//go:build interop

package interop

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const groupResource = kmsg.ConfigResourceTypeGroupConfig

// settingPool has values for each key: first two good ones, then doubtful ones.
type settingPool map[string][]string

var (
	topicSettings = settingPool{
		"cleanup.policy":                 {"compact", "delete", "compact,delete", " delete , compact", "", "tidy", "delete,delete"},
		"compression.type":               {"gzip", "uncompressed", "producer", "none", "GZIP"},
		"max.message.bytes":              {"2000", "0", "-1", " 3000 ", "2147483648", "1e3"},
		"message.timestamp.type":         {"LogAppendTime", "CreateTime", "createtime", ""},
		"min.cleanable.dirty.ratio":      {"0.25", "0.75", "1", "1.5", "half", ".5"},
		"retention.ms":                   {"-1", "864000000", "-2", "soon", "+900000000", ""},
		"segment.bytes":                  {"1048576", "5000000", "1048575", "0x100000"},
		"unclean.leader.election.enable": {"true", "false", "TRUE", "yes"},
	}
	brokerSettings = settingPool{
		"log.index.interval.bytes": {"4000", "5000", "-1", "many"},
		"log.retention.ms":         {"864000000", "-1", "soon"},
		"message.max.bytes":        {"2000000", "3000000", "-1", ""},
	}
	groupSettings = settingPool{
		"consumer.heartbeat.interval.ms": {"6000", "15000", "4999", "15001", "0", "often"},
		"consumer.session.timeout.ms":    {"600000", "1800000", "44999", "1800001", "-1", ""},
	}
)

type pickedSetting struct {
	key   string
	value *string
}

func (p settingPool) keys() []string { return slices.Sorted(maps.Keys(p)) }

// pick returns up to two settings, mostly good ones.
func (p settingPool) pick(s *sequence) []pickedSetting {
	var picked []pickedSetting
	keys := p.keys()
	for _, i := range s.dice.Perm(len(keys))[:pick(s, 0, 1, 1, 1, 2)] {
		values := p[keys[i]]
		if !s.oneIn(4) {
			values = values[:2]
		}
		picked = append(picked, pickedSetting{keys[i], new(pick(s, values...))})
	}
	return picked
}

// A configured is something that has settings.
type configured struct {
	kind kmsg.ConfigResourceType
	name string
	pool settingPool
}

func (s *sequence) configuredTopic() configured {
	c := configured{topicResource, pick(s, s.topics...).name, topicSettings}
	if s.oneIn(15) {
		c.name = s.illegalName()
	}
	return c
}

func (s *sequence) describeTopicConfigs() { s.describeConfigs(s.configuredTopic()) }
func (s *sequence) replaceTopicConfigs()  { s.replaceConfigs(s.configuredTopic()) }
func (s *sequence) editTopicConfigs()     { s.editConfigs(s.configuredTopic()) }

func (s *sequence) describeConfigs(of configured) {
	resource := kmsg.DescribeConfigsRequestResource{ResourceType: of.kind, ResourceName: of.name, ConfigNames: several(s, of.pool.keys()...)}
	s.spoil(flaws{"unknown key": func() { resource.ConfigNames = append(resource.ConfigNames, "no.such.key") }})
	s.tell(&kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{resource}, IncludeSynonyms: s.oneIn(2), IncludeDocumentation: s.oneIn(2),
	})
}

func (s *sequence) spoiledSettings(of configured) []pickedSetting {
	picked := of.pool.pick(s)
	key := pick(s, of.pool.keys()...)
	choices := flaws{
		"null value":  func() { picked = []pickedSetting{{key, nil}} },
		"a key twice": func() { picked = []pickedSetting{{key, &of.pool[key][0]}, {key, &of.pool[key][1]}} },
	}
	// Kafka stores any key for a broker, and Klamm does not.
	if of.kind != brokerResource {
		choices["unknown key"] = func() { picked = append(picked, pickedSetting{"no.such.key", new("1")}) }
	}
	s.spoil(choices)
	return picked
}

func (s *sequence) replaceConfigs(of configured) {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: of.kind, ResourceName: of.name}
	for _, c := range s.spoiledSettings(of) {
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: c.key, Value: c.value})
	}
	s.tell(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}, ValidateOnly: s.oneIn(6)})
	s.catchUp()
}

func (s *sequence) editConfigs(of configured) {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: of.kind, ResourceName: of.name}
	for _, c := range s.spoiledSettings(of) {
		op := pick[kmsg.IncrementalAlterConfigOp](s, 0, 0, 0, 0, 0, 1, 1, 2, 3)
		if c.key == "cleanup.policy" {
			op = pick[kmsg.IncrementalAlterConfigOp](s, 0, 1, 2, 3)
		}
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: c.key, Value: c.value, Op: op})
	}
	s.tell(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}, ValidateOnly: s.oneIn(6)})
	s.catchUp()
}

func (s *sequence) listConfigResources() {
	req := &kmsg.ListConfigResourcesRequest{ResourceTypes: several(s, int8(topicResource), int8(brokerResource), int8(groupResource))}
	s.spoil(flaws{"unknown type": func() { req.ResourceTypes = append(req.ResourceTypes, 3) }})
	s.tell(req)
}
