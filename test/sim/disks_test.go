package sim

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

type diskLog struct {
	extract
	lastEpoch kafka.LeaderEpoch
}

type diskLogs map[kafka.TopicPartition]diskLog

// eachLog recovers a copy of a broker's disk, and calls fn with its logs.
func (w *world) eachLog(original *vfs.Mem, fn func(*log.Log) error) (err error) {
	disk := original.Kill()
	for _, dir := range w.dataDirs() {
		store, failure := log.Open(log.Options{
			FS: disk, Dir: dir, Files: log.NewFileCache(disk, 64), Logger: slog.New(slog.DiscardHandler), Tuning: tuning(),
		})
		if err = errors.Join(err, failure); failure != nil {
			continue
		}
		for _, l := range store.Logs() {
			err = errors.Join(err, fn(l))
		}
		err = errors.Join(err, store.Close())
	}
	return err
}

func (w *world) readDisk(owner string, disk *vfs.Mem) diskLogs {
	logs := diskLogs{}
	err := w.eachLog(disk, func(l *log.Log) error {
		at := l.Offsets()
		e := extract{start: at.Start, end: at.Start}
		err := l.Scan(at.Start, at.End, e.add)
		e.end = at.End
		logs[l.Name()] = diskLog{e, l.EpochAt(at.End - 1)}
		return err
	})
	if err != nil {
		w.fail(changed, "the disk of %s cannot be read: %v", owner, err)
	}
	return logs
}

// checkRepaired returns an error while the broker whose data rots has any fenced off.
func (w *world) checkRepaired() error {
	if w.losses.rotting == 0 {
		return nil
	}
	return w.eachLog(w.machines[w.losses.rotting-1].disk, func(l *log.Log) error {
		if damage := l.Damage(); len(damage) > 0 {
			return fmt.Errorf("%v has %+v fenced off on node %d", l.Name(), damage, w.losses.rotting)
		}
		return nil
	})
}

// checkDisks holds every replica against the ledger and against its leader.
func (w *world) checkDisks(final layout) {
	disks := map[int32]diskLogs{}
	for _, m := range w.machines[:w.Brokers] {
		disks[int32(m.id)] = w.readDisk(m.name, m.disk)
	}
	for name, p := range final.partitions {
		for _, id := range p.Replicas {
			replica, has := disks[id][name]
			if !has {
				w.fail(diverged, "node %d is in sync for %v, and has no log of it", id, name)
				continue
			}
			w.compare(name, id, replica.extract, disks[p.Leader][name].extract)
			switch by := (witness{"on the disk of", kafka.NodeID(id), time.Now()}); name.Topic {
			case topic:
				w.ledger(name).checkCopy(replica.extract, by)
			case ordersTopic:
				w.outcomes.checkCopy(w.ledger(name), replica.extract, by)
			}
		}
		w.countStored(name, disks[p.Leader][name].extract)
	}
}

// lacksOnlyObsolete reports whether each of the other's records is here too, was
// aborted, or has a later one of its key here that was not.
func (e extract) lacksOnlyObsolete(other extract) bool {
	has, latest := map[kafka.Offset]bool{}, map[string]kafka.Offset{}
	for _, r := range e.records {
		if has[r.offset] = true; !e.aborts(r) {
			latest[r.key] = r.offset
		}
	}
	return !slices.ContainsFunc(other.records, func(r stored) bool { return !has[r.offset] && !other.aborts(r) && latest[r.key] <= r.offset })
}

func (e extract) aborts(r stored) bool {
	i := slices.IndexFunc(e.markers, func(m storedMarker) bool { return m.offset > r.offset && m.ProducerID == r.id.id })
	return r.transactional && i >= 0 && !e.markers[i].Commit
}

// compare allows for replicas that have deleted or compacted more than others.
func (w *world) compare(name kafka.TopicPartition, id int32, replica, leader extract) {
	whole := kafka.IsInternalTopic(name.Topic) && !w.compactsInternalTopics()
	sameRecords := len(replica.records) == len(leader.records)
	if whole && w.losses.rotting != 0 {
		// A repair may end a segment early, which is then compacted. Tombstones and markers stay.
		sameRecords = replica.lacksOnlyObsolete(leader) && leader.lacksOnlyObsolete(replica)
	}
	if replica.end != leader.end || whole && (!sameRecords || len(replica.markers) != len(leader.markers)) {
		w.fail(diverged, "%v has %d records up to offset %d on node %d, and %d up to %d on its leader",
			name, len(replica.records), replica.end, id, len(leader.records), leader.end)
	}
	leaders := map[kafka.Offset]stored{}
	for _, r := range leader.records {
		leaders[r.offset] = r
	}
	for _, r := range replica.records {
		if other, has := leaders[r.offset]; has && other != r {
			w.fail(diverged, "%v has %v of epoch %d at offset %d on node %d, and %v of epoch %d on its leader",
				name, r.id, r.epoch, r.offset, id, other.id, other.epoch)
		}
	}
	markers := map[kafka.Offset]record.Marker{}
	for _, m := range leader.markers {
		markers[m.offset] = m.Marker
	}
	for _, m := range replica.markers {
		other, has := markers[m.offset]
		if _, isData := leaders[m.offset]; isData || has && other != m.Marker {
			w.fail(diverged, "%v has the marker %+v on node %d, and something else on its leader", name, m, id)
		}
	}
}
