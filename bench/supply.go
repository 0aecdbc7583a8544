//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// supplyLeadBytes is set free ahead of the need: more than is written in supplyTick.
	supplyLeadBytes = 48 << 20
	supplyTick      = 5 * time.Millisecond
	supplyStepBytes = 2 << 20 // a huge page
)

// A supply is memory that is set free just before the page cache needs it. The package
// comment says why. The zero value holds none.
type supply struct {
	steps [][]byte
}

// during runs work, which takes up to size bytes of page cache and starts with no dirty pages.
func (s *supply) during(dir string, size int64, work func() error) error {
	if err := errors.Join(syncVolume(dir), s.fill(size+size/2+supplyLeadBytes)); err != nil {
		return err
	}
	if err := s.release(supplyLeadBytes); err != nil {
		return err
	}
	level, err := freeMemory()
	if err != nil {
		return err
	}
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- s.keepFree(level, stop) }()
	err = work()
	close(stop)
	return errors.Join(err, <-stopped)
}

// keepFree makes up for what the machine uses, for as long as the supply lasts.
func (s *supply) keepFree(level int64, stop <-chan struct{}) error {
	ticker := time.NewTicker(supplyTick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-stop:
			return nil
		}
		free, err := freeMemory()
		if err == nil {
			err = s.release(level - free)
		}
		if err != nil {
			return err
		}
	}
}

func (s *supply) fill(size int64) error {
	for int64(len(s.steps))*supplyStepBytes < size {
		step, err := unix.Mmap(-1, 0, supplyStepBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return fmt.Errorf("taking memory for the page cache: %w", err)
		}
		s.steps = append(s.steps, step)
		_ = unix.Madvise(step, unix.MADV_HUGEPAGE) // small pages only take longer to free
		for at := 0; at < len(step); at += os.Getpagesize() {
			step[at] = 1
		}
	}
	return nil
}

func (s *supply) release(size int64) error {
	for ; size >= supplyStepBytes && len(s.steps) > 0; size -= supplyStepBytes {
		last := len(s.steps) - 1
		if err := unix.Munmap(s.steps[last]); err != nil {
			return err
		}
		s.steps = s.steps[:last]
	}
	return nil
}

func (s *supply) close() error { return s.release(int64(len(s.steps)) * supplyStepBytes) }

func freeMemory() (int64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return int64(info.Freeram) * int64(info.Unit), err
}

func syncVolume(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
