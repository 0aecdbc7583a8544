package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/vfs"
)

// ReachedName is the file that [Remember] writes.
const ReachedName = "metadata.reached"

// Remember durably notes that the directory's partitions may come from the
// metadata log's entry at index. Metadata from before it does not explain them.
func Remember(fsys vfs.FS, dir string, index uint64) error {
	return vfs.ReplaceFile(fsys, filepath.Join(dir, ReachedName), fmt.Appendf(nil, preamble+"index=%d\n", formatVersion, index))
}

// Reached returns the index last remembered, or 0.
func Reached(fsys vfs.FS, dir string) (uint64, error) {
	path := filepath.Join(dir, ReachedName)
	text, err := vfs.ReadFile(fsys, path, maxIdentityBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot use data directory %s: %w", dir, err)
	}
	p, err := parse(text)
	if err != nil || p.GetInt("version", 0) != formatVersion || p.GetUint64("index", 0) == 0 {
		return 0, fmt.Errorf("%s is damaged: remove it, if the controllers have their newest metadata", path)
	}
	return p.GetUint64("index", 0), nil
}
