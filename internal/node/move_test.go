package node_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/memnet"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// moveWreck is a disk as a crash during a move left it, and how many records it owes.
type moveWreck struct {
	what string
	disk *vfs.Mem
	owed int
}

func TestACrashDuringAMoveBetweenDirectoriesLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i, w := range append(collectMoveWrecks(t, -1), collectMoveWrecks(t, 1)...) {
			// A directory that has gone too may take the partition offline, and nothing from it.
			w.check(t, w.disk.Kill(), []string{"/a", "/b"}[i/2%2])
			w.check(t, w.disk, "/a,/b")
		}
	})
}

func moveSettings(dirs string) []string {
	return []string{"log.dirs=" + dirs, "metadata.log.dir=/metadata"}
}

func collectMoveWrecks(t *testing.T, acks int16) (wrecks []moveWreck) {
	var mu sync.Mutex
	var synced, written int
	mem, luck := vfs.NewMem(), rand.New(rand.NewPCG(*crashSeed, 3))
	f := start(t, mem, moveSettings("/a,/b")...)
	f.CreateTopic("t", 1)
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
			time.Sleep(time.Millisecond) // so that writes arrive at every step
			mu.Lock()
			defer mu.Unlock()
			at := fmt.Sprintf("%d, before %s %s", len(wrecks), op.Kind, op.Path)
			wrecks = append(wrecks, moveWreck{"power loss " + at, mem.Crash(luck), synced}, moveWreck{"kill " + at, mem.Kill(), written})
		}
		return nil
	})
	for n := 0; !strings.Contains(f.output.String(), "moved a partition") || n%3 != 0; n++ {
		if n == 2 {
			f.Do(&kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
				Dir: "/b", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "t", Partitions: []int32{0}}},
			}}})
		}
		req := wiretest.ProduceRequest("t", acks, wiretest.Batch(nil, strconv.Itoa(n)))
		f.Send(req)
		want(t, "the write", produced(f.Conn, req), fmt.Sprintf("[0 %d]", n))
		mu.Lock()
		if written = n + 1; acks == -1 {
			synced = written
		}
		mu.Unlock()
		time.Sleep(time.Millisecond)
	}
	f.stop()
	return wrecks
}

func (w moveWreck) check(t *testing.T, disk *vfs.Mem, dirs string) {
	f, err := tryStart(t, new(memnet.Network), disk, moveSettings(dirs)...)
	if err != nil {
		t.Fatalf("%s, with %s: %v", w.what, dirs, err)
	}
	defer f.stop()
	if code := f.Fetch("t", 0, 0).ErrorCode; code == kerr.KafkaStorageError.Code && dirs != "/a,/b" {
		return
	}
	got, owed := f.Values("t", 0), make([]string, w.owed)
	for n := range owed {
		owed[n] = strconv.Itoa(n)
	}
	if !slices.Equal(got[:min(len(got), w.owed)], owed) || t.Failed() || strings.Contains(f.output.String(), "level=ERROR") {
		t.Fatalf("%s, with %s: got %v, and %d were acknowledged\n%s", w.what, dirs, got, w.owed, &f.output)
	}
}
