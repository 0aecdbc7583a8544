package metadata

import "github.com/klamm-io/klamm/internal/kafka"

// NeverHad reports whether the cluster has surely had no topic with the id, up to
// this image. Once deletions are forgotten, it is sure of none.
func (im *Image) NeverHad(id kafka.TopicID) bool {
	return im.StoredTopic(id) == nil && !im.WasDeleted(id) && im.deletions < RememberedDeletions
}
