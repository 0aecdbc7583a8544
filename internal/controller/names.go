package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// maxNameLength leaves room for a partition number in a directory's name.
const maxNameLength = 249

// CheckTopicName returns INVALID_TOPIC_EXCEPTION for a name that no topic can have.
func CheckTopicName(name string) error {
	switch {
	case name == "":
		return kafka.Errorf(kerr.InvalidTopicException, "a topic's name cannot be empty")
	case name == "." || name == "..":
		return kafka.Errorf(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > maxNameLength:
		return kafka.Errorf(kerr.InvalidTopicException, "the topic name %.40q… is %d bytes long: the limit is %d", name, len(name), maxNameLength)
	}
	for _, r := range name {
		if !nameMayHave(r) {
			return kafka.Errorf(kerr.InvalidTopicException, "the topic name %q has %q: use only ASCII letters, digits, '.', '_' and '-'", name, r)
		}
	}
	return nil
}

func nameMayHave(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
}

// checkNewName says whether a topic can be created under the name now.
func (d *draft) checkNewName(name string) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if d.image.Topic(name) != nil {
		return kafka.Errorf(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	if isReserved(name) {
		return kafka.Errorf(kerr.InvalidRequest, "cannot create %q: the name is reserved for the cluster's own use", name)
	}
	if other, ok := d.image.Collision(name); ok {
		return kafka.Errorf(kerr.InvalidTopicException, "cannot create %q beside %q: in the names of metrics '.' and '_' are the same", name, other)
	}
	return nil
}

// UnknownTopic is the error for a name that no topic has.
func UnknownTopic(name string) error {
	return kafka.Errorf(kerr.UnknownTopicOrPartition, "topic %q does not exist", name)
}
