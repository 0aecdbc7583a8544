package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// Tag returns the value of a tagged field that kmsg does not know, or nil.
func Tag(tags *kmsg.Tags, key uint32) (value []byte) {
	tags.Each(func(k uint32, v []byte) {
		if k == key {
			value = v
		}
	})
	return value
}
