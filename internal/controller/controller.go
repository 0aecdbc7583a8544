// Package controller decides every change to the cluster's metadata, and
// answers once the change is committed to the metadata log.
package controller

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"

	"github.com/klamm-io/klamm/internal/auth/scram"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire"
)

// Index is a place in the metadata log. It means the same on every voter.
type Index = quorum.Index

// Options is what a controller needs.
type Options struct {
	FS vfs.FS
	// Dir is made if it is missing. The caller keeps other processes out of it.
	Dir    string
	NodeID kafka.NodeID
	// ClusterID is that of the node's data directories, or empty if they have none.
	// Another cluster, or its log, is refused. A sole voter's new log takes it.
	ClusterID string
	// Group says how to reach the other controllers. It is zero for a lone node.
	Group quorum.Group
	// DialBroker reaches the inter-broker listener, for the balancer.
	DialBroker wire.Dialer
	Config     *config.Node
	Logger     *slog.Logger
	// FirstUsers are given to a cluster that has never had a SCRAM credential.
	FirstUsers []scram.Credential
	// SnapshotAfterBytes, if not zero, is how much log is kept, on disk and for
	// Changes. Tests set it low to reach snapshots soon.
	SnapshotAfterBytes int64
	// MakeRoom is that of [quorum.Options].
	MakeRoom func() bool
}

// Controller is one member of the metadata quorum. It is safe for concurrent use.
//
// Only the active controller decides. The others answer NOT_CONTROLLER. A method
// that returns an error of its own, as opposed to one in its results, leaves it
// open whether the change was made.
//
// Three goroutines share the work, so that none holds up the one before it: the
// quorum's runs Raft, one decides, and one calls the subscribers.
type Controller struct {
	decisions
	logger    *slog.Logger
	dial      wire.Dialer
	log       *quorum.Node
	state     *state
	publisher *publisher
	eraTerm   quorum.Term // the last in which this controller began an era

	requests chan *request
	woken    chan struct{}
	stop     chan struct{}
	stopped  chan struct{} // closed when the deciding goroutine has ended
	close    func() error
}

// Open recovers the metadata log, or starts a new one. A sole voter is active
// when it returns. Any other goes on to find its group, with an empty or an
// earlier image meanwhile.
func Open(opts Options) (*Controller, error) {
	c := &Controller{
		logger:   opts.Logger,
		dial:     opts.DialBroker,
		state:    newState(cmp.Or(opts.SnapshotAfterBytes, defaultTailBytes)),
		requests: make(chan *request),
		woken:    make(chan struct{}, 1),
		stop:     make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // documented never to fail
	c.initDecisions(opts, rand.New(rand.NewChaCha8(seed)))

	var err error
	c.log, err = quorum.Open(quorum.Options{
		MakeRoom: opts.MakeRoom,
		FS:       opts.FS, Dir: opts.Dir, NodeID: opts.NodeID, ClusterID: opts.ClusterID, Group: opts.Group, Logger: opts.Logger,
		SnapshotAfterBytes: opts.SnapshotAfterBytes, FormatLevel: metadata.FormatLevel,
	}, c.state)
	if err != nil {
		return nil, err
	}
	if status, _ := c.log.Status(); status.Active {
		if err := c.nameCluster(status); err != nil {
			return nil, errors.Join(err, c.log.Close())
		}
	}
	c.publisher = startPublisher(c.state)
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { c.autoBalance(ctx) })
	c.close = sync.OnceValue(func() error {
		cancel()
		c.log.StopWaiting() // on a full disk, the commit in progress would never end
		background.Wait()
		close(c.stop)
		<-c.stopped
		defer c.publisher.close()
		return c.log.Close()
	})
	go c.run()
	return c, nil
}

// APIs returns what the controller listener must serve for the quorum.
func (c *Controller) APIs() []wire.API { return c.log.APIs() }

// Active names the controller that decides, as far as this one knows.
func (c *Controller) Active() (id kafka.NodeID, ok bool) {
	status, _ := c.log.Status()
	return status.Leader, status.Leader != kafka.NoNode
}

// Leadership is Active with the Raft term in which that controller leads. Both are
// out of date for as long as this controller's disk hangs.
func (c *Controller) Leadership() (id kafka.NodeID, term quorum.Term) {
	if status, _ := c.log.Status(); status.Leader != kafka.NoNode {
		return status.Leader, status.Term
	}
	return kafka.NoNode, 0
}

// ActiveAddress returns the address of the controller that Active names, or "".
func (c *Controller) ActiveAddress() string {
	status, _ := c.log.Status()
	return status.LeaderAddress
}

// Voters returns the voters and their addresses, as far as this controller knows.
func (c *Controller) Voters() []quorum.Voter { return c.log.Voters() }

// Image returns the committed metadata. It includes every change whose request
// this controller has answered.
func (c *Controller) Image() *metadata.Image { return c.publisher.current().image }

// Authorizes reports whether the controller's listeners go by the ACLs.
func (c *Controller) Authorizes() bool { return c.cfg.Authorizer.On }

// Index returns the last entry that Image includes.
func (c *Controller) Index() Index { return c.publisher.current().index }

// Subscribe calls fn with nil and the current image, and from then on with each
// image and the one before: before Image returns the new image, and before the
// request that caused it is answered. What is committed while fn runs comes in
// one call. So fn holds up replies but not decisions, and must not ask for one.
//
// A controller that is closed never calls fn.
func (c *Controller) Subscribe(fn func(prev, next *metadata.Image)) { c.publisher.subscribe(fn) }

// DescribeQuorum reports on the members. Only the active controller can.
func (c *Controller) DescribeQuorum(ctx context.Context) (quorum.Description, error) {
	return c.log.Describe(ctx)
}

// AddVoter gives a vote to a controller that has joined as an observer, once it
// has caught up.
func (c *Controller) AddVoter(ctx context.Context, id kafka.NodeID) error {
	return c.log.AddVoter(ctx, id)
}

// RemoveVoter makes a voter an observer, until AddVoter names it. The directory
// is the one in its description, or zero for any.
func (c *Controller) RemoveVoter(ctx context.Context, id kafka.NodeID, directory quorum.DirectoryID) error {
	return c.log.RemoveVoter(ctx, id, directory)
}

// DropObserver forgets a controller that has no vote and is down.
func (c *Controller) DropObserver(ctx context.Context, id kafka.NodeID) error {
	return c.log.DropObserver(ctx, id)
}

// Failed is closed once a write to the log has failed, or the other controllers
// have refused this one. It then takes no more requests, and the node must stop.
func (c *Controller) Failed() <-chan struct{} { return c.log.Failed() }

// Err returns why Failed is closed, or nil.
func (c *Controller) Err() error { return c.log.Err() }

// Close finishes the commit in progress, hands leadership to another voter and
// releases the log. The controller listener should be open until it returns.
func (c *Controller) Close() error { return c.close() }

// Kill is Close with no word to the other voters, as if the process had died.
func (c *Controller) Kill() error {
	c.log.Halt()
	return c.close()
}
