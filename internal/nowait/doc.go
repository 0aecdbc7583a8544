// Package nowait makes system calls that cannot sleep without telling Go's
// scheduler of them.
//
// An ordinary call wakes the runtime's monitor thread if the process was idle, and
// that thread then looks every 20 µs for a call that has blocked. A broker is idle
// between any two requests, so a consumer would pay for that with each fetch.
//
// The sockets must be non-blocking. Only 64-bit Linux has the shortcut.
package nowait
