package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/nowait"
)

// Records may be private, so other users get no access.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the operating system's file system.
type OS struct{}

// Open implements [FS].
func (OS) Open(path string) (File, error) { return openFile(path, os.O_RDWR) }

// Create implements [FS].
func (OS) Create(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Mkdir implements [FS].
func (OS) Mkdir(path string) error { return os.Mkdir(path, dirMode) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// RemoveAll implements [FS].
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }

// List implements [FS]. It follows symbolic links.
func (OS) List(dir string) ([]Entry, error) {
	fd, err := openUntimed(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	found, err := f.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, e := range found {
		entry := Entry{Name: e.Name(), IsDir: e.IsDir(), IsLink: e.Type() == fs.ModeSymlink}
		if !entry.IsDir {
			// From the directory on, the kernel has one name to look up and not a path.
			var st unix.Stat_t
			err := uninterrupted(func() error { return unix.Fstatat(fd, entry.Name, &st, 0) })
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return nil, &fs.PathError{Op: "stat", Path: filepath.Join(dir, entry.Name), Err: err}
			}
			entry.IsDir, entry.Size = st.Mode&unix.S_IFMT == unix.S_IFDIR, st.Size
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Lock implements [FS]. The kernel drops the lock when the process ends.
func (OS) Lock(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, f.Close())
	}
	return f, nil
}

// Usage implements [FS].
func (OS) Usage(dir string) (Usage, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return Usage{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(st.Bsize)
	return Usage{TotalBytes: int64(st.Blocks * block), UsableBytes: int64(st.Bavail * block), GainsAhead: gainsAhead(&st)}, nil
}

type osFile struct {
	*os.File
	fd int
}

func openFile(path string, flag int) (File, error) {
	fd, err := openUntimed(path, flag)
	if err != nil {
		return nil, err
	}
	return &osFile{File: os.NewFile(uintptr(fd), path), fd: fd}, nil
}

// openUntimed leaves the time of the last access alone, if it may.
func openUntimed(path string, flag int) (int, error) {
	fd, err := openDescriptor(path, flag|noAccessTime)
	if errors.Is(err, fs.ErrPermission) {
		return openDescriptor(path, flag) // only a file's owner may ask for that
	}
	return fd, err
}

// openDescriptor spares the five system calls with which os.OpenFile finds out
// that a file cannot be polled.
func openDescriptor(path string, flag int) (fd int, err error) {
	err = uninterrupted(func() (err error) {
		fd, err = unix.Open(path, flag|unix.O_CLOEXEC, fileMode)
		return err
	})
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func uninterrupted(syscall func() error) error {
	for {
		if err := syscall(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (f *osFile) ReadAt(p []byte, position int64) (int, error) {
	cached := nowait.ReadCached(f.fd, p, position)
	if cached > 0 && cached == len(p) {
		return cached, nil
	}
	n, err := f.File.ReadAt(p[cached:], position+int64(cached))
	return cached + n, err
}

// Close keeps the descriptor's number from reaching the file that gets it next.
func (f *osFile) Close() error {
	f.fd = -1
	return f.File.Close()
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Descriptor returns the kernel's number for an open file, for sendfile. A file
// in memory has none.
func Descriptor(f File) (fd int, ok bool) {
	if f, ok := f.(*osFile); ok {
		return f.fd, true
	}
	return 0, false
}

// Evicted reports whether a part of a range is known not to be in the page cache.
func Evicted(f File, position int64, length int) bool {
	fd, ok := Descriptor(f)
	if !ok {
		return false
	}
	cached, known := nowait.Cached(fd, position, length)
	return known && !cached
}

// growTo is Preallocate where space cannot be reserved.
func (f *osFile) growTo(size int64) error {
	now, err := f.Size()
	if err != nil || now >= size {
		return err
	}
	return f.Truncate(size)
}
