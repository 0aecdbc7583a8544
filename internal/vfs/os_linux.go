package vfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// noAccessTime spares each read that follows a write an update of the inode.
const noAccessTime = unix.O_NOATIME

// Sync uses fdatasync, which leaves out the modification time.
func (f *osFile) Sync() error {
	err := f.call("fdatasync", func() error { return unix.Fdatasync(f.fd) })
	if err != nil {
		// The pages that were not written stay in the cache as clean ones, where the
		// next process would take them for what the disk holds.
		_ = unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
	}
	return err
}

func (f *osFile) Preallocate(size int64) error {
	err := f.call("fallocate", func() error { return unix.Fallocate(f.fd, 0, 0, size) })
	if errors.Is(err, unix.EOPNOTSUPP) {
		return f.growTo(size)
	}
	return err
}

func (f *osFile) call(name string, syscall func() error) error {
	for {
		switch err := syscall(); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
