package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// A draft is one step's decision about a consumer group. Each change shows at
// once, so that the next can build on it, and close takes them all back: only
// the records that were written, when they are applied, change the group for good.
type draft struct {
	*consumerGroup
	step *coordinator.Step

	// units holds the records not yet written. A crash may fall between two
	// units, so each must leave a group that can go on.
	units [][]coordinator.Entry
	undo  []func()
	// written counts the changes in undo whose records are written.
	written int
	// reason says why the draft has started an epoch, if it has.
	reason string
}

func (c *consumerGroup) draft(step *coordinator.Step) *draft {
	return &draft{consumerGroup: c, step: step}
}

func (d *draft) close() { d.rewind(0) }

func (d *draft) rewind(changes int) {
	for _, undo := range slices.Backward(d.undo[changes:]) {
		undo()
	}
	d.undo, d.units = d.undo[:changes], nil
}

// cut ends a unit.
func (d *draft) cut() { d.units = append(d.units, nil) }

// add puts a record into the last unit, in place of any with its key.
func (d *draft) add(key, value []byte) {
	if len(d.units) == 0 {
		d.cut()
	}
	unit := &d.units[len(d.units)-1]
	*unit = slices.DeleteFunc(*unit, func(e coordinator.Entry) bool { return bytes.Equal(e.Key, key) })
	*unit = append(*unit, coordinator.Entry{Key: key, Value: value})
}

// write stores the changes since the last write. If a unit is too large for a
// batch, it takes them all back.
func (d *draft) write() error {
	if err := d.step.WriteUnits(d.units...); err != nil {
		d.rewind(d.written)
		d.checked = nil
		_ = d.group.shard.tooLarge(d.group.id, "members", err) // this reply has room for the cause
		return kafka.Errorf(kerr.UnknownServerError, "cannot store a member's subscription or partitions in %s: %v", kafka.OffsetsTopic, err)
	}
	d.units, d.written = nil, len(d.undo)
	return nil
}

func (d *draft) putVersion(v *groupVersion) {
	old := d.version
	d.version, d.undo = v, append(d.undo, func() { d.version = old })
	d.add(groupVersionKey.encode(d.group.id, ""), v.encode())
}

func (d *draft) putPlan(v *targetVersion) {
	old := d.plan
	d.plan, d.undo = v, append(d.undo, func() { d.plan = old })
	d.add(targetVersionKey.encode(d.group.id, ""), v.encode())
}

func (d *draft) putProfile(id string, p *profile) {
	if old := d.members[id].profile; old != p && (old == nil || p == nil || !old.equal(p)) {
		d.setProfile(id, p)
		d.undo = append(d.undo, func() { d.setProfile(id, old) })
		d.add(profileKey.encode(d.group.id, id), p.encode())
	}
}

func (d *draft) putTarget(id string, target []kafka.PartitionID) {
	if old := d.members[id].target; !slices.Equal(old, target) {
		d.setTarget(id, target)
		d.undo = append(d.undo, func() { d.setTarget(id, old) })
		d.add(targetKey.encode(d.group.id, id), encodeTarget(target))
	}
}

func (d *draft) putProgress(id string, p progress) {
	if old := d.members[id].progress; !old.equal(p) {
		d.setProgress(id, p)
		d.undo = append(d.undo, func() { d.setProgress(id, old) })
		d.add(progressKey.encode(d.group.id, id), p.encode())
	}
}

func (d *draft) putMember(m consumerMember) {
	d.putProfile(m.id, m.profile)
	d.putTarget(m.id, m.target)
	d.putProgress(m.id, m.progress)
}

func (d *draft) dropMember(id string) {
	d.putProgress(id, progress{})
	d.putTarget(id, nil)
	d.putProfile(id, nil)
}

// memberKeys lists the keys of all records that the members have.
func (c *consumerGroup) memberKeys() [][]byte {
	var keys [][]byte
	for _, m := range c.inOrder() {
		for _, t := range []consumerKeyType{progressKey, targetKey, profileKey} {
			keys = append(keys, t.encode(c.group.id, m.id))
		}
	}
	return keys
}

// keys lists the keys of all the group's records, in the order for deleting
// them: without its version, the others are remains.
func (c *consumerGroup) keys() [][]byte {
	return append([][]byte{groupVersionKey.encode(c.group.id, ""), targetVersionKey.encode(c.group.id, "")}, c.memberKeys()...)
}
