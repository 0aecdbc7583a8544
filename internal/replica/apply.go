package replica

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Apply brings the partitions up to an image: it deletes and creates logs, and
// passes on settings and leader epochs. The first call also deals with the logs
// that the image does not explain.
func (m *Manager) Apply(next *metadata.Image) {
	m.changing <- struct{}{}
	defer func() { <-m.changing }()
	prev := m.image
	m.image = next
	self := m.opts.Config.NodeID

	var changed []*metadata.Topic
	var deleted []*Topic
	for old, t := range next.ChangedSince(prev) {
		if t != nil {
			changed = append(changed, t)
		} else {
			deleted = append(deleted, m.byID[old.ID])
		}
	}
	if prev != nil {
		was, is := prev.Dynamic(self), next.Dynamic(self)
		if !maps.Equal(was.Broker, is.Broker) || !maps.Equal(was.Cluster, is.Cluster) {
			changed = slices.Collect(next.Topics())
		}
	}
	m.delete(deleted)

	var found holdings
	if prev == nil {
		found = m.takeStock(next)
	}
	m.update(changed, found)
}

func (m *Manager) delete(topics []*Topic) {
	byStore := map[*log.Store][]*log.Log{}
	m.mu.Lock()
	for _, t := range topics {
		delete(m.byName, t.Name)
		delete(m.byID, t.ID)
	}
	m.mu.Unlock()
	for _, t := range topics {
		for _, p := range t.partitions {
			if p != nil {
				p.close()
				byStore[p.log.Store()] = append(byStore[p.log.Store()], p.log)
			}
		}
	}
	for store, logs := range byStore {
		m.report("cannot delete partitions", store.Delete(logs))
	}
}

// update publishes the new state of topics, once their new partitions have logs.
func (m *Manager) update(changed []*metadata.Topic, found holdings) {
	dynamic := m.image.Dynamic(m.opts.Config.NodeID)
	topics := make([]*Topic, len(changed))
	var missing []log.Spec
	for i, meta := range changed {
		t := &Topic{
			Topic:      meta,
			Config:     new(m.opts.Config.Topic(meta.Name, meta.Configs, dynamic)),
			partitions: make([]*Partition, len(meta.Partitions)),
		}
		topics[i] = t
		known := 0
		if old := m.byID[meta.ID]; old != nil {
			known = copy(t.partitions, old.partitions)
		}
		for index, p := range t.partitions {
			spec := t.spec(index)
			// A partition that was offline at the start stays so while a disk is missing.
			suspect := m.opts.DiskMissing && (found.logs != nil || index < known)
			switch {
			case p != nil || found.logs[spec.ID] != nil:
			case !suspect || found.strays[spec.ID] != nil:
				missing = append(missing, spec)
			case found.logs != nil:
				m.opts.Logger.Error("a partition is offline, as it may be in a data directory that is missing; "+
					"bring that back, or delete the topic", "partition", spec.Name)
			}
		}
	}
	made := m.create(missing, found.strays)
	maps.Copy(made, found.logs)

	for _, t := range topics {
		for index, state := range t.Partitions {
			if l := made[t.spec(index).ID]; l != nil {
				t.partitions[index] = newPartition(l)
			}
			if p := t.partitions[index]; p != nil {
				p.update(state, t.Config)
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range topics {
		m.byName[t.Name], m.byID[t.ID] = t, t
	}
}

func (t *Topic) spec(index int) log.Spec {
	return log.Spec{
		ID:   kafka.PartitionID{Topic: t.ID, Index: int32(index)},
		Name: kafka.TopicPartition{Topic: t.Name, Index: int32(index)},
	}
}

// create makes each log in the store that has its directory already, or else in
// the working one that has the fewest.
func (m *Manager) create(specs []log.Spec, strays map[kafka.PartitionID]*log.Store) map[kafka.PartitionID]*log.Log {
	made := map[kafka.PartitionID]*log.Log{}
	byStore := map[*log.Store][]log.Spec{}
	load := func(s *log.Store) int { return s.Len() + len(byStore[s]) }
	for _, spec := range specs {
		store := strays[spec.ID]
		if store == nil {
			store = m.opts.Stores[0]
			for _, s := range m.opts.Stores[1:] {
				if s.Err() == nil && (store.Err() != nil || load(s) < load(store)) {
					store = s
				}
			}
		}
		byStore[store] = append(byStore[store], spec)
	}
	for store, specs := range byStore {
		logs, err := store.Create(specs)
		m.report("cannot create partitions", err)
		for _, l := range logs {
			if l != nil {
				made[l.ID()] = l
			}
		}
	}
	return made
}

// retryOffline tries again to create the logs that could not be, as on a disk
// that was full.
func (m *Manager) retryOffline() {
	m.changing <- struct{}{}
	defer func() { <-m.changing }()
	var topics []*metadata.Topic
	for _, t := range m.byID {
		if slices.Contains(t.partitions, nil) {
			topics = append(topics, t.Topic)
		}
	}
	if len(topics) > 0 {
		m.update(topics, holdings{})
	}
}

// Offline reports whether any partition has no log.
func (m *Manager) Offline() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, t := range m.byID {
		if slices.Contains(t.partitions, nil) {
			return true
		}
	}
	return false
}

func (m *Manager) report(what string, err error) {
	if err != nil {
		m.opts.Logger.Error(what, "cause", err)
	}
}
