// Package harness runs Klamm, Apache Kafka and their clients as child
// processes on loopback, for tests and benchmarks.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Lifetime is the longest that any child process runs.
	Lifetime = time.Hour

	// maxOutputBytes bounds what is kept of each output stream: its end.
	maxOutputBytes = 16 << 20
)

// A Process is a child that is killed when its context ends, when Lifetime has
// passed and, on Linux, when this process dies.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	paused         atomic.Bool
	exited         chan struct{}
	err            error // valid once exited is closed
}

// StartProcess starts cmd and collects its output.
func StartProcess(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	// A grandchild that inherited the output pipes must not hold up Wait.
	cmd.WaitDelay = 5 * time.Second
	dieWithParent(cmd)

	started := make(chan error)
	go func() {
		// The kernel ties the child to the thread that forked it, so that
		// thread has to outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, Lifetime)
		defer cancel()
		spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
		p.err = cmd.Wait()
		if !spare() && p.err != nil {
			p.err = errors.Join(p.err, ctx.Err())
		}
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Run runs cmd to its end and returns its standard output. The error of a
// failed command includes its standard error.
func Run(ctx context.Context, cmd *exec.Cmd) (string, error) {
	p, err := StartProcess(ctx, cmd)
	if err != nil {
		return "", err
	}
	if err := p.Wait(); err != nil {
		return p.Stdout(), fmt.Errorf("%s: %w\n%s", cmd, err, p.Stderr())
	}
	return p.Stdout(), nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process has neither ended nor been paused.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return !p.paused.Load()
	}
}

// Wait waits for the process to end. It returns nil for exit status 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Signal sends sig and does not wait.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the process as kill -9 does, and waits until it is gone. It does
// nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// output keeps the end of a stream.
type output struct {
	mu   sync.Mutex
	text []byte
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, b...)
	if len(o.text) > maxOutputBytes {
		o.text = append(o.text[:0], o.text[len(o.text)-maxOutputBytes/2:]...)
	}
	return len(b), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}
