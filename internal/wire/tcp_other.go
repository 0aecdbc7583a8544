//go:build !linux

package wire

import "net"

// direct returns the quickest way to use a connection.
func direct(conn net.Conn) net.Conn { return conn }
