// Package ops does what the client commands ask for, as a plain Kafka client.
// It parses no flags and prints nothing, so that any spelling of a command can
// stand on it.
package ops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// connectTimeout bounds the wait for a first answer.
	connectTimeout = 5 * time.Second
	// headStart is how long one address is tried alone, before the next is too.
	headStart = 500 * time.Millisecond
	// retryTimeout bounds the retries of one request.
	retryTimeout = 10 * time.Second
	// topicPollInterval is the pause between two looks for a new topic.
	topicPollInterval = 50 * time.Millisecond
)

// Cluster is a connection to Klamm or to Apache Kafka.
type Cluster struct {
	seeds  []string
	client *kgo.Client
	admin  *kadm.Client
	one    *oneBroker
}

// Connect reaches one of the comma-separated brokers in bootstrap.
func Connect(ctx context.Context, bootstrap string) (*Cluster, error) {
	c := &Cluster{}
	for address := range strings.SplitSeq(bootstrap, ",") {
		if address = strings.TrimSpace(address); address != "" {
			c.seeds = append(c.seeds, dialable(address))
		}
	}
	if len(c.seeds) == 0 {
		return nil, errors.New("no broker is named (write HOST:PORT)")
	}
	if err := c.open(); err != nil {
		return nil, fmt.Errorf("%q is not HOST:PORT: %w", bootstrap, err)
	}
	first, err := firstToAnswer(ctx, c.client.SeedBrokers())
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot reach a broker at %s: %w", strings.Join(c.seeds, ", "), connectCause(err))
	}
	if first == 0 {
		return c, nil
	}
	// The client would wait for a frozen broker again at every request.
	c.Close()
	c.seeds = c.seeds[first:]
	return c, c.open()
}

func (c *Cluster) open() (err error) {
	// An operation looks at a topic before and after it acts, so nothing is cached.
	if c.client, err = c.newClient(kgo.MetadataMinAge(10 * time.Millisecond)); err == nil {
		c.admin, c.one = kadm.NewClient(c.client), &oneBroker{client: c.client}
	}
	return err
}

// firstToAnswer returns the index of a broker that answers. Each is asked once
// the one before has failed or had its head start.
func firstToAnswer(ctx context.Context, brokers []*kgo.Broker) (int, error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs, ended := make([]error, len(brokers)), make(chan int, len(brokers))
	for asked, failed := 0, 0; failed < len(brokers); {
		var next <-chan time.Time
		if i := asked; i < len(brokers) {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, connectTimeout)
				defer cancel()
				req := kmsg.NewPtrMetadataRequest()
				req.Topics = []kmsg.MetadataRequestTopic{}
				_, errs[i] = brokers[i].Request(ctx, req)
				ended <- i
			})
			asked, next = asked+1, time.After(headStart)
		}
		select {
		case <-next:
		case i := <-ended:
			if errs[i] == nil {
				return i, nil
			}
			failed++
		}
	}
	return 0, errs[0]
}

// Close ends the connections.
func (c *Cluster) Close() { c.client.Close() }

func (c *Cluster) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.seeds...),
		kgo.ClientID("klamm"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(connectTimeout),
		kgo.RequestTimeoutOverhead(connectTimeout),
		kgo.RetryTimeout(retryTimeout),
		kgo.MetadataMinAge(250 * time.Millisecond),
	}, opts)...)
}

// dialable accepts an address as it is written in a listeners line.
func dialable(address string) string {
	if name, rest, ok := strings.Cut(address, "://"); ok && strings.EqualFold(name, "PLAINTEXT") {
		address = rest
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return address
	}
	switch ip, _ := netip.ParseAddr(host); {
	case host == "" || ip == netip.IPv4Unspecified():
		host = "127.0.0.1"
	case ip == netip.IPv6Unspecified():
		host = "::1"
	}
	return net.JoinHostPort(host, port)
}

// connectCause drops the layers that repeat the address.
func connectCause(err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fmt.Errorf("no answer within %v", connectTimeout)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Err
	}
	return err
}

// refusal is a broker's error in the broker's own words.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message + " (" + r.code.Message + ")" }
func (r *refusal) Unwrap() error { return r.code }

// explained prefers the message that came with an error code to the code's
// general description.
func explained(err error, message string) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		return &refusal{code, strings.TrimSuffix(message, ".")}
	}
	return err
}

// cannot says what failed, unless the broker's own message already does.
func cannot(action string, cause error) error {
	if strings.HasPrefix(cause.Error(), "cannot ") {
		return cause
	}
	return fmt.Errorf("cannot %s: %w", action, cause)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
