package ops

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Undrain lets a drained broker be given replicas again.
func (c *Cluster) Undrain(ctx context.Context, id kafka.NodeID) error {
	s, err := c.Survey(ctx)
	if err == nil {
		_, err = s.known(id)
	}
	if err != nil {
		return err
	}
	if err := c.editBroker(ctx, id, configEdit{key: cordonKey, op: kmsg.IncrementalAlterConfigOpDelete}); err != nil {
		return cannot(fmt.Sprintf("undrain broker %d", id), err)
	}
	return nil
}

// Forget unregisters a broker that is down and holds nothing.
func (c *Cluster) Forget(ctx context.Context, id kafka.NodeID) error {
	s, err := c.Survey(ctx)
	if err != nil {
		return err
	}
	b, err := s.known(id)
	if err != nil {
		return err
	}
	if held := s.heldBy(id); len(held) > 0 {
		return fmt.Errorf("cannot forget broker %d: it holds %s (run klamm cluster drain %d)", id, some(held), id)
	}
	if b.Up {
		return fmt.Errorf("cannot forget broker %d: it is up (stop it first)", id)
	}
	return c.UnregisterBroker(ctx, id)
}

// UnregisterBroker is [Cluster.Forget] with the checks left to the controller.
func (c *Cluster) UnregisterBroker(ctx context.Context, id kafka.NodeID) error {
	req := kmsg.NewPtrUnregisterBrokerRequest()
	req.BrokerID = int32(id)
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(fmt.Sprintf("forget broker %d", id), err)
	}
	return nil
}
