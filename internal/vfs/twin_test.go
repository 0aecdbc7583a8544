package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step does one random operation and describes its outcome.
func step(rng *rand.Rand, fsys FS, root string) string {
	names := []string{"a", "b", "d/a", "d/b"}
	path := filepath.Join(root, names[rng.IntN(len(names))])
	other := filepath.Join(root, names[rng.IntN(len(names))])
	at, data := rng.Int64N(2000), bytes.Repeat([]byte{byte(rng.Uint32())}, 1+rng.IntN(1500))
	edit := func(open func(string) (File, error), fn func(File) error) error {
		f, err := open(path)
		if err != nil {
			return err
		}
		return errors.Join(fn(f), f.Sync(), f.Close())
	}
	write := func(f File) error { _, err := f.WriteAt(data, at); return err }
	var err error
	switch rng.IntN(9) {
	case 0:
		err = edit(fsys.Create, write)
	case 1, 2:
		err = edit(fsys.Open, write)
	case 3:
		err = edit(fsys.Open, func(f File) error { return f.Truncate(at) })
	case 4:
		err = edit(fsys.Open, func(f File) error { return f.Preallocate(at + 1) })
	case 5:
		err = fsys.Rename(path, other)
	case 6:
		err = fsys.Remove(path)
	case 7:
		err = fsys.Mkdir(filepath.Join(root, "d"))
	case 8:
		err = fsys.RemoveAll(filepath.Join(root, "d"))
	}
	content, _ := ReadFile(fsys, path, 1<<20)
	entries, _ := fsys.List(root)
	return fmt.Sprintf("%t %t %t %v %x", err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist), entries, content)
}

func TestMemBehavesAsTheRealFileSystem(t *testing.T) {
	dir, mem := t.TempDir(), NewMem()
	a, b := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(1, 1))
	for i := range 600 {
		if want, got := step(a, OS{}, dir), step(b, mem, "/"); got != want {
			t.Fatalf("step %d: memory gives %.200s, the disk %.200s", i, got, want)
		}
	}
}

func TestLockHasOneHolder(t *testing.T) {
	for fsys, path := range map[FS]string{OS{}: filepath.Join(t.TempDir(), "lock"), NewMem(): "/lock"} {
		first, err := fsys.Lock(path)
		must(t, err)
		if _, err := fsys.Lock(path); !errors.Is(err, ErrLocked) {
			t.Errorf("%T: second lock: %v", fsys, err)
		}
		must(t, first.Close())
		second, err := fsys.Lock(path)
		must(t, err)
		must(t, second.Close())
	}
}

func TestCrashKeepsSyncedBytesAndDamagesTheRest(t *testing.T) {
	mem := NewMem()
	old, tail := bytes.Repeat([]byte("o"), 700), bytes.Repeat([]byte("n"), 3000)
	must(t, ReplaceFile(mem, "/f", old))
	f, err := mem.Open("/f")
	must(t, err)
	_, err = f.WriteAt(tail, int64(len(old)))
	must(t, err)
	_, err = mem.Create("/unsynced")
	must(t, err)

	seen := map[string]bool{}
	for seed := range uint64(200) {
		clone := mem.Kill().Crash(rand.New(rand.NewPCG(seed, 0)))
		got, err := ReadFile(clone, "/f", 1<<20)
		must(t, err)
		rest, ok := bytes.CutPrefix(got, old)
		switch {
		case !ok:
			t.Fatalf("seed %d lost synced bytes", seed)
		case bytes.Contains(rest, []byte("\x00n")):
			seen["hole"] = true
		case len(rest) == 0:
			seen["dropped"] = true
		case len(rest) < len(tail):
			seen["torn"] = true
		default:
			seen["whole"] = true
		}
		_, err = clone.Open("/unsynced")
		seen[fmt.Sprint("name kept: ", err == nil)] = true
	}
	if len(seen) != 6 {
		t.Errorf("crashes gave only %v", seen)
	}
}

func TestRetriedSyncDoesNotSaveTheBytes(t *testing.T) {
	mem := NewMem()
	must(t, ReplaceFile(mem, "/f", []byte("old")))
	f, err := mem.Open("/f")
	must(t, err)
	_, err = f.WriteAt([]byte("new"), 0)
	must(t, err)
	mem.SetHook(func(Op) error { return errors.New("disk fault") })
	if f.Sync() == nil {
		t.Fatal("the hook did not fail the sync")
	}
	mem.SetHook(nil)
	must(t, f.Sync())
	if got, _ := ReadFile(mem.Crash(nil), "/f", 10); string(got) != "old" {
		t.Errorf("the disk holds %q", got)
	}
}

func TestReplaceFileIsAtomic(t *testing.T) {
	mem, rng := NewMem(), rand.New(rand.NewPCG(2, 2))
	old, fresh := bytes.Repeat([]byte("o"), 2000), bytes.Repeat([]byte("n"), 3000)
	must(t, MkdirAll(mem, "/a/b"))
	must(t, ReplaceFile(mem, "/a/b/f", old))
	mem.SetHook(func(op Op) error {
		for range 30 {
			if got, err := ReadFile(mem.Crash(rng), "/a/b/f", 1<<20); !bytes.Equal(got, old) && !bytes.Equal(got, fresh) {
				t.Errorf("a crash before %s leaves %d bytes (%v)", op.Kind, len(got), err)
			}
		}
		return nil
	})
	must(t, ReplaceFile(mem, "/a/b/f", fresh))
	if got, _ := ReadFile(mem.Crash(nil), "/a/b/f", 1<<20); !bytes.Equal(got, fresh) {
		t.Error("the new content is not durable")
	}
}
