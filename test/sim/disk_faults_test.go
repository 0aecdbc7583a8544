package sim

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	secondDir = "/more"
	// minFreeBytes is what a broker keeps free in the runs whose disks fill.
	minFreeBytes = 48 << 10
	scrubEvery   = 400 * time.Millisecond
)

func (s shape) dataDirs() []string {
	if s.TwoDirs {
		return []string{dataDir, secondDir}
	}
	return []string{dataDir}
}

func (w *world) diskFaults() []fault {
	if !w.BadDisks {
		return nil
	}
	return []fault{w.failSyncs, w.failSyncs, w.fillDisk, w.fillDisk, w.rot, w.rot, w.rot, w.rot, w.rotMetadata}
}

// hurt excuses the errors of a running node, and its exit. It reports false for one
// that is not serving: a directory that is broken at the start loses its replicas.
func (m *machine) hurt() bool {
	p := m.process
	if p == nil || !p.ready.Load() {
		return false
	}
	p.hurt.Store(true)
	return true
}

// failSyncs has every sync in one directory fail, which loses what was not synced.
func (w *world) failSyncs(m *machine) {
	if w.WriteCaching && !w.losses.loseCache(m.id) || !m.hurt() {
		return
	}
	m.process.failingDir.Store(new(pick(w.faultDice, w.dataDirs()...)))
	m.mendAt = time.Now().Add(w.lasting("failing syncs", m))
	if w.WriteCaching {
		w.losses.keepOpen(m.id, m.mendAt)
	}
}

// keepOpen is for a loss that may come at any time up to a later one.
func (l *losses) keepOpen(id kafka.NodeID, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isBroker(id) {
		l.brokers[id] = until
	}
}

func (p *process) failSync(op vfs.Op) error {
	if dir := p.failingDir.Load(); dir != nil && (op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir) && strings.HasPrefix(op.Path, *dir) {
		return syscall.EIO
	}
	return nil
}

// fillDisk leaves less than the broker keeps free, or nothing at all.
func (w *world) fillDisk(m *machine) {
	if m.hurt() {
		m.disk.SetCapacity(m.disk.UsedBytes() + pick[int64](w.faultDice, 0, 2<<10, minFreeBytes*3/4))
		m.mendAt = time.Now().Add(w.lasting("full disk", m))
	}
}

// mendDisk ends the trouble when its time is up or its process is gone, and restarts
// a node that has gone on without a directory.
func (m *machine) mendDisk() {
	p := m.process
	if p != nil && time.Now().Before(m.mendAt) {
		return
	}
	if m.disk.SetCapacity(0); p != nil {
		if p.failingDir.Store(nil); p.offline.Load() {
			m.stop()
		}
	}
}

// rotten returns the one broker whose data rots, if the cluster can bear that. As it
// may go unnoticed for a while, that counts as a loss for the rest of the run.
func (l *losses) rotten(id kafka.NodeID) (kafka.NodeID, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.LoseDisks && l.rotting == 0 && l.isBroker(id) && l.brokerMay(id) {
		l.rotting = id
		l.record(id, false)
	}
	return l.rotting, l.rotting != 0
}

// rot changes a byte of a segment, an index, the journal or the manifest. The last
// two are read only at a start, so a power loss follows.
func (w *world) rot(victim *machine) {
	id, ok := w.losses.rotten(victim.id)
	if !ok {
		return
	}
	m, d := w.machines[id-1], w.faultDice
	kind := pick(d, ".log", ".log", ".log", ".log", "index", ".journal", ".manifest")
	if m.rotten.Store(true); kind == ".journal" || kind == ".manifest" {
		w.losePower(m)
	}
	var files []string
	for _, dir := range w.dataDirs() {
		files = append(files, filesIn(m.disk, dir, 2)...)
	}
	if files = slices.DeleteFunc(files, func(path string) bool { return !strings.HasSuffix(path, kind) }); len(files) == 0 {
		return
	}
	path := pick(d, files...)
	data, err := vfs.ReadFile(m.disk.Kill(), path, 1<<30)
	if err != nil || len(data) == 0 {
		return
	}
	at := d.IntN(len(data))
	if kind == ".log" {
		at = aimInSegment(d, data, at)
	}
	// A zero in the last write before a crash cannot always be told from a torn write.
	if bits := byte(d.from(1, 255)); at >= 0 && bits != data[at] && m.disk.Rot(path, int64(at), bits) == nil {
		w.note("FAULT", "rot: %s, byte %d of %s", m.name, at, path)
		w.count("fault: rot in "+kind, 1)
	}
}

// aimInSegment often moves a position to the fields of its batch that no CRC covers.
// It spares the offset and the epoch of a file's last whole batch, which a start cannot
// put right if they came after the last checkpoint, and returns -1 for those.
func aimInSegment(d dice, data []byte, at int) int {
	const uncoveredBytes, atLength, atEpoch, atMagic = 17, 8, 12, 16
	for start := 0; start+record.HeaderSize <= len(data); {
		end := start + max(record.Batch(data[start:]).Size(), record.HeaderSize)
		if at >= end {
			start = end
			continue
		}
		if d.oneIn(2) {
			at = start + d.IntN(uncoveredBytes)
		}
		isLast := end+record.HeaderSize > len(data) || record.Batch(data[end:]).CheckCRC() != nil
		if field := at - start; isLast && (field < atLength || atEpoch <= field && field < atMagic) {
			return -1
		}
		break
	}
	return at
}

func filesIn(disk *vfs.Mem, dir string, depth int) (paths []string) {
	entries, _ := disk.List(dir)
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name); !e.IsDir && e.Size > 0 {
			paths = append(paths, path)
		} else if e.IsDir && depth > 1 {
			paths = append(paths, filesIn(disk, path, depth-1)...)
		}
	}
	return paths
}

// rotMetadata damages a voter's log while it is down.
func (w *world) rotMetadata(m *machine) {
	const syncedBytes = 100 // of its header and its snapshot
	path := filepath.Join(dataDir, "__cluster_metadata", quorum.FileName)
	if w.losePower(m); w.WriteCaching || !w.isVoter(m.id) {
		return
	}
	if data, _ := vfs.ReadFile(m.disk.Kill(), path, 1<<30); len(data) < syncedBytes || !w.losses.loseVote(m.id) {
		return
	}
	m.rotten.Store(true)
	_ = m.disk.Rot(path, w.faultDice.Int64N(syncedBytes), byte(w.faultDice.from(1, 255)))
	w.note("FAULT", "rot: the metadata log of %s", m.name)
	w.count("fault: rot in the metadata log", 1)
}

// loseVote reports whether the node may lose its metadata log, and notes it if so.
func (l *losses) loseVote(id kafka.NodeID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	may := l.voterMay(id)
	if may {
		l.voters[id] = time.Now()
	}
	return may
}
