package group

import (
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
)

// A duty is what a member must do within its rebalance timeout. Its text
// completes "it did not".
type duty string

const (
	nothing duty = ""
	revoke  duty = "revoke its partitions"
	rejoin  duty = "rejoin"
	syncUp  duty = "sync"
)

// A memberClock holds the timers of a consumer group's member.
type memberClock struct {
	session, deadline coordinator.Timer
	duty              duty
	// owed is what the member has to revoke by the deadline.
	owed holdings
	// waitingSince is when the member began to wait for partitions, or zero.
	waitingSince time.Time
}

func (k *memberClock) relieve(step *coordinator.Step) {
	k.duty, k.owed = nothing, nil
	step.Cancel(&k.deadline)
}

// start takes up the group after a load.
func (c *consumerGroup) start(step *coordinator.Step) {
	settings := c.settings()
	for _, m := range c.members {
		c.renew(step, m, settings)
	}
}

// renew starts a member's session anew, and the time that it has to revoke.
func (c *consumerGroup) renew(step *coordinator.Step, m consumerMember, settings config.Group) {
	id, k := m.id, c.clocks[m.id]
	if k == nil {
		k = new(memberClock)
		c.clocks[id] = k
	}
	timeout := settings.SessionTimeout
	switch {
	case m.profile.guest != nil:
		timeout = m.profile.guest.sessionTimeout
	case m.phase != yielding:
		k.relieve(step)
	case len(k.owed) == 0 || !m.revoking.has(k.owed[0].PartitionID):
		c.demand(step, m, revoke)
		k.owed = m.revoking
	}
	step.Schedule(&k.session, timeout, func(step *coordinator.Step) { c.evict(step, "its session timed out", id) })
}

// demand gives a member its rebalance timeout for a duty.
func (c *consumerGroup) demand(step *coordinator.Step, m consumerMember, what duty) {
	id, k := m.id, c.clocks[m.id]
	k.duty, k.owed = what, nil
	step.Schedule(&k.deadline, m.profile.rebalanceTimeout, func(step *coordinator.Step) {
		c.evict(step, "it did not "+string(what)+" within its rebalance timeout", id)
	})
}

func (c *consumerGroup) stopClock(step *coordinator.Step, id string) {
	k := c.clocks[id]
	if k != nil {
		step.Cancel(&k.session)
		step.Cancel(&k.deadline)
		delete(c.clocks, id)
	}
}

// pace returns when a member is to send its next heartbeat. One that waits for
// partitions comes back sooner than the settings say, since nothing else can
// tell it that they are free.
func (d *draft) pace(m consumerMember, settings config.Group) time.Duration {
	k := d.clocks[m.id]
	behind := d.version.epoch > d.plan.epoch || d.checked == nil
	if m.phase != awaiting && !behind {
		k.waitingSince = time.Time{}
		return settings.HeartbeatInterval
	}
	if k.waitingSince.IsZero() {
		k.waitingSince = d.step.Now
	}
	interval := max(minHurriedInterval, time.Duration(len(d.members))*time.Second/maxHurriedPerSecond, d.step.Now.Sub(k.waitingSince)/hurryBackoff)
	if m.phase != awaiting {
		interval = max(interval, d.assignmentDelay(settings)+time.Millisecond)
	}
	return min(interval, settings.HeartbeatInterval)
}
