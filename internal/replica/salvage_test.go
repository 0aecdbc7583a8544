package replica

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/wire"
)

// answering returns a connection on which each checked read gets the same reply.
func (s *script) answering(reply []byte) *wire.Conn {
	ours, theirs := net.Pipe()
	go func() {
		for size := make([]byte, 4); ; {
			if _, err := io.ReadFull(theirs, size); err != nil {
				return
			}
			request := make([]byte, binary.BigEndian.Uint32(size))
			if _, err := io.ReadFull(theirs, request); err != nil {
				return
			}
			correlationID := request[4:8]
			if _, err := theirs.Write(kbin.AppendBytes(nil, append(correlationID, reply...))); err != nil {
				return
			}
		}
	}()
	conn, err := wire.Dial(s.Context(), func(context.Context, string) (net.Conn, error) { return ours, nil }, "", "test")
	must(s, err)
	return conn
}

// A broker of an earlier version does not, and may have sound records after its fence.
func TestNothingIsGivenUpUntilAReplicaSaysWhereItsFenceEnds(t *testing.T) {
	for next, heard := range map[kafka.Offset]bool{0: false, 5: true} {
		play(t, nil, func(s *script) {
			conn := s.answering(encodeExcerpt(log.Excerpt{Next: next}, kerr.KafkaStorageError))
			p := s.leader()
			r := repair{Partition: p, log: p.log(), others: ids{2}, lines: lines{manager: p.manager, open: map[kafka.NodeID]*wire.Conn{2: conn}}}
			defer r.lines.close()
			if _, ok := r.parts(s.Context(), log.Damage{From: 1, To: 5}); ok != heard {
				s.Errorf("a refusal that goes on at %d counts as all that the replica has: %t", next, ok)
			}
		})
	}
}
