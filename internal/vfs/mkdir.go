package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MkdirAll durably makes dir and any parents that it lacks.
func MkdirAll(fsys FS, dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if parent == dir {
		return nil
	}
	if err := MkdirAll(fsys, parent); err != nil {
		return err
	}
	err := fsys.Mkdir(dir)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A directory that exists may be the unsynced work of a process that was killed.
	// It is not if its parent is closed to us, or on a volume that cannot sync.
	syncErr := fsys.SyncDir(parent)
	if err != nil && (errors.Is(syncErr, fs.ErrPermission) || errors.Is(syncErr, syscall.EINVAL) || errors.Is(syncErr, syscall.EROFS)) {
		return nil
	}
	return syncErr
}
