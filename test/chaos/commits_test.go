package chaos

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// A committer commits the offsets 1, 2, 3, ... for all partitions at once. It
// does not reconnect: a later commit would hide the loss of an earlier one.
type committer struct {
	group        string
	interval     time.Duration // between two commits
	acknowledged atomic.Int64
	verified     int64
	refusal      atomic.Pointer[kerr.Error]
}

// note is long, so that the offsets topic rolls and is compacted.
func note(offset int64) string { return fmt.Sprint(offset, strings.Repeat(".", 2000)) }

// commit goes on until the coordinator that took its first commit dies or resigns.
func (c *committer) commit(ctx context.Context, server *harness.Server) {
	for before := c.acknowledged.Load(); c.acknowledged.Load() == before && c.refusal.Load() == nil && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if addr, found := c.findCoordinator(ctx, server); found {
			c.commitAt(ctx, addr)
		}
	}
}

func (c *committer) findCoordinator(ctx context.Context, server *harness.Server) (addr string, found bool) {
	conn, err := harness.Dial(ctx, server.Addr)
	if err != nil {
		return "", false
	}
	defer conn.Close()
	find := kmsg.NewPtrFindCoordinatorRequest()
	find.CoordinatorKey = c.group
	resp, err := find.RequestWith(ctx, conn)
	if err != nil || resp.ErrorCode != 0 {
		return "", false
	}
	return net.JoinHostPort(resp.Host, fmt.Sprint(resp.Port)), true
}

func (c *committer) commitAt(ctx context.Context, addr string) {
	conn, err := harness.Dial(ctx, addr)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // a paused server never answers
	for ctx.Err() == nil {
		offset := c.acknowledged.Load() + 1
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Version, req.Group = 8, c.group
		req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
		for partition := range int32(partitions) {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: new(note(offset))})
		}
		resp, err := req.RequestWith(ctx, conn)
		if err != nil {
			return
		}
		if refusal := kerr.TypedErrorForCode(resp.Topics[0].Partitions[0].ErrorCode); refusal != nil {
			if !refusal.Retriable {
				c.refusal.Store(refusal)
			}
			return
		}
		c.acknowledged.Store(offset)
		time.Sleep(c.interval)
	}
}

// awaitFirst waits for the first commit since the last verify.
func (c *committer) awaitFirst(ctx context.Context, t *testing.T) {
	t.Helper()
	for ; c.acknowledged.Load() == c.verified; time.Sleep(time.Millisecond) {
		if refusal := c.refusal.Load(); refusal != nil {
			t.Fatalf("group %s: %v", c.group, refusal)
		}
		check(t, ctx.Err())
	}
}

// verify wants the last acknowledged commit, or the one that was in flight, whole.
func (c *committer) verify(t *testing.T, server target) {
	t.Helper()
	client := newClient(t, server)
	defer client.Close()
	offsets, err := kadm.NewClient(client).FetchOffsets(patiently(t), c.group)
	check(t, err)
	check(t, offsets.Error())
	stored, acknowledged := offsets[topic][0].At, c.acknowledged.Load()
	if stored != acknowledged && stored != acknowledged+1 {
		t.Fatalf("group %s is at offset %d, but %d was acknowledged", c.group, stored, acknowledged)
	}
	for partition := range int32(partitions) {
		if got := offsets[topic][partition]; got.At != stored || got.Metadata != note(stored) {
			t.Fatalf("group %s: partition %d has offset %d and note %.10q from another commit than %d", c.group, partition, got.At, got.Metadata, stored)
		}
	}
	c.acknowledged.Store(stored)
	c.verified = stored
}
