package broker

import (
	"cmp"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// endpoint returns the address at which this client can reach a broker. It fails
// for a broker that is unknown or lacks the client's listener.
//
// Where advertised.listeners leaves it open, this broker names itself by the
// address on which the client reached it, which is sure to work from there.
func (b *Broker) endpoint(c *wire.Client, id kafka.NodeID) (host string, port int32, ok bool) {
	if id != b.cfg.NodeID {
		peer, _ := b.controller.Image().Broker(id)
		at, ok := peer.Endpoint(c.Listener)
		return at.Host, at.Port, ok && at.Host != ""
	}
	var advertised config.Listener
	for _, l := range b.cfg.Advertised {
		if l.Name == c.Listener {
			advertised = l
		}
	}
	host, port = cmp.Or(b.cfg.AdvertisedHost, advertised.Host), int32(advertised.Port)
	if host != "" && port != 0 {
		return host, port, true
	}
	local, err := netip.ParseAddrPort(c.Local.String())
	if err != nil {
		return "", 0, false
	}
	// A zone names an interface of ours, and means nothing to the client.
	return cmp.Or(host, local.Addr().Unmap().WithZone("").String()), cmp.Or(port, int32(local.Port())), true
}

// reachableBrokers lists the brokers that this client can connect to.
func (b *Broker) reachableBrokers(c *wire.Client, image *metadata.Image) []kmsg.MetadataResponseBroker {
	brokers := make([]kmsg.MetadataResponseBroker, 0, len(image.Brokers()))
	for _, broker := range image.Brokers() {
		if host, port, ok := b.endpoint(c, broker.ID); ok {
			described := kmsg.MetadataResponseBroker{NodeID: int32(broker.ID), Host: host, Port: port}
			if broker.Rack != "" {
				described.Rack = new(broker.Rack)
			}
			brokers = append(brokers, described)
		}
	}
	return brokers
}
