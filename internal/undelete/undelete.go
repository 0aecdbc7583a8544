// Package undelete is what the commands and a broker say to each other about deleted
// topics that are kept.
//
// A request is a DeleteTopics that names no topic and has one tagged field, and its
// response has that field too. So no client meets any of this unasked, and Apache
// Kafka, which ignores the field, does nothing and answers without it.
package undelete

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tag is that of the field, which holds JSON. Another version would take another tag.
const tag = 10_100

// Action is what a request asks for.
type Action string

// The actions. All but List name a topic by its id.
const (
	List     Action = "list"
	Undelete Action = "undelete"
	Purge    Action = "purge"
)

// Request is the field of a request.
type Request struct {
	Action Action `json:"action"`
	ID     string `json:"id,omitempty"`
	// Name is the one to come back under.
	Name string `json:"name,omitempty"`
}

// Reply is the field of a response.
type Reply struct {
	ErrorCode    int16   `json:"error_code,omitempty"`
	ErrorMessage *string `json:"error_message,omitempty"`
	// Topics are in the order of their deletion.
	Topics []Topic `json:"topics,omitempty"`
}

// Topic is a deleted topic that can be brought back.
type Topic struct {
	Name        string `json:"name"`
	ID          string `json:"id"`
	Partitions  int    `json:"partitions"`
	DeletedAtMs int64  `json:"deleted_at_ms"`
	ExpiresAtMs int64  `json:"expires_at_ms"`
	// Bytes is what it takes up on the broker that answers.
	Bytes int64 `json:"bytes"`
}

// Put stores a request or a reply among tagged fields.
func Put[T Request | Reply](tags *kmsg.Tags, message T) {
	encoded, _ := json.Marshal(message) // strings and numbers cannot fail
	tags.Set(tag, encoded)
}

// Get is the inverse of Put, and reports whether the field is there.
func Get[T Request | Reply](tags *kmsg.Tags) (message T, found bool, err error) {
	tags.Each(func(key uint32, value []byte) {
		if key == tag {
			found, err = true, json.Unmarshal(value, &message)
		}
	})
	if err != nil {
		err = fmt.Errorf("a malformed message about deleted topics: %w", err)
	}
	return message, found, err
}
