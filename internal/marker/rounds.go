package marker

import (
	"context"
	"sync"
)

// maxSenders bounds the senders whose round is remembered.
const maxSenders = 4096

// rounds keeps the requests of a sender's earlier rounds from writing once one of
// a later round has begun to.
type rounds struct {
	mu      sync.Mutex
	senders map[uint64]*sender
	clock   int64
}

type sender struct {
	round   int64
	heard   int64 // by the clock of rounds
	writers map[*writer]struct{}
}

// A writer is a request that is being served.
type writer struct {
	round  int64
	cancel context.CancelFunc
	done   chan struct{}
}

// during runs write unless the request is late. It first stops the requests of
// earlier rounds, and waits for them.
func (r *rounds) during(ctx context.Context, from stamp, write func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &writer{round: from.round, cancel: cancel, done: make(chan struct{})}
	s, earlier := r.enter(from.sender, w)
	if s == nil {
		return
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(s.writers, w)
		close(w.done)
	}()
	for _, other := range earlier {
		other.cancel()
		<-other.done
	}
	write(ctx)
}

func (r *rounds) enter(id uint64, w *writer) (s *sender, earlier []*writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s = r.senders[id]; s == nil {
		r.makeRoom()
		s = &sender{writers: map[*writer]struct{}{}}
		r.senders[id] = s
	}
	if w.round < s.round {
		return nil, nil
	}
	for other := range s.writers {
		if other.round < w.round {
			earlier = append(earlier, other)
		}
	}
	r.clock++
	s.round, s.heard, s.writers[w] = w.round, r.clock, struct{}{}
	return s, earlier
}

// makeRoom forgets the sender that has been silent for longest.
func (r *rounds) makeRoom() {
	if len(r.senders) < maxSenders {
		return
	}
	var oldest uint64
	heard := r.clock + 1
	for id, s := range r.senders {
		if s.heard < heard {
			oldest, heard = id, s.heard
		}
	}
	delete(r.senders, oldest)
}
