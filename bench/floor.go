//go:build linux

package main

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// fetchBytes is what clients ask of a partition at a time.
const fetchBytes = 1 << 20

// transferThroughFloor moves a turn's bytes with the least work that any
// broker must do.
func (b *bench) transferThroughFloor(ctx context.Context, w workload) (stretches []stretch, err error) {
	size := b.turnRecords(w) * w.recordBytes
	file, err := os.CreateTemp(b.workDir, "floor-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()

	piece := int64(w.batchBytes)
	send := func(client net.Conn) error {
		for sent := int64(0); sent < size; sent += piece {
			if _, err := client.Write(b.corpus.value(sent/piece, min(piece, size-sent))); err != nil {
				return err
			}
		}
		return nil
	}
	var in cost
	err = b.supply.during(b.workDir, size, func() (err error) {
		in, err = costOfServing(ctx, func(socket *os.File) error { return receive(socket, file, size, piece) }, send)
		return err
	})
	if err != nil {
		return nil, err
	}

	out, err := costOfServing(ctx, func(socket *os.File) error {
		for at := int64(0); at < size; {
			n, err := unix.Sendfile(int(socket.Fd()), int(file.Fd()), &at, fetchBytes)
			if n == 0 {
				return io.ErrUnexpectedEOF
			}
			if err != nil && !errors.Is(err, unix.EINTR) {
				return err
			}
		}
		return nil
	}, func(client net.Conn) error {
		buf := make([]byte, fetchBytes)
		for left := size; left > 0; left -= fetchBytes {
			if _, err := io.ReadFull(client, buf[:min(left, fetchBytes)]); err != nil {
				return err
			}
		}
		return nil
	})
	return []stretch{{verb: toProduce, bytes: size, cost: in}, {verb: toConsume, bytes: size, cost: out}}, err
}

func receive(socket io.Reader, file io.Writer, size, piece int64) error {
	buf, sum := make([]byte, piece), crc32.New(crc32.MakeTable(crc32.Castagnoli))
	out := io.MultiWriter(sum, file)
	for ; size > 0; size -= piece {
		buf = buf[:min(piece, size)]
		if _, err := io.ReadFull(socket, buf); err != nil {
			return err
		}
		if _, err := out.Write(buf); err != nil {
			return err
		}
	}
	return nil
}

// costOfServing connects server and client over loopback, and returns the cost
// of the server's thread, whose socket blocks.
func costOfServing(ctx context.Context, server func(socket *os.File) error, client func(net.Conn) error) (cost, error) {
	conn, socket, err := connectedPair(ctx)
	if err != nil {
		return cost{}, err
	}
	clientDone := make(chan error, 1)
	began := time.Now()
	go func() { clientDone <- errors.Join(client(conn), conn.Close()) }()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, beforeErr := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	err = server(socket)
	after, afterErr := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	err = errors.Join(err, beforeErr, afterErr, socket.Close(), <-clientDone)
	return cost{elapsed: time.Since(began), cpu: after - before}, err
}

func connectedPair(ctx context.Context) (net.Conn, *os.File, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	accepted, err := listener.AcceptTCP()
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	defer accepted.Close()

	// A duplicate that is made blocking before Go sees it stays out of Go's poller.
	raw, err := accepted.SyscallConn()
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	var fd int
	var dupErr error
	err = raw.Control(func(original uintptr) {
		if fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0); dupErr == nil {
			dupErr = unix.SetNonblock(fd, false)
		}
	})
	if err := errors.Join(err, dupErr); err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	return client, os.NewFile(uintptr(fd), "socket"), nil
}
