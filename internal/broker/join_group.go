package broker

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/group"
	"github.com/klamm-io/klamm/internal/wire"
)

// joinGroup enters a member into a group's next generation.
//
// v1 adds the rebalance timeout, v4 MEMBER_ID_REQUIRED, v5 static members, v7
// the protocol type in the reply, v8 a reason, and v9 lets a static leader skip
// the assignment.
func (b *Broker) joinGroup(ctx context.Context, c *wire.Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return b.groups.Join(ctx, group.Client{ID: c.ID, Host: javaHost(c.Remote)}, req)
}

// javaHost spells an address as Kafka's tools show a member's host: after a
// slash, and with all eight groups of an IPv6 address.
func javaHost(addr net.Addr) string {
	remote, err := netip.ParseAddrPort(addr.String())
	if err != nil {
		return "/" + addr.String()
	}
	ip := remote.Addr().Unmap()
	if ip.Is4() {
		return "/" + ip.String()
	}
	raw := ip.As16()
	groups := make([]string, len(raw)/2)
	for i := range groups {
		groups[i] = fmt.Sprintf("%x", int(raw[2*i])<<8|int(raw[2*i+1]))
	}
	return "/" + strings.Join(groups, ":")
}
