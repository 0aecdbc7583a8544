package marker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/txn"
)

const (
	requestVersion = 2
	// callTimeout gives up on a broker that is silent and yet not fenced.
	callTimeout = commitWait + 2*time.Second
	// The pause after a failure starts short, since the usual cause is a leader that
	// learns of its epoch a moment after we do.
	minBackoff = 2 * time.Millisecond
	maxBackoff = 500 * time.Millisecond
	// warnAfter is how long a marker may be stuck before the log says so.
	warnAfter = 10 * time.Second
)

// Peers is the way to other brokers.
type Peers interface {
	Image() (*metadata.Image, <-chan struct{})
	Call(ctx context.Context, id kafka.NodeID, lane peer.Lane, req kmsg.Request) (kmsg.Response, error)
}

// SenderOptions are what a [Sender] is made of.
type SenderOptions struct {
	Self  kafka.NodeID
	Peers Peers
	// Local writes to the partitions that this broker leads.
	Local  func(context.Context, *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse
	Logger *slog.Logger
}

// Sender takes markers to the leaders of their partitions. Each transaction has
// one request a leader and shares it with no other, so one that is stuck holds
// none up.
type Sender struct {
	opts SenderOptions
	id   uint64

	mu     sync.Mutex
	rounds map[kafka.NodeID]int64
}

// NewSender returns a sender.
func NewSender(opts SenderOptions) *Sender {
	return &Sender{opts: opts, id: rand.Uint64(), rounds: map[kafka.NodeID]int64{}}
}

// A failure is a partition that still lacks its marker.
type failure struct {
	partition kafka.TopicPartition
	cause     error
}

// Publish returns once the outcome is committed in each of its partitions that
// still exists, or ctx ends.
func (s *Sender) Publish(ctx context.Context, o txn.Outcome) error {
	lane, backoff, warnAt := peer.Markers, minBackoff, time.Now().Add(warnAfter)
	for {
		image, changed := s.opts.Peers.Image()
		failed := s.attempt(ctx, image, lane, o)
		if len(failed) == 0 {
			return nil
		}
		lane, o.Partitions = peer.RepeatedMarkers, make([]kafka.TopicPartition, len(failed))
		for i, f := range failed {
			o.Partitions[i] = f.partition
		}
		if !warnAt.IsZero() && time.Now().After(warnAt) {
			warnAt = time.Time{}
			s.opts.Logger.Warn("a transaction waits for its marker to be written",
				"producer", o.Marker.ProducerID, "partition", failed[0].partition, "cause", failed[0].cause)
		}
		select {
		case <-changed:
			backoff = minBackoff
		case <-time.After(backoff):
			backoff = min(2*backoff, maxBackoff)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// attempt sends the markers to all the leaders at once.
func (s *Sender) attempt(ctx context.Context, image *metadata.Image, lane peer.Lane, o txn.Outcome) (failed []failure) {
	byLeader := map[kafka.NodeID][]kafka.TopicPartition{}
	for _, tp := range o.Partitions {
		// A deleted topic needs no marker. One that has taken its name gets it, as the
		// transaction may have gone on to write there.
		switch t := image.Topic(tp.Topic); {
		case t == nil || int(tp.Index) >= len(t.Partitions):
		case t.Partitions[tp.Index].Leader == kafka.NoNode:
			failed = append(failed, failure{tp, kerr.LeaderNotAvailable})
		default:
			leader := t.Partitions[tp.Index].Leader
			byLeader[leader] = append(byLeader[leader], tp)
		}
	}
	results := make(chan []failure, len(byLeader))
	for leader, partitions := range byLeader {
		send := func() { results <- s.send(ctx, leader, lane, request(image, o, partitions), o.Source) }
		if len(byLeader) == 1 {
			send()
		} else {
			go send()
		}
	}
	for range byLeader {
		failed = append(failed, <-results...)
	}
	return failed
}

func request(image *metadata.Image, o txn.Outcome, partitions []kafka.TopicPartition) *kmsg.WriteTxnMarkersRequest {
	m := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: int64(o.Marker.ProducerID), ProducerEpoch: int16(o.Marker.ProducerEpoch),
		CoordinatorEpoch: int32(o.Marker.CoordinatorEpoch), Committed: o.Marker.Commit,
	}
	if o.BumpsEpoch {
		m.TransactionVersion = kafka.BumpingVersion
	}
	for name, indexes := range kafka.ByTopic(partitions) {
		t := image.Topic(name)
		to := target{topic: t.ID}
		for _, index := range indexes {
			to.epochs = append(to.epochs, t.Partitions[index].LeaderEpoch)
		}
		entry := kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: name, Partitions: indexes}
		to.put(&entry.UnknownTags)
		m.Topics = append(m.Topics, entry)
	}
	return &kmsg.WriteTxnMarkersRequest{Version: requestVersion, Markers: []kmsg.WriteTxnMarkersRequestMarker{m}}
}

// send makes one request, and returns the partitions that it did not settle.
func (s *Sender) send(ctx context.Context, leader kafka.NodeID, lane peer.Lane, req *kmsg.WriteTxnMarkersRequest, source int32) (failed []failure) {
	resp, callErr := s.call(ctx, leader, lane, req, source)
	answers := map[kafka.TopicPartition]error{}
	for _, m := range resp.Markers {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				answers[kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	for _, t := range req.Markers[0].Topics {
		for _, index := range t.Partitions {
			tp := kafka.TopicPartition{Topic: t.Topic, Index: index}
			switch err, answered := answers[tp]; {
			case !answered:
				failed = append(failed, failure{tp, cmp.Or(callErr, errUnanswered)})
			case errors.Is(err, kerr.InvalidProducerEpoch):
				// The partition has moved on to a later epoch, so nothing of this one is open.
				s.opts.Logger.Warn("a partition needs no marker, as it knows a later epoch of the producer", "producer", req.Markers[0].ProducerID, "partition", tp)
			case err != nil:
				failed = append(failed, failure{tp, err})
			}
		}
	}
	return failed
}

var errUnanswered = errors.New("the leader's reply leaves the partition out")

// call returns an empty response beside an error.
func (s *Sender) call(ctx context.Context, leader kafka.NodeID, lane peer.Lane, req *kmsg.WriteTxnMarkersRequest, source int32) (*kmsg.WriteTxnMarkersResponse, error) {
	s.mu.Lock()
	from := stamp{sender: s.id, round: s.rounds[leader], source: source}
	s.mu.Unlock()
	from.put(&req.UnknownTags)
	if leader == s.opts.Self {
		return s.opts.Local(ctx, req), nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := s.opts.Peers.Call(ctx, leader, lane, req)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rounds[leader] = max(s.rounds[leader], from.round+1)
		return new(kmsg.WriteTxnMarkersResponse), err
	}
	return resp.(*kmsg.WriteTxnMarkersResponse), nil
}
