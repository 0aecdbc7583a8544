//go:build linux

package main

import (
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestEveryThreadIsChargedExceptACompilers(t *testing.T) {
	const work = 300 * time.Millisecond
	for name, charged := range map[string]bool{"data-plane": true, "C2 CompilerThre": false} {
		c, err := costOf(t.Context(), []int{os.Getpid()}, func() error {
			spun := make(chan error)
			go func() {
				runtime.LockOSThread() // never unlocked, so the thread and its name end with the test
				spun <- spin(name, work)
				<-t.Context().Done()
			}()
			return <-spun
		})
		if err != nil || (c.cpu > work/2) != charged {
			t.Errorf("%s of CPU in the thread %q cost %s, %v", work, name, c.cpu, err)
		}
	}
}

// spin names the calling thread and uses CPU time on it.
func spin(name string, work time.Duration) error {
	began, err := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	if err == nil {
		err = os.WriteFile("/proc/thread-self/comm", []byte(name), 0)
	}
	for now := began; err == nil && now-began < work; {
		now, err = readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	}
	return err
}
