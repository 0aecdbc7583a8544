//go:build !linux

package vfs

import "golang.org/x/sys/unix"

// AllocateAhead is of use only on Linux.
func AllocateAhead(File, int64, int64) {}

func gainsAhead(*unix.Statfs_t) bool { return false }
