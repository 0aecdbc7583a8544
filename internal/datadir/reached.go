package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/klamm-io/klamm/internal/vfs"
)

// ReachedName is the file that [Remember] writes.
const ReachedName = "metadata.reached"

// Note says how far the metadata had come: to which entry of its log, and to which
// record of which era. The zero value stands for no note.
type Note struct{ Index, Era, Records uint64 }

// Remember durably notes the metadata that the directory's partitions may come
// from. Metadata that has not come from it does not explain them.
func Remember(fsys vfs.FS, dir string, n Note) error {
	text := fmt.Appendf(nil, preamble+"index=%d\nera=%d\nrecords=%d\n", formatVersion, n.Index, n.Era, n.Records)
	return vfs.ReplaceFile(fsys, filepath.Join(dir, ReachedName), text)
}

// Reached returns what was last remembered.
func Reached(fsys vfs.FS, dir string) (Note, error) {
	path := filepath.Join(dir, ReachedName)
	text, err := vfs.ReadFile(fsys, path, maxIdentityBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Note{}, nil
	}
	if err != nil {
		return Note{}, fmt.Errorf("cannot use data directory %s: %w", dir, err)
	}
	if p, err := parse(text); err == nil && p.GetInt("version", 0) == formatVersion {
		era, err := strconv.ParseUint(p.GetString("era", ""), 10, 64)
		if n := (Note{p.GetUint64("index", 0), era, p.GetUint64("records", 0)}); err == nil && n.Index > 0 && n.Records > 0 {
			return n, nil
		}
	}
	return Note{}, fmt.Errorf("%s is damaged: remove it, if the controllers have their newest metadata", path)
}
