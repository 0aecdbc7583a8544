package wire

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const canSendFile = true

// sendFile has the kernel send a range of a file, with no copy through us.
func sendFile(socket syscall.RawConn, file int, position int64, length int) error {
	var failure error
	err := socket.Write(func(fd uintptr) (done bool) {
		for length > 0 && failure == nil {
			switch n, err := unix.Sendfile(int(fd), file, &position, length); {
			case errors.Is(err, unix.EAGAIN):
				return false
			case errors.Is(err, unix.EINTR):
			case err != nil:
				failure = os.NewSyscallError("sendfile", err)
			case n == 0:
				failure = io.ErrUnexpectedEOF
			default:
				length -= n
			}
		}
		return true
	})
	return errors.Join(err, failure)
}

// setCork holds back partial packets, or lets them go. It only saves work, so a
// failure is of no consequence.
func setCork(socket syscall.RawConn, on bool) {
	value := 0
	if on {
		value = 1
	}
	_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, value) })
}
