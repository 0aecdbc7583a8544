// Package chaos tests the klamm binary as a process: started, signalled and
// killed under load. It needs only Go.
package chaos
