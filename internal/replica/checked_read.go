package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// CheckedReadKey is the private API by which a replica gets batches that another
	// has just read and checked. docs/disks.md gives its layout.
	CheckedReadKey = wire.FirstPrivateKey + 100

	// CheckedReplyBytes ends a reply, with the batch that reaches it.
	CheckedReplyBytes  = 1 << 20
	checkedReadTimeout = 5 * time.Second
)

// checkedRead asks for the batches that have offsets from From up to To.
type checkedRead struct {
	Partition kafka.PartitionID
	// Leader, unless it is -1, is the epoch in which the other must lead.
	Leader kafka.LeaderEpoch
	// LastEpoch, unless it is -1, is that of the offset before To. Logs that agree on
	// that have the same history up to there.
	LastEpoch kafka.LeaderEpoch
	From, To  kafka.Offset
	// MaxBytes, unless it is 0, ends the reply with the batch that reaches it.
	MaxBytes int32
	// CheckOnly leaves the batches out, and the offsets that the other does not have.
	CheckOnly bool
}

func (q checkedRead) encode() []byte {
	buf := kbin.AppendInt32(kbin.AppendUuid(nil, q.Partition.Topic), q.Partition.Index)
	buf = kbin.AppendInt32(kbin.AppendInt32(buf, int32(q.Leader)), int32(q.LastEpoch))
	buf = kbin.AppendInt64(kbin.AppendInt64(buf, int64(q.From)), int64(q.To))
	return kbin.AppendBool(kbin.AppendInt32(buf, q.MaxBytes), q.CheckOnly)
}

func decodeCheckedRead(body []byte) (checkedRead, error) {
	r := kbin.Reader{Src: body}
	q := checkedRead{
		Partition: kafka.PartitionID{Topic: r.Uuid(), Index: r.Int32()}, Leader: kafka.LeaderEpoch(r.Int32()), LastEpoch: kafka.LeaderEpoch(r.Int32()),
		From: kafka.Offset(r.Int64()), To: kafka.Offset(r.Int64()), MaxBytes: r.Int32(), CheckOnly: r.Bool(),
	}
	return q, r.Complete()
}

// EncodeRefusal returns the reply to a checked read that is refused.
func EncodeRefusal(err error) []byte { return encodeExcerpt(log.Excerpt{}, err) }

func encodeExcerpt(e log.Excerpt, err error) []byte {
	buf := kbin.AppendInt16(make([]byte, 0, 2+8+8+4+len(e.Batches)), kafka.Code(err))
	return kbin.AppendBytes(kbin.AppendInt64(kbin.AppendInt64(buf, int64(e.Next)), int64(e.PurgedEnd)), e.Batches)
}

func decodeExcerpt(body []byte) (log.Excerpt, error) {
	r := kbin.Reader{Src: body}
	code, e := r.Int16(), log.Excerpt{Next: kafka.Offset(r.Int64()), PurgedEnd: kafka.Offset(r.Int64()), Batches: r.Bytes()}
	return e, errors.Join(r.Complete(), kerr.ErrorForCode(code))
}

// ServeCheckedRead answers a request of [CheckedReadKey].
func (m *Manager) ServeCheckedRead(body []byte) ([]byte, error) {
	q, err := decodeCheckedRead(body)
	if err != nil {
		return nil, err
	}
	t, err := m.TopicByID(q.Partition.Topic)
	var p *Partition
	if err == nil {
		p, err = t.Partition(q.Partition.Index)
	}
	// Whether a replica that is offline has the records is not known.
	if err != nil || p.usable() != nil {
		return EncodeRefusal(kerr.ReplicaNotAvailable), nil
	}
	return encodeExcerpt(p.readChecked(q)), nil
}

func (p *Partition) readChecked(q checkedRead) (log.Excerpt, error) {
	l := p.log()
	agrees := func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		doubt, inDoubt := l.Doubt()
		switch {
		case q.Leader != kafka.NoLeaderEpoch:
			return p.checkLeader(q.Leader)
		case inDoubt && q.From < doubt && doubt < q.To:
			return kerr.ReplicaNotAvailable // it can tell once it has cut its log there
		case inDoubt && doubt < q.To, q.LastEpoch != kafka.NoLeaderEpoch && (l.Offsets().End < q.To || l.EpochAt(q.To-1) != q.LastEpoch):
			return kerr.OffsetOutOfRange
		}
		return nil
	}
	if offsets := l.Offsets(); q.CheckOnly {
		q.From = min(max(q.From, offsets.Start), offsets.End)
	}
	if err := agrees(); err != nil {
		return log.Excerpt{}, err
	}
	e, err := l.ReadChecked(q.From, q.To, min(int(cmp.Or(q.MaxBytes, CheckedReplyBytes)), CheckedReplyBytes))
	if err == nil {
		err = agrees()
	}
	if q.Leader == kafka.NoLeaderEpoch && err != nil {
		return refusal(l, q.From, e.Next, err)
	}
	if q.CheckOnly || err != nil {
		e.Batches = nil
	}
	return e, err
}

// refusal says where a log has records again. The asker may give up those that no
// replica has, so of all failures only a fence counts as a lack of them.
func refusal(l *log.Log, from, next kafka.Offset, err error) (log.Excerpt, error) {
	if !errors.Is(err, kerr.KafkaStorageError) {
		return log.Excerpt{Next: l.Offsets().Start}, err
	}
	if next > from {
		return log.Excerpt{Next: next}, err
	}
	return log.Excerpt{}, kerr.ReplicaNotAvailable
}

// lines are one goroutine's connections for checked reads.
type lines struct {
	manager *Manager
	open    map[kafka.NodeID]*wire.Conn
}

// read returns batches that are valid until the next call.
func (l *lines) read(ctx context.Context, id kafka.NodeID, q checkedRead) (_ log.Excerpt, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkedReadTimeout)
	defer cancel()
	conn := l.open[id]
	if conn == nil {
		if broker, _ := l.manager.image.Load().Broker(id); broker.Fenced {
			return log.Excerpt{}, fmt.Errorf("broker %d is down", id)
		}
		if conn, err = l.manager.dial(ctx, id); err != nil {
			return log.Excerpt{}, err
		}
		if l.open == nil {
			l.open = map[kafka.NodeID]*wire.Conn{}
		}
		l.open[id] = conn
	}
	body, err := conn.Call(ctx, CheckedReadKey, 0, q.encode())
	if err != nil {
		conn.Close()
		delete(l.open, id)
		return log.Excerpt{}, err
	}
	return decodeExcerpt(body)
}

func (l *lines) close() {
	for _, conn := range l.open {
		conn.Close()
	}
	clear(l.open)
}

// dial connects to another broker.
func (m *Manager) dial(ctx context.Context, id kafka.NodeID) (*wire.Conn, error) {
	broker, _ := m.image.Load().Broker(id)
	endpoint, ok := broker.Endpoint(m.opts.InterBrokerListener)
	if !ok {
		return nil, fmt.Errorf("it has no listener named %s (inter.broker.listener.name)", m.opts.InterBrokerListener)
	}
	address := net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port)))
	return wire.Dial(ctx, m.opts.Dial, address, fmt.Sprintf("klamm-follower-%d", m.opts.Config.NodeID))
}
