package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member keeps a consumer's progress in step with its group. It commits by
// itself, because the client commits nothing for a partition that gave no
// record, and the group's next run would miss what arrives there meanwhile.
type member struct {
	group    string
	progress *progress

	// mu keeps a commit from outlasting the partitions that it speaks for.
	mu        sync.Mutex
	committed map[int32]kgo.EpochOffset
}

func (m *member) options() []kgo.Opt {
	topic := m.progress.topic
	return []kgo.Opt{
		kgo.ConsumerGroup(m.group),
		kgo.ConsumeTopics(topic),
		// The Java client and librdkafka offer these by default, so all can share a group.
		kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.MetadataMaxAge(10 * time.Second),
		kgo.HeartbeatInterval(time.Second),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			m.progress.assign(assigned[topic])
		}),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			m.progress.resume(offsets[topic])
			return offsets, nil
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
			// If this fails, the next holder reads some records again and none is lost.
			_ = m.commit(ctx, client)
			m.release()
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { m.release() }),
	}
}

func (m *member) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.release()
	m.committed = nil
}

// commit stores the positions if they have moved. It runs to its end even when
// the user has interrupted the command.
func (m *member) commit(ctx context.Context, client *kgo.Client) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	positions := m.progress.positions()
	if len(positions) == 0 || maps.Equal(positions, m.committed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	var failure error
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.progress.topic: positions},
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
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}
