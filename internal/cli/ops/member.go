package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// member keeps a consumer's progress in step with its group. It commits by
// itself, because the client commits nothing for a partition that gave no
// record, and the group's next run would miss what arrives there meanwhile.
type member struct {
	group    string
	progress *progress
	// readOnly leaves the group's offsets as they are.
	readOnly bool
	// joined may be nil. Only the client's callbacks, which never overlap, use joinBegan.
	joined    func(took time.Duration)
	joinBegan time.Time

	// mu keeps a commit from outlasting the partitions that it speaks for.
	mu        sync.Mutex
	committed map[kafka.TopicPartition]kgo.EpochOffset
}

func (m *member) options(topics []string) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(m.group),
		kgo.ConsumeTopics(topics...),
		kgo.MetadataMaxAge(10 * time.Second),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			if m.joined != nil && !m.joinBegan.IsZero() {
				m.joined(time.Since(m.joinBegan))
			}
			m.joinBegan = time.Time{}
			m.progress.assign(assigned)
		}),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return offsets, m.progress.resume(offsets)
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			// If this fails, the next holder reads some records again and none is lost.
			_ = m.commit(ctx, client)
			m.release(revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { m.release(lost) }),
	}
}

func (m *member) release(partitions map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.release(func(tp kafka.TopicPartition) bool { return slices.Contains(partitions[tp.Topic], tp.Index) })
	m.committed, m.joinBegan = nil, time.Now()
}

// commit stores the positions if they have moved. It runs to its end even when
// the user has interrupted the command.
func (m *member) commit(ctx context.Context, client *kgo.Client) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	positions := m.progress.positions()
	if m.readOnly || len(positions) == 0 || maps.Equal(positions, m.committed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	var failure error
	client.CommitOffsetsSync(ctx, nestedByTopic(positions),
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range resp.Topics {
				for _, partition := range topic.Partitions {
					failure = cmp.Or(failure, kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		})
	if failure != nil {
		return fmt.Errorf("cannot commit the offsets of group %q, which may read some records again: %w", m.group, failure)
	}
	m.committed = positions
	return nil
}

func lostMembership(err error) bool {
	return errors.Is(err, kerr.FencedMemberEpoch) || errors.Is(err, kerr.StaleMemberEpoch) ||
		errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}
