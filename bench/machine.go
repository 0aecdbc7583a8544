//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// describeMachine also checks that dir has room for the run.
func describeMachine(dir string, neededBytes int64) (string, error) {
	var disk unix.Statfs_t
	var info unix.Sysinfo_t
	var system unix.Utsname
	if err := errors.Join(unix.Statfs(dir, &disk), unix.Sysinfo(&info), unix.Uname(&system)); err != nil {
		return "", err
	}
	if free := float64(disk.Bavail) * float64(disk.Bsize); free < float64(neededBytes) {
		return "", fmt.Errorf("the run needs %.1f GB, but %s has %.1f GB free (choose another place with -dir)", float64(neededBytes)/1e9, dir, free/1e9)
	}
	processor, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		processor = runtime.GOARCH
	}
	text := fmt.Sprintf("%d cores (%s), %.0f GB of memory, Linux %s, %s.", runtime.NumCPU(), processor,
		float64(info.Totalram)*float64(info.Unit)/1e9, unix.ByteSliceToString(system.Release[:]), runtime.Version())
	if disk.Type == unix.TMPFS_MAGIC {
		text += " The data is on tmpfs, where a sync costs nothing (choose a disk with -dir)."
	}
	return text, nil
}

func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// The fields of /proc/PID/status for memoryMB.
const (
	resident     = "VmRSS"
	peakResident = "VmHWM"
)

func memoryMB(pid int, field string) (float64, error) {
	value, err := procField(fmt.Sprintf("/proc/%d/status", pid), field)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	return kibibytes * 1024 / 1e6, err
}

// takePeakMB returns the most that a process has had resident since the last call.
func takePeakMB(pid int) (float64, error) {
	const resetPeak = "5"
	peak, err := memoryMB(pid, peakResident)
	return peak, errors.Join(err, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0))
}

// evictSegments takes the node's log out of the page cache.
func (n *node) evictSegments() error {
	for path := range n.segments() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// levelPageCache is a [supply] for writes that are small or short. It leaves no dirty
// pages, and more than size bytes of memory that were in use a moment ago.
func levelPageCache(dir string, size int64) error {
	scratch, err := os.CreateTemp(dir, "scratch-")
	if err != nil {
		return err
	}
	err = unix.Syncfs(int(scratch.Fd()))
	piece := make([]byte, 1<<20)
	for left := size + size/2; left > 0 && err == nil; left -= int64(len(piece)) {
		_, err = scratch.Write(piece)
	}
	return errors.Join(err, os.Remove(scratch.Name()), scratch.Close())
}
