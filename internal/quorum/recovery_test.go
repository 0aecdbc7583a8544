package quorum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	testDir  = "/metadata"
	testFile = testDir + "/" + FileName
)

// list is a machine whose state is the entries it has seen.
type list struct {
	entries []string
	applied int // by Apply, as opposed to Restore
}

func (l *list) Restore(_ Index, snapshot []byte) error {
	l.entries = strings.Fields(string(snapshot))
	return nil
}

func (l *list) Apply(_ Index, entry []byte) error {
	if len(entry) == 0 {
		return nil
	}
	l.entries = append(l.entries, string(entry))
	l.applied++
	return nil
}

func (l *list) Snapshot() []byte { return []byte(strings.Join(l.entries, " ")) }

func testOptions(fsys vfs.FS) Options {
	return Options{FS: fsys, Dir: testDir, NodeID: 1, Logger: slog.New(slog.DiscardHandler), SnapshotAfterBytes: 2000}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, fsys vfs.FS) (*Node, *list) {
	tb.Helper()
	l := new(list)
	n, err := Open(testOptions(fsys), l)
	check(tb, err)
	tb.Cleanup(n.Halt)
	return n, l
}

// recovered returns what a node finds, and checks that it can go on from there.
func recovered(tb testing.TB, mem *vfs.Mem) []string {
	tb.Helper()
	n, l := open(tb, mem)
	found := slices.Clone(l.entries)
	check(tb, commit(n, "more"))
	if _, again := open(tb, mem.Crash(nil)); !slices.Equal(again.entries, append(slices.Clone(found), "more")) {
		tb.Fatalf("a commit after recovery left %d entries, want %d", len(again.entries), len(found)+1)
	}
	return found
}

// someEntries vary in size, so that writes end anywhere in a sector and span several.
func someEntries(n int) []string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = strconv.Itoa(i) + strings.Repeat("x", i*i*37%1300)
	}
	return entries
}

func fileOf(tb testing.TB, fsys vfs.FS) []byte {
	tb.Helper()
	data, err := vfs.ReadFile(fsys, testFile, maxFileBytes)
	check(tb, err)
	return data
}

func withFile(tb testing.TB, data []byte) *vfs.Mem {
	tb.Helper()
	mem := vfs.NewMem()
	check(tb, vfs.MkdirAll(mem, testDir))
	check(tb, vfs.ReplaceFile(mem, testFile, data))
	return mem
}

func logOf(tb testing.TB, entries ...string) []byte {
	tb.Helper()
	mem := vfs.NewMem()
	n, _ := open(tb, mem)
	for _, entry := range entries {
		check(tb, commit(n, entry))
	}
	return fileOf(tb, mem)
}

func TestACrashAtEveryStepKeepsAllAcknowledgedEntries(t *testing.T) {
	entries, acknowledged, snapshots := someEntries(24), 0, 0
	mem, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 2))
	verify := func(op vfs.Op) error {
		if op.Kind == vfs.OpRename {
			snapshots++
		}
		survivors := []*vfs.Mem{mem.Kill(), mem.Crash(nil)}
		for range 6 {
			survivors = append(survivors, mem.Crash(rng))
		}
		for _, survivor := range survivors {
			found := recovered(t, survivor)
			if len(found) < acknowledged || len(found) > acknowledged+1 || !slices.Equal(found, entries[:len(found)]) {
				t.Fatalf("before %s of %s: found %d entries, and %d were acknowledged", op.Kind, op.Path, len(found), acknowledged)
			}
		}
		return nil
	}
	mem.SetHook(verify)

	n, _ := open(t, mem)
	for i, entry := range entries {
		check(t, commit(n, entry))
		acknowledged++
		if i%7 == 6 {
			check(t, n.Close())
			n, _ = open(t, mem)
		}
	}
	check(t, verify(vfs.Op{Kind: "the end"}))
	if snapshots < 3 {
		t.Errorf("only %d files were renamed into place, so snapshots were hardly tested", snapshots)
	}
	if check(t, n.Close()); mem.OpenFiles() != 0 {
		t.Errorf("%d files are still open", mem.OpenFiles())
	}
}

func TestAFailedStepStopsTheNodeAndLosesNothing(t *testing.T) {
	entries := someEntries(12)
	for failAt, failed := 0, true; failed; failAt++ {
		mem, steps, acknowledged := vfs.NewMem(), 0, 0
		failed = false
		mem.SetHook(func(op vfs.Op) error {
			if failed && op.Mutates() {
				t.Fatalf("step %d failed, and %s of %s followed", failAt, op.Kind, op.Path)
			}
			if steps++; steps > failAt {
				failed = true
				return syscall.EIO
			}
			return nil
		})
		n, err := Open(testOptions(mem), new(list))
		if err == nil {
			for _, entry := range entries {
				if err = commit(n, entry); err == nil {
					acknowledged++
				}
			}
			check(t, n.Close())
		}
		if failed != errors.Is(err, syscall.EIO) || mem.OpenFiles() != 0 {
			t.Fatalf("step %d: error %v, %d files open", failAt, err, mem.OpenFiles())
		}
		// A restart without a reboot can read bytes that never reached the disk.
		for _, survivor := range []*vfs.Mem{mem.Kill(), mem.Crash(nil)} {
			if found := recovered(t, survivor); len(found) < acknowledged || !slices.Equal(found, entries[:len(found)]) {
				t.Fatalf("step %d: found %d entries, and %d were acknowledged", failAt, len(found), acknowledged)
			}
		}
	}
}

func TestDamageToSyncedBytesStopsTheStart(t *testing.T) {
	good := logOf(t, "first", "second", "last")
	refused := func(what string, data []byte) {
		t.Helper()
		mem := withFile(t, data)
		if _, err := Open(testOptions(mem), new(list)); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), testFile) {
			t.Fatalf("%s: got %v, want an error that calls the file damaged", what, err)
		}
		if !bytes.Equal(fileOf(t, mem), data) {
			t.Fatalf("%s: the file was changed", what)
		}
	}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		refused(fmt.Sprint("byte ", i, " flipped"), flipped)
		refused(fmt.Sprint("cut at ", i), good[:i])
	}
}

func TestATornTailIsCut(t *testing.T) {
	tail := bytes.Repeat([]byte("torn"), 200)
	mem := withFile(t, append(logOf(t, "a", "b"), tail...))
	if found := recovered(t, mem); !slices.Equal(found, []string{"a", "b"}) {
		t.Errorf("found %q", found)
	}
	if bytes.Contains(fileOf(t, mem), []byte("torn")) {
		t.Error("the tail is still there")
	}
}

func TestAForeignLogIsRefusedUntouched(t *testing.T) {
	newer := logOf(t, "a")
	binary.BigEndian.PutUint32(newer[8:], formatVersion+1)
	binary.BigEndian.PutUint32(newer[32:], checksum(newer[:32]))
	otherNode := header{nodeID: 2, raftID: 7, syncedBytes: headerBytes}.encode()
	one := new(uint64(1))
	r := newRoster([]member{{raftID: 7, nodeID: 1, voter: true}, {raftID: 8, nodeID: 2, voter: true}}, "")
	snapshot := &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: one, Term: one, ConfState: r.confState()}, Data: r.encode()}
	cluster, _, err := encodeFile(header{nodeID: 1, raftID: 7}, snapshot, nil, &raftpb.HardState{Term: one, Commit: one})
	check(t, err)

	for want, data := range map[string][]byte{"format is version 2": newer, "belongs to node 2": otherNode, "several nodes": cluster} {
		mem := withFile(t, data)
		if _, err := Open(testOptions(mem), new(list)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if !bytes.Equal(fileOf(t, mem), data) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestALaterEntryReplacesUncommittedOnes(t *testing.T) {
	c, err := decodeFile(logOf(t))
	check(t, err)
	last, term := c.last()
	entry := func(after, term uint64, data string) *raftpb.Entry {
		return &raftpb.Entry{Index: new(last + after), Term: &term, Data: []byte(data)}
	}
	c.entries = append(c.entries, entry(1, term, "kept"), entry(2, term, "lost"), entry(3, term, "lost"), entry(2, term+1, "new"))
	data, _, err := encodeFile(c.header, c.snapshot, c.entries, &raftpb.HardState{Term: new(term + 1), Commit: &last})
	check(t, err)
	if found := recovered(t, withFile(t, data)); !slices.Equal(found, []string{"kept", "new"}) {
		t.Errorf("found %q", found)
	}
}

// FuzzRecovery puts right the checksums of what it is given, to reach the rules
// behind them.
func FuzzRecovery(f *testing.F) {
	f.Add(logOf(f), true)
	f.Add(logOf(f, "a", "b"), true)
	f.Add(logOf(f, someEntries(6)...), false)
	f.Fuzz(func(t *testing.T, data []byte, reseal bool) {
		if data = slices.Clone(data); reseal && len(data) >= headerBytes {
			binary.BigEndian.PutUint64(data[24:], uint64(len(data)))
			binary.BigEndian.PutUint32(data[32:], checksum(data[:32]))
			for rest := data[headerBytes:]; len(rest) >= frameHeaderBytes; {
				size := min(frameHeaderBytes+int(binary.BigEndian.Uint32(rest[4:])), len(rest))
				binary.BigEndian.PutUint32(rest, checksum(rest[4:size]))
				rest = rest[size:]
			}
		}
		mem := withFile(t, data)
		n, err := Open(testOptions(mem), new(list))
		if err != nil {
			if !bytes.Equal(fileOf(t, mem), data) {
				t.Fatalf("refused with %v, and changed", err)
			}
			return
		}
		defer n.Halt()
		check(t, commit(n, "more"))
		if _, l := open(t, mem.Crash(nil)); l.entries[len(l.entries)-1] != "more" {
			t.Fatal("a commit after recovery was lost")
		}
	})
}

func commit(n *Node, entry string) error {
	status, _ := n.Status()
	return n.Commit(status.Term, []byte(entry))
}
