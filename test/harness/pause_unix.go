//go:build unix

package harness

import "syscall"

// Pause freezes the process with SIGSTOP. Its connections stay open, and the
// kernel accepts new ones for it.
func (p *Process) Pause() error {
	p.paused.Store(true)
	return p.Signal(syscall.SIGSTOP)
}

// Resume lets a paused process go on.
func (p *Process) Resume() error {
	defer p.paused.Store(false)
	return p.Signal(syscall.SIGCONT)
}
