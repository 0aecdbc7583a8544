// Package replica runs the partitions that a broker holds: who may write and
// read them, how far they are committed, and the requests that wait on them.
package replica

import (
	"context"
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Options are what a manager is made of.
type Options struct {
	Config *config.Node
	Stores []*log.Store
	// DiskMissing means that a data directory which the broker once had is not
	// among the stores. Partitions that have no log at the start may be on it, so
	// they stay offline and are not made anew.
	DiskMissing bool
	Logger      *slog.Logger
}

// Manager keeps a broker's partitions in step with the cluster's metadata.
type Manager struct {
	opts    Options
	stop    context.CancelFunc
	workers sync.WaitGroup

	// changing is held, across syncs, by whoever creates or deletes logs.
	changing chan struct{}
	image    *metadata.Image

	mu     sync.RWMutex
	byName map[string]*Topic
	byID   map[kafka.TopicID]*Topic
}

// Topic is a topic as the broker knows it. It never changes: a new one takes its
// place, with the same partitions.
type Topic struct {
	*metadata.Topic
	Config     *config.Topic
	partitions []*Partition
}

// NewManager returns a manager that has no partitions until its first Apply.
func NewManager(opts Options) *Manager {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		opts: opts, stop: stop, changing: make(chan struct{}, 1),
		byName: map[string]*Topic{}, byID: map[kafka.TopicID]*Topic{},
	}
	m.workers.Go(func() { m.runRetention(ctx) })
	if opts.Config.CleanerEnable {
		m.workers.Go(func() { m.runCompaction(ctx) })
	}
	return m
}

// Close stops the work in the background. The stores stay open.
func (m *Manager) Close() {
	m.stop()
	m.workers.Wait()
}

// Stores returns the broker's data directories.
func (m *Manager) Stores() []*log.Store { return m.opts.Stores }

// Topic returns the topic of that name.
func (m *Manager) Topic(name string) (*Topic, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if t := m.byName[name]; t != nil {
		return t, nil
	}
	return nil, kerr.UnknownTopicOrPartition
}

// TopicNamed is Topic for a name that is still in a request's buffer.
func (m *Manager) TopicNamed(name []byte) (*Topic, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if t := m.byName[string(name)]; t != nil {
		return t, nil
	}
	return nil, kerr.UnknownTopicOrPartition
}

// TopicByID returns the topic with that id.
func (m *Manager) TopicByID(id kafka.TopicID) (*Topic, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if t := m.byID[id]; t != nil {
		return t, nil
	}
	return nil, kerr.UnknownTopicID
}

// Partition returns a partition by its topic's name.
func (m *Manager) Partition(topic string, index int32) (*Partition, error) {
	t, err := m.Topic(topic)
	if err != nil {
		return nil, err
	}
	return t.Partition(index)
}

// Partition returns one of the topic's partitions.
func (t *Topic) Partition(index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	if p := t.partitions[index]; p != nil {
		return p, nil
	}
	return nil, kafka.Errorf(kerr.KafkaStorageError, "%s-%d is offline: the broker's log says why", t.Name, index)
}

// partitions returns all the partitions that have a log.
func (m *Manager) partitions() []*Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var all []*Partition
	for _, t := range m.byID {
		for _, p := range t.partitions {
			if p != nil {
				all = append(all, p)
			}
		}
	}
	return all
}
