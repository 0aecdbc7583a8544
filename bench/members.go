//go:build linux

package main

import (
	"bytes"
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
)

type protocol string

const (
	protocolConsumer protocol = "consumer"
	protocolClassic  protocol = "classic"
)

// A group is consumers of one topic, each with a client of its own.
type group struct {
	topic    *topic
	name     string
	protocol protocol
	// heartbeat is the interval of classic members. The others follow the server.
	heartbeat time.Duration
	observer  *kgo.Client
	beats     chan struct{} // offered each heartbeat of the first member

	mu      sync.Mutex
	members []*member
	owners  map[int32]*member
	changed time.Time
	err     error
}

type member struct{ *kgo.Client }

func (g *group) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	if g.protocol == protocolConsumer {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	return g.topic.node.newClient(append([]kgo.Opt{
		kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(g.topic.name), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(g.heartbeat),
	}, opts...)...)
}

func (g *group) join() (*member, error) {
	m := new(member)
	move := func(from, to *member) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			g.move(partitions[g.topic.name], from, to)
		}
	}
	opts := []kgo.Opt{kgo.OnPartitionsAssigned(move(nil, m)), kgo.OnPartitionsRevoked(move(m, nil))}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.members) == 0 {
		opts = append(opts, kgo.WithHooks(g))
	}
	var err error
	if m.Client, err = g.newClient(opts...); err == nil {
		g.members = append(g.members, m)
	}
	return m, err
}

// OnBrokerWrite is the first member's hook.
func (g *group) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Heartbeat.Int16() {
		select {
		case g.beats <- struct{}{}:
		default:
		}
	}
}

func (g *group) move(partitions []int32, from, to *member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range partitions {
		if g.owners[partition] != from {
			g.err = fmt.Errorf("partition %d has two owners", partition)
		}
		g.owners[partition], g.changed = to, time.Now()
	}
}

func (g *group) dropNewest() {
	g.mu.Lock()
	newest := g.members[len(g.members)-1]
	g.members = g.members[:len(g.members)-1]
	g.mu.Unlock()
	newest.Close()
}

func (g *group) close() {
	var closing sync.WaitGroup
	for _, m := range g.members {
		closing.Go(m.Close)
	}
	closing.Wait()
	g.observer.Close()
}

// balanced reports whether every partition has an owner and the shares differ
// by one at most, and since when.
func (g *group) balanced() (since time.Time, ok bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	shares := map[*member]int{}
	for partition := range int32(g.topic.partitions) {
		shares[g.owners[partition]]++
	}
	counts := slices.Collect(maps.Values(shares))
	return g.changed, shares[nil] == 0 && len(shares) == len(g.members) && slices.Max(counts)-slices.Min(counts) <= 1, g.err
}

// stable reports whether the coordinator has nothing left to do.
func (g *group) stable(ctx context.Context) (bool, error) {
	req := kmsg.NewPtrListGroupsRequest()
	req.StatesFilter, req.TypesFilter = []string{"Stable"}, []string{string(g.protocol)}
	resp, err := req.RequestWith(ctx, g.observer)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(resp.Groups, func(l kmsg.ListGroupsResponseGroup) bool { return l.Group == g.name }), kerr.ErrorForCode(resp.ErrorCode)
}

// awaitSettled returns when the members had their shares, and when the group was stable too.
func (g *group) awaitSettled(ctx context.Context) (shared, settled time.Time, err error) {
	for {
		shared, ok, err := g.balanced()
		if ok && err == nil {
			ok, err = g.stable(ctx)
		}
		if ok || err != nil {
			return shared, time.Now(), err
		}
		if err := pause(ctx, 2*time.Millisecond); err != nil {
			return shared, settled, fmt.Errorf("waiting for the group to settle: %w", err)
		}
	}
}

// verifyShare wants the member to read the one record of each partition that it owns, and no other.
func (g *group) verifyShare(ctx context.Context, m *member) error {
	g.mu.Lock()
	unread := maps.Clone(g.owners)
	g.mu.Unlock()
	maps.DeleteFunc(unread, func(_ int32, owner *member) bool { return owner != m })
	for len(unread) > 0 {
		fetches := m.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading the new member's partitions: %w", err)
		}
		for r := range fetches.RecordsAll() {
			if unread[r.Partition] == nil || !bytes.Equal(r.Value, g.topic.corpus.value(int64(r.Partition), g.topic.recordBytes)) {
				return errors.New("the new member read a record that is not its own")
			}
			delete(unread, r.Partition)
		}
	}
	return nil
}
