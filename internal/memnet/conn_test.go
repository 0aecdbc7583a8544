package memnet_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/memnet"
)

func TestConnectionBuffersUpToItsBoundAndOutlivesItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network memnet.Network
		ln, err := network.Host("10.0.0.1").Listen("10.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		from := network.Host("10.0.0.2")
		client, err := from.Dial(t.Context(), "tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server, _ := ln.Accept()
		if got := server.RemoteAddr().String(); got != client.LocalAddr().String() || got[:9] != "10.0.0.2:" {
			t.Errorf("the client is at %s", got)
		}
		_ = client.SetDeadline(time.Now().Add(time.Second))
		if n, err := client.Write(make([]byte, memnet.BufferBytes+1)); n != memnet.BufferBytes || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		_ = client.Close()
		if data, err := io.ReadAll(server); len(data) != memnet.BufferBytes || err != nil {
			t.Errorf("read %d bytes: %v", len(data), err)
		}
		_ = ln.Close()
		if _, err := from.Dial(t.Context(), "tcp", ln.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("dialling a closed listener: %v", err)
		}
	})
}
