package quorum

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire"
)

func TestMessagesThatNoMemberSendsAreRefused(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		for _, kind := range []raftpb.MessageType{
			raftpb.MsgProp, raftpb.MsgReadIndex, raftpb.MsgReadIndexResp, raftpb.MsgTransferLeader, raftpb.MsgForgetLeader, raftpb.MsgHup, 99,
		} {
			for i := 1; i <= 3; i++ {
				to, from := c.hosts[i], c.hosts[i%3+1]
				m, err := proto.Marshal(&raftpb.Message{Type: kind.Enum(), From: &from.raftID, To: &to.raftID, Term: new(uint64(to.status().Term))})
				if err != nil {
					t.Fatal(err)
				}
				body := kbin.AppendBytes(kbin.AppendBool(kbin.AppendInt64(from.stamp().appendTo(nil), int64(to.raftID)), false), m)
				if _, err := to.serveMessages(t.Context(), new(wire.Client), 0, body); !errors.Is(err, errMalformed) {
					t.Errorf("%s to node %d: got %v", kind, i, err)
				}
			}
		}
		c.commit("afterwards")
	})
}

func TestAHelloTellsTheFormatLevel(t *testing.T) {
	n, err := Open(Options{FS: vfs.NewMem(), Dir: testDir, FormatLevel: 7, Logger: slog.New(slog.DiscardHandler)}, new(lockedList))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := n.serveHello(t.Context(), nil, 0, n.stamp().appendTo(nil))
	if err := errors.Join(err, n.Close()); err != nil {
		t.Fatal(err)
	}
	body, _ := reply.(wire.Encoded)
	if a, err := decodeAnswer(body); err != nil || a.formatLevel != 7 {
		t.Errorf("got level %d, %v", a.formatLevel, err)
	}
}
