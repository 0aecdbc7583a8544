package config

import "github.com/twmb/franz-go/pkg/kmsg"

// Entry is one key as DescribeConfigs reports it.
type Entry struct {
	Name string
	// Value is nil for a key that has none.
	Value     *string
	Source    kmsg.ConfigSource
	Type      kmsg.ConfigType
	ReadOnly  bool
	Sensitive bool
	// Synonyms lists every place that sets the key, the one in force first.
	Synonyms []Synonym
	Help     string
}

// Synonym is one place that gives a key a value.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}
