//go:build !linux

package wire

import (
	"errors"
	"syscall"
)

const canSendFile = false

func sendFile(syscall.RawConn, int, int64, int) error { return errors.ErrUnsupported }

func setCork(syscall.RawConn, bool) {}
