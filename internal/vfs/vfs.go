// Package vfs is the one door to the disk. [OS] is the real thing, and [Mem] is
// its twin in memory, which can crash and fail on demand.
//
// Only Sync and SyncDir may take simulated time, so a caller may hold a mutex
// across any other call, and never across those two.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// ErrLocked is returned by Lock when another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. A file's bytes survive a power loss once the file is
// synced, and its name once its directory is. Errors match fs.ErrNotExist and
// fs.ErrExist as those of package os do.
type FS interface {
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// Create opens a file for reading and writing, new or emptied.
	Create(path string) (File, error)
	// Mkdir makes one directory, whose parent must exist.
	Mkdir(path string) error
	// List returns a directory's entries, sorted by name.
	List(dir string) ([]Entry, error)
	// Rename moves a file or directory, replacing a file at the new path.
	Rename(from, to string) error
	// Remove deletes a file or an empty directory.
	Remove(path string) error
	// RemoveAll deletes a tree. A missing one is no error.
	RemoveAll(path string) error
	// SyncDir makes the directory's entries durable.
	SyncDir(dir string) error
	// OpenVolume returns the volume that holds dir, or errors.ErrUnsupported.
	OpenVolume(dir string) (Volume, error)
	// Lock takes an exclusive lock on a file, which it creates if need be.
	Lock(path string) (io.Closer, error)
	// Usage reports on the volume that holds dir.
	Usage(dir string) (Usage, error)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Preallocate grows the file to size with zeros and reserves the space.
	Preallocate(size int64) error
	// Sync makes the file's bytes and length durable. After a failure the
	// unsynced bytes may be gone although a second call succeeds.
	Sync() error
}

// Entry is one name in a directory.
type Entry struct {
	Name  string
	IsDir bool
	// IsLink marks a symbolic link. The other fields describe what it leads to.
	IsLink bool
	Size   int64 // of a file
}

// Usage is the size of a volume.
type Usage struct {
	TotalBytes  int64
	UsableBytes int64
	// GainsAhead says that [AllocateAhead] makes writing cheaper there.
	GainsAhead bool
}

// ReadFile returns a whole file, or an error if it is longer than maxBytes.
func ReadFile(fsys FS, path string, maxBytes int64) (data []byte, err error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if size > maxBytes {
		return nil, fmt.Errorf("%s has %d bytes, more than the limit of %d", path, size, maxBytes)
	}
	data = make([]byte, size)
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return data, nil
}

// TempSuffix marks the file that [ReplaceFile] writes first. A crash may leave
// one behind, and the next call overwrites it.
const TempSuffix = ".tmp"

// ReplaceFile durably gives path the content data. After a crash the file holds
// either all of data or what it held before.
func ReplaceFile(fsys FS, path string, data []byte) error {
	f, err := fsys.Create(path + TempSuffix)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(path+TempSuffix, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}
