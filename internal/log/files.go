package log

import (
	"errors"
	"sync"

	"github.com/klamm-io/klamm/internal/vfs"
)

// ErrGone means that a segment was deleted or replaced after it was looked up.
// Looking again gives the current one.
var ErrGone = errors.New("the segment is gone")

// FileCache bounds the open segment and index files of any number of stores.
// Files that are in use stay open, also beyond the limit.
type FileCache struct {
	fs vfs.FS

	mu    sync.Mutex
	limit int
	open  int
	idle  Handle // the ring of open, unused files; idle.next was used longest ago
}

// NewFileCache returns a cache that keeps up to limit files open.
func NewFileCache(fsys vfs.FS, limit int) *FileCache {
	c := &FileCache{fs: fsys, limit: limit}
	c.idle.next, c.idle.prev = &c.idle, &c.idle
	return c
}

// SetLimit changes how many files stay open, and closes unused ones beyond that.
func (c *FileCache) SetLimit(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = limit
	c.shrinkTo(limit)
}

// shrinkTo closes unused files until at most n are open. The mutex is held.
func (c *FileCache) shrinkTo(n int) {
	for c.open > n && c.idle.next != &c.idle {
		closeQuietly(c.takeOldest())
	}
}

// takeOldest returns the unused file that is to be closed next, or nil. The mutex is held.
func (c *FileCache) takeOldest() vfs.File {
	oldest := c.idle.next
	if oldest == &c.idle {
		return nil
	}
	oldest.unlink()
	return oldest.detach()
}

func (c *FileCache) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shrinkTo(0)
}

// Handle is a file that is opened on demand.
type Handle struct {
	cache      *FileCache
	path       string
	file       vfs.File
	users      int32
	gone       bool
	prev, next *Handle
}

// File returns the open file. It is valid until Release.
func (h *Handle) File() vfs.File { return h.file }

func (h *Handle) acquire() error { return h.acquireWith(h.cache.fs.Open) }

// createAt makes the file under a path that it will be renamed from, or under
// its own, and acquires it.
func (h *Handle) createAt(path string) error {
	return h.acquireWith(func(string) (vfs.File, error) { return h.cache.fs.Create(path) })
}

func (h *Handle) acquireWith(open func(path string) (vfs.File, error)) error {
	c := h.cache
	c.mu.Lock()
	if h.gone || h.file != nil {
		defer c.mu.Unlock()
		return h.addUser()
	}
	var unwanted vfs.File
	if c.open >= c.limit {
		unwanted = c.takeOldest()
	}
	c.open++
	// Opening may wait for the disk, and every append and fetch needs the mutex.
	c.mu.Unlock()
	closeQuietly(unwanted)
	return h.adopt(open(h.path))
}

// adopt acquires the file after an attempt to open it, for which the cache has counted
// a place. Meanwhile another may have opened it too, or it may have been retired.
func (h *Handle) adopt(file vfs.File, err error) error {
	c := h.cache
	c.mu.Lock()
	if err == nil && !h.gone && h.file == nil {
		h.file, h.users = file, 1
		c.mu.Unlock()
		return nil
	}
	if c.open--; h.gone || h.file != nil {
		err = h.addUser()
	}
	c.mu.Unlock()
	closeQuietly(file)
	return err
}

// addUser is for a file that is open or gone. The mutex is held.
func (h *Handle) addUser() error {
	if h.gone {
		return ErrGone
	}
	if h.users == 0 {
		h.unlink()
	}
	h.users++
	return nil
}

// Release ends one use of the file.
func (h *Handle) Release() {
	c := h.cache
	var unwanted vfs.File
	c.mu.Lock()
	switch h.users--; {
	case h.users > 0:
	case h.gone || c.open > c.limit:
		unwanted = h.detach()
	default:
		h.prev, h.next = c.idle.prev, &c.idle
		h.prev.next, h.next.prev = h, h
	}
	c.mu.Unlock()
	// The last close of a deleted file frees its blocks, which takes a while.
	closeQuietly(unwanted)
}

// retire refuses all further use. Those who have the file open keep it.
func (h *Handle) retire() {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.gone = true
	if h.file != nil && h.users == 0 {
		h.unlink()
		closeQuietly(h.detach())
	}
}

// use runs fn on the open file.
func (h *Handle) use(fn func(vfs.File) error) error {
	if err := h.acquire(); err != nil {
		return err
	}
	defer h.Release()
	return fn(h.file)
}

func (h *Handle) unlink() {
	h.prev.next, h.next.prev = h.next, h.prev
	h.prev, h.next = nil, nil
}

func (h *Handle) detach() vfs.File {
	file := h.file
	h.file = nil
	h.cache.open--
	return file
}

// closeQuietly drops the error of a close: only a sync vouches for written
// bytes, and it reports their loss.
func closeQuietly(f vfs.File) {
	if f != nil {
		_ = f.Close()
	}
}
