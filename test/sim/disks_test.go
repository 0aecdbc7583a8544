package sim

import (
	"errors"
	"log/slog"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

type diskLog struct {
	extract
	lastEpoch kafka.LeaderEpoch
}

type diskLogs map[kafka.TopicPartition]diskLog

// readDisk recovers a copy of a broker's disk, and returns its logs.
func (w *world) readDisk(m *machine) diskLogs {
	disk, logs := m.disk.Kill(), diskLogs{}
	store, err := log.Open(log.Options{
		FS: disk, Dir: dataDir, Files: log.NewFileCache(disk, 64), Logger: slog.New(slog.DiscardHandler), Tuning: tuning(),
	})
	if err == nil {
		for _, l := range store.Logs() {
			at := l.Offsets()
			e := extract{start: at.Start, end: at.Start}
			err = errors.Join(err, l.Scan(at.Start, at.End, e.add))
			e.end = at.End
			logs[l.Name()] = diskLog{e, l.EpochAt(at.End - 1)}
		}
		err = errors.Join(err, store.Close())
	}
	if err != nil {
		w.fail(changed, "the disk of %s cannot be read: %v", m.name, err)
	}
	return logs
}

// checkDisks holds every replica against the ledger and against its leader.
func (w *world) checkDisks(final layout) {
	disks := map[int32]diskLogs{}
	for _, m := range w.machines[:w.Brokers] {
		disks[int32(m.id)] = w.readDisk(m)
	}
	for name, p := range final.partitions {
		for _, id := range p.Replicas {
			replica, has := disks[id][name]
			if !has {
				w.fail(diverged, "node %d is in sync for %v, and has no log of it", id, name)
				continue
			}
			w.compare(name, id, replica.extract, disks[p.Leader][name].extract)
			if name.Topic == topic {
				w.ledgers[name.Index].checkCopy(replica.extract, witness{"on the disk of", kafka.NodeID(id), time.Now()})
			}
		}
	}
}

// compare allows for replicas that have deleted or compacted more than others.
// Nothing compacts the offsets topic in so short a run.
func (w *world) compare(name kafka.TopicPartition, id int32, replica, leader extract) {
	if replica.end != leader.end || name.Topic != topic && len(replica.records) != len(leader.records) {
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
}
