package metadata

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// BrokerEpoch numbers the registrations of all brokers, from 1. No two are alike.
type BrokerEpoch int64

// Broker is a broker as it last registered, and its standing since.
type Broker struct {
	ID        kafka.NodeID
	Epoch     BrokerEpoch // set by the controller
	Rack      string      // empty for none
	DiskIDs   []string    // one a data directory
	Endpoints []Endpoint
	// Host is the address by which other nodes know the broker's machine. It
	// stands in for the host of an endpoint that has none.
	Host string
	// Incarnation is drawn at random by each process.
	Incarnation string
	// A fenced broker is taken for down: it is in no ISR, and hidden from clients.
	// A stopping one hands over what others can take, and is given nothing new.
	// Both are set by the controller.
	Fenced, Stopping bool
	Settings         Settings
	// AbsentDiskIDs are earlier data directories, not among DiskIDs, that may hold a
	// partition's only copy.
	AbsentDiskIDs []string
	// FormatLevel is the [FormatLevel] of the broker's release.
	FormatLevel int32
	// Dirs are the paths of the data directories, and CordonedDirs is what the
	// broker's own file says of them.
	Dirs, CordonedDirs []string
}

// AllDiskIDs returns a new list of the disks that are present and absent.
func (b Broker) AllDiskIDs() []string { return slices.Concat(b.DiskIDs, b.AbsentDiskIDs) }

// Active reports whether the broker may be given work.
func (b Broker) Active() bool { return b.Epoch != 0 && !b.Fenced && !b.Stopping }

// Settings are those of a broker's own file that decisions depend on. A
// controller that runs apart never sees that file.
type Settings struct {
	MinISR               int            // min.insync.replicas
	MinISRByTopic        map[string]int // min.insync.replicas.per.topic
	UncleanElection      bool           // unclean.leader.election.enable
	AutoLeaderRebalance  bool           // auto.leader.rebalance.enable
	OffsetsTopicReplicas int            // offsets.topic.replication.factor
	// TransactionsTopicReplicas is transaction.state.log.replication.factor.
	TransactionsTopicReplicas int
}

// Endpoint is where a broker's listener can be reached.
type Endpoint struct {
	Listener string
	Host     string // empty if the listener is on all interfaces
	Port     int32
}

// Endpoint returns the address at which other nodes reach the named listener.
func (b Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Listener == listener {
			if e.Host == "" {
				e.Host = b.Host
			}
			return e, true
		}
	}
	return Endpoint{}, false
}

// Member is one life of a broker.
type Member struct {
	ID    kafka.NodeID
	Epoch BrokerEpoch
}
