package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// MkdirAll durably makes dir and any parents that it lacks.
func MkdirAll(fsys FS, dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A directory that exists already may be the unsynced work of a process that
	// was killed. Its parent may also be closed to us, and is then not our work.
	if syncErr := fsys.SyncDir(parent); err == nil || !errors.Is(syncErr, fs.ErrPermission) {
		return syncErr
	}
	return nil
}
