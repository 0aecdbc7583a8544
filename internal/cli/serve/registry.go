package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A server that a stop command may end has a file in the registry, and holds a
// lock on it. The kernel says which process holds a lock, and drops the lock with
// the process, so a process id that has been used again is never signalled.

const (
	entryVersion  = 1
	entrySuffix   = ".json"
	maxEntryBytes = 4 << 10

	stopPatience, stopPoll = 2 * time.Minute, 10 * time.Millisecond
)

// Entry describes a running server.
type Entry struct {
	Version int          `json:"version"`
	Kind    string       `json:"kind"`
	NodeID  kafka.NodeID `json:"nodeId"`
	Roles   []string     `json:"roles"` // sorted
}

// registryDirs returns the places of this user's registry, the better one first.
// A home directory may be shared by machines, and a service's may be read-only.
func registryDirs() (dirs []string) {
	host, _ := os.Hostname() // without one, the name is only shorter
	name := "servers-" + strings.ReplaceAll(host, "/", "_")
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".local", "state", "klamm", name))
	}
	return append(dirs, filepath.Join(os.TempDir(), fmt.Sprintf("klamm-%d-%s", os.Getuid(), name)))
}

// checkPrivate refuses a directory that another user could have filled.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() || info.Mode()&0o022 != 0 {
		return fmt.Errorf("%s is not a directory that only this user can write to", dir)
	}
	return nil
}

// register lists this process until it calls leave, or ends.
func register(e Entry) (leave func(), err error) {
	for _, dir := range registryDirs() {
		leave, failure := registerIn(dir, e)
		if failure == nil {
			return leave, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}

func registerIn(dir string, e Entry) (leave func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := checkPrivate(dir); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	// It gets its name once it is locked and whole.
	path := file.Name() + entrySuffix
	e.Version = entryVersion
	err = errors.Join(syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}), json.NewEncoder(file).Encode(e))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	return func() { _, _ = os.Remove(path), file.Close() }, nil
}

// holder returns the process that has the file locked. Its id is 0 if it is in
// another namespace of ids.
func holder(file *os.File) (pid int, held bool, err error) {
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)
	return int(lock.Pid), lock.Type != syscall.F_UNLCK, err
}

// Stop signals the registered servers that match, and waits until they have
// stopped. It returns how many there were.
func Stop(ctx context.Context, signal syscall.Signal, matches func(Entry) bool) (int, error) {
	var signalled []*os.File
	var failures []error
	for _, path := range entryPaths() {
		file, err := os.Open(path)
		if err == nil {
			defer file.Close()
			var sent bool
			if sent, err = signalHolder(file, signal, matches); sent {
				signalled = append(signalled, file)
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	for _, file := range signalled {
		failures = append(failures, awaitRelease(ctx, file))
	}
	return len(signalled), errors.Join(failures...)
}

func entryPaths() (paths []string) {
	for _, dir := range registryDirs() {
		if checkPrivate(dir) != nil {
			continue // no server has registered there
		}
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if strings.HasSuffix(e.Name(), entrySuffix) {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
	}
	return paths
}

func signalHolder(file *os.File, signal syscall.Signal, matches func(Entry) bool) (sent bool, err error) {
	pid, held, err := holder(file)
	if err != nil {
		return false, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if !held {
		return false, os.Remove(file.Name()) // its server was killed
	}
	var e Entry
	if err := json.NewDecoder(io.LimitReader(file, maxEntryBytes)).Decode(&e); err != nil {
		return false, fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	if pid <= 0 || !matches(e) {
		return false, nil
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { _ = process.Release() }()
	// On Linux the handle now stands for one process, which this shows to be the server.
	if again, held, err := holder(file); err != nil || !held || again != pid {
		return false, err
	}
	if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return false, fmt.Errorf("cannot stop process %d: %w", pid, err)
	}
	return true, nil
}

func awaitRelease(ctx context.Context, file *os.File) error {
	for {
		pid, held, err := holder(file)
		if err != nil || !held {
			return err
		}
		select {
		case <-time.After(stopPoll):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("process %d still runs after %v (run this again to end it at once)", pid, stopPatience)
			}
			return ctx.Err()
		}
	}
}
