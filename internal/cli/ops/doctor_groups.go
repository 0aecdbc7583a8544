package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// glanceInterval is the pause between two looks at the groups.
	glanceInterval = 250 * time.Millisecond
	// maxWatchedGroups bounds the groups that are watched.
	maxWatchedGroups = 500
	// restlessChanges is how many changes within one watch are too many. A member's
	// restart makes up to four: a rebalance begins and ends, twice.
	restlessChanges = 5
)

// A glance is a group at one moment.
type glance struct {
	stable  bool
	members string
	owners  map[kafka.TopicPartition]string
}

// groupWatch sums up the glances at one group.
type groupWatch struct {
	last       *glance
	changes    int
	everStable bool
}

func (w *groupWatch) note(g glance) {
	if w.last != nil && (g.stable != w.last.stable || g.members != w.last.members) {
		w.changes++
	}
	w.last, w.everStable = &g, w.everStable || g.stable
}

// unrest says what is wrong with the group's rebalances, if anything is.
func (w *groupWatch) unrest(name string, watch time.Duration) (Finding, bool) {
	f := Finding{Problem: true, Effects: []string{"its members stop reading in each rebalance, and may read records twice"}}
	switch {
	case w.changes >= restlessChanges:
		f.Cause = fmt.Sprintf("group %q keeps rebalancing: its state or its members changed %d times in %v", name, w.changes, watch)
		f.Advice = "the coordinator's log names the reason for each; if members restart, mend that or give each a group.instance.id; " +
			"if they are slow, lower max.poll.records or raise max.poll.interval.ms"
	case !w.everStable:
		f.Cause = fmt.Sprintf("group %q was rebalancing for the whole %v", name, watch)
		f.Advice = "it waits for a member that is not polling, for up to max.poll.interval.ms: find the one that hangs, and restart it"
	}
	return f, f.Cause != ""
}

// watchGroups finds the groups with members that keep rebalancing, or that commit
// nothing though they have records to read.
func (c *Cluster) watchGroups(ctx context.Context, watch time.Duration) (findings []Finding, _ error) {
	listed, err := c.admin.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	// One whose only member keeps leaving is often empty.
	groups := slices.DeleteFunc(listed.Sorted(), func(g kadm.ListedGroup) bool {
		return g.ProtocolType == "" || g.GroupType == "share" || g.GroupType == "streams"
	})
	if len(groups) == 0 {
		return nil, nil
	}
	if len(groups) > maxWatchedGroups {
		slices.SortStableFunc(groups, func(a, b kadm.ListedGroup) int { return idleness(a) - idleness(b) })
		findings = append(findings, Finding{
			Cause:  fmt.Sprintf("only %d of the %d groups were watched", maxWatchedGroups, len(groups)),
			Advice: "look at any other with klamm groups describe",
		})
		groups = groups[:maxWatchedGroups]
	}
	watches := map[string]*groupWatch{}
	for _, g := range groups {
		watches[g.Group] = &groupWatch{}
	}
	names := slices.Sorted(maps.Keys(watches))
	before := c.admin.FetchManyOffsets(ctx, names...)
	// A partition whose end cannot be had is passed over. Its leader's trouble is reported anyway.
	var ends kadm.ListedOffsets
	if topics := before.CommittedPartitions().Topics(); len(topics) > 0 {
		ends, _ = c.admin.ListCommittedOffsets(ctx, topics...)
	}
	for deadline := time.Now().Add(watch); ; {
		if err := c.glanceAt(ctx, groups, watches); err != nil {
			return findings, err
		}
		if !time.Now().Before(deadline) {
			break
		}
		if err := sleep(ctx, glanceInterval); err != nil {
			return nil, err
		}
	}
	after := c.admin.FetchManyOffsets(ctx, names...)
	for _, name := range names {
		w := watches[name]
		if w.last == nil {
			continue
		}
		if f, ok := w.unrest(name, watch); ok {
			findings = append(findings, f)
		} else if f, ok := w.standstill(name, watch, before[name].Fetched, after[name].Fetched, ends); ok {
			findings = append(findings, f)
		}
	}
	return findings, nil
}

func idleness(g kadm.ListedGroup) int {
	if g.State == "Empty" {
		return 1
	}
	return 0
}

func (c *Cluster) glanceAt(ctx context.Context, groups []kadm.ListedGroup, watches map[string]*groupWatch) error {
	var classic, consumer []string
	for _, g := range groups {
		if g.GroupType == "consumer" {
			consumer = append(consumer, g.Group)
		} else {
			classic = append(classic, g.Group)
		}
	}
	note := func(name, state string, assigned map[string]kadm.TopicsSet) {
		g := glance{stable: state == "Stable" || state == "Empty", owners: map[kafka.TopicPartition]string{}}
		g.members = strings.Join(slices.Sorted(maps.Keys(assigned)), " ")
		for member, partitions := range assigned {
			partitions.Each(func(topic string, index int32) { g.owners[kafka.TopicPartition{Topic: topic, Index: index}] = member })
		}
		if w := watches[name]; w != nil && state != "" && state != "Dead" {
			w.note(g)
		}
	}
	if len(classic) > 0 {
		described, err := c.admin.DescribeGroups(ctx, classic...)
		if err != nil {
			return err
		}
		for name, g := range described {
			assigned := map[string]kadm.TopicsSet{}
			for _, m := range g.Members {
				assigned[m.MemberID] = (&kadm.DescribedGroup{Members: []kadm.DescribedGroupMember{m}}).AssignedPartitions()
			}
			note(name, g.State, assigned)
		}
	}
	if len(consumer) > 0 {
		described, err := c.admin.DescribeConsumerGroups(ctx, consumer...)
		if err != nil {
			return err
		}
		for name, g := range described {
			assigned := map[string]kadm.TopicsSet{}
			for _, m := range g.Members {
				assigned[m.MemberID] = m.Assignment
			}
			note(name, g.State, assigned)
		}
	}
	return nil
}

// standstill names the partitions that had records to read when the watch began,
// and whose owner has committed nothing since.
func (w *groupWatch) standstill(name string, watch time.Duration, before, after kadm.OffsetResponses, ends kadm.ListedOffsets) (Finding, bool) {
	var stuck []kafka.TopicPartition
	var first string
	for _, was := range before.Sorted() {
		tp := kafka.TopicPartition{Topic: was.Topic, Index: was.Partition}
		is, _ := after.Lookup(was.Topic, was.Partition)
		end, _ := ends.Lookup(was.Topic, was.Partition)
		// A reader that is up to date may stand before a transaction's marker.
		if w.changes > 0 || w.last.owners[tp] == "" || was.At < 0 || is.Topic == "" || is.At != was.At || end.Offset-was.At <= 1 {
			continue
		}
		if stuck = append(stuck, tp); first == "" {
			first = fmt.Sprintf("member %q stands at offset %d of %s, %d before its end", w.last.owners[tp], was.At, tp, end.Offset-was.At)
		}
	}
	return Finding{
		Problem: true,
		Cause:   fmt.Sprintf("group %q is stuck: in %v it committed nothing in %s", name, watch, some(stuck)),
		Effects: []string{first},
		Advice: "read that member's log, as it may fail on the record there; to skip it, stop the group and run klamm groups reset with --shift-by 1; " +
			"if the group only commits seldom, watch for longer with --watch",
	}, len(stuck) > 0
}
