package vfs

import "golang.org/x/sys/unix"

// AllocateAhead finds the blocks for a range beyond a file's end, and leaves its length.
// Truncating the file frees them. It only saves work, so a failure is of no consequence.
func AllocateAhead(f File, position, length int64) {
	if fd, ok := Descriptor(f); ok {
		_ = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, position, length)
	}
}

// XFS allocates ahead by itself, and Btrfs would no longer compress the file.
func gainsAhead(volume *unix.Statfs_t) bool { return volume.Type == unix.EXT4_SUPER_MAGIC }
