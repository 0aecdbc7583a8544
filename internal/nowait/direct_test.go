//go:build linux && (amd64 || arm64)

package nowait

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A hole has no pages in the cache until it is read, on any file system.
func TestRangeWithAMissingPageIsNotTakenForCached(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "f"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	const far = 64 << 20
	for _, at := range []int64{0, far} {
		if _, err := f.WriteAt([]byte("data"), at); err != nil {
			t.Fatal(err)
		}
	}
	fd := int(f.Fd())
	canTell := unix.Cachestat(uint(fd), &unix.CachestatRange{}, new(unix.Cachestat_t), 0) == nil && isCached(fd, 0, 1)
	if isCached(fd, 0, far+4) || isCached(fd, far-maxBytes, maxBytes+4) || isCached(fd, far+1, 3) != canTell {
		t.Error("the cache was misjudged")
	}
	p := make([]byte, 8)
	if n := ReadCached(fd, p, far+1); n > 3 || string(p[:n]) != "ata"[:n] {
		t.Errorf("read %q", p[:n])
	}
}
