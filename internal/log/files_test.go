package log

import (
	"errors"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/vfs"
)

// handlesOf makes a file of each name in a cache that keeps two open.
func handlesOf(t *testing.T, mem *vfs.Mem, names ...string) (handles []*Handle) {
	cache := NewFileCache(mem, 2)
	for _, name := range names {
		must(t, vfs.ReplaceFile(mem, name, []byte(name)))
		handles = append(handles, &Handle{cache: cache, path: name})
	}
	return handles
}

// duringOpen has fn run inside the next open of a file.
func duringOpen(mem *vfs.Mem, fn func()) {
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpOpen {
			mem.SetHook(nil)
			fn()
		}
		return nil
	})
}

func TestOthersGoOnWhileAFileIsOpened(t *testing.T) {
	mem := vfs.NewMem()
	files := handlesOf(t, mem, "/slow", "/other")
	duringOpen(mem, func() {
		must(t, files[1].use(vfs.File.Sync))
		must(t, files[0].acquire())
	})
	must(t, files[0].acquire())
	files[0].Release()
	must(t, files[0].File().Sync())
	files[0].Release()
	if cache := files[0].cache; cache.open != mem.OpenFiles() || files[0].users != 0 {
		t.Errorf("%d files are open, %d are counted, and the first has %d users", mem.OpenFiles(), cache.open, files[0].users)
	}
}

func TestAFileThatIsRetiredWhileItIsOpenedIsGone(t *testing.T) {
	for _, then := range []func(*vfs.Mem) error{
		func(mem *vfs.Mem) error { return mem.Remove("/a") },
		func(mem *vfs.Mem) error { return mem.Rename("/b", "/a") },
	} {
		mem := vfs.NewMem()
		file := handlesOf(t, mem, "/a", "/b")[0]
		duringOpen(mem, func() {
			file.retire()
			must(t, then(mem))
		})
		if err := file.acquire(); !errors.Is(err, ErrGone) || mem.OpenFiles() != 0 || file.cache.open != 0 {
			t.Errorf("%v, with %d files open and %d counted", err, mem.OpenFiles(), file.cache.open)
		}
	}
}

func TestTheCacheEndsWithinItsLimitAfterManyUsersAtOnce(t *testing.T) {
	mem := vfs.NewMem()
	files := handlesOf(t, mem, "/a", "/b", "/c", "/d", "/e")
	var users sync.WaitGroup
	for user := range 8 {
		users.Go(func() {
			for i := range 500 {
				h, got := files[(user+i*i)%len(files)], make([]byte, 2)
				if err := h.use(func(f vfs.File) error { _, err := f.ReadAt(got, 0); return err }); err != nil || string(got) != h.path {
					t.Errorf("%s gives %q, %v", h.path, got, err)
					return
				}
			}
		})
	}
	users.Wait()
	if cache := files[0].cache; cache.open != mem.OpenFiles() || cache.open > cache.limit {
		t.Errorf("%d files are open, and %d are counted", mem.OpenFiles(), cache.open)
	}
}
