package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/kafka"
)

// PartitionLag is where a group stands in one partition.
type PartitionLag struct {
	Partition kafka.TopicPartition
	// Each of these is -1 if it is not known.
	Committed, End int64
	LeaderEpoch    int32
	// Member is nil if nobody reads the partition.
	Member *GroupMember
}

// Records is negative for an offset past the end, as that needs attention.
func (l PartitionLag) Records() (n int64, known bool) {
	return l.End - l.Committed, l.Committed >= 0 && l.End >= 0
}

// GroupLags has a row for each partition that is assigned or has an offset, in
// order. A broker that does not answer leaves only its own partitions without an end.
func (c *Cluster) GroupLags(ctx context.Context, group Group) (lags []PartitionLag, _ error) {
	commits, err := c.committedOffsets(ctx, group.Name)
	if err != nil {
		return nil, err
	}
	owners := map[kafka.TopicPartition]*GroupMember{}
	for p := range commits {
		owners[p] = nil
	}
	for i, m := range group.Members {
		for _, p := range m.Assigned {
			owners[p] = &group.Members[i]
		}
	}
	partitions := slices.SortedFunc(maps.Keys(owners), kafka.TopicPartition.Compare)
	ends := c.OffsetsAt(ctx, partitions, Latest)
	for _, p := range partitions {
		lag := PartitionLag{Partition: p, Committed: -1, End: ends[p].Offset, LeaderEpoch: -1, Member: owners[p]}
		if commit, ok := commits[p]; ok {
			lag.Committed, lag.LeaderEpoch = commit.At, commit.LeaderEpoch
		}
		lags = append(lags, lag)
	}
	return lags, ctx.Err()
}

func (c *Cluster) committedOffsets(ctx context.Context, group string) (map[kafka.TopicPartition]kadm.Offset, error) {
	resp, err := c.admin.FetchOffsets(ctx, group)
	if err := cmp.Or(err, resp.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot read the offsets of group %q: %w", group, err)
	}
	commits := map[kafka.TopicPartition]kadm.Offset{}
	resp.Each(func(r kadm.OffsetResponse) {
		if r.At >= 0 {
			commits[kafka.TopicPartition{Topic: r.Topic, Index: r.Partition}] = r.Offset
		}
	})
	return commits, nil
}

// Delays returns the age of each partition's first unread record, or 0 if all are
// read. It leaves out those that cannot be read in time, or have no timestamp.
func (c *Cluster) Delays(ctx context.Context, lags []PartitionLag) (map[kafka.TopicPartition]time.Duration, error) {
	// One batch of each partition is enough, and a broker always sends one.
	const partitionBytes = 16 << 10
	delays, ends, starts := map[kafka.TopicPartition]time.Duration{}, map[kafka.TopicPartition]int64{}, map[string]map[int32]kgo.Offset{}
	var behind []kafka.TopicPartition
	for _, l := range lags {
		if n, known := l.Records(); known && n >= 0 {
			behind = append(behind, l.Partition)
		}
	}
	firsts := c.OffsetsAt(ctx, behind, Earliest)
	for _, l := range lags {
		p := l.Partition
		first, asked := firsts[p]
		switch from := max(l.Committed, first.Offset); {
		case !asked || first.Err != nil:
		case from >= l.End:
			delays[p] = 0
		default:
			if starts[p.Topic] == nil {
				starts[p.Topic] = map[int32]kgo.Offset{}
			}
			starts[p.Topic][p.Index], ends[p] = kgo.NewOffset().At(from), l.End
		}
	}
	if len(ends) == 0 {
		return delays, ctx.Err()
	}
	client, err := c.newClient(kgo.ConsumePartitions(starts), kgo.KeepControlRecords(), kgo.DisableFetchSessions(),
		kgo.FetchMaxPartitionBytes(partitionBytes), kgo.FetchMaxWait(topicPollInterval))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	reading, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	for len(ends) > 0 && reading.Err() == nil {
		var done []kafka.TopicPartition
		for r := range client.PollFetches(reading).RecordsAll() {
			p := kafka.TopicPartition{Topic: r.Topic, Index: r.Partition}
			switch end, waiting := ends[p]; {
			case !waiting, r.Attrs.IsControl() && r.Offset+1 < end:
				continue
			case r.Attrs.IsControl():
				// Only the markers of transactions are left, and nobody reads those.
				delays[p] = 0
			case r.Timestamp.UnixMilli() > 0:
				delays[p] = max(time.Since(r.Timestamp), 0)
			}
			delete(ends, p)
			done = append(done, p)
		}
		client.PauseFetchPartitions(byTopic(done))
	}
	return delays, ctx.Err()
}
