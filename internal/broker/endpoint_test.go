package broker

import (
	"fmt"
	"net"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

func TestEndpointFollowsTheClientsListenerAndAddress(t *testing.T) {
	advertised := []config.Listener{{Name: "OUTSIDE", Host: "kafka.test", Port: 1234}}
	for _, c := range []struct{ advHost, listener, ip, zone, want string }{
		{"", "INSIDE", "192.0.2.1", "", "192.0.2.1 9092"},
		{"", "INSIDE", "::ffff:192.0.2.1", "", "192.0.2.1 9092"},
		{"", "INSIDE", "fe80::1", "eth0", "fe80::1 9092"},
		{"", "OUTSIDE", "192.0.2.1", "", "kafka.test 1234"},
		{"adv.test", "INSIDE", "192.0.2.1", "", "adv.test 9092"},
		{"adv.test", "OUTSIDE", "192.0.2.1", "", "adv.test 1234"},
	} {
		b := &Broker{cfg: &config.Node{Advertised: advertised, AdvertisedHost: c.advHost}}
		client := &wire.Client{Listener: c.listener, Local: &net.TCPAddr{IP: net.ParseIP(c.ip), Zone: c.zone, Port: 9092}}
		if host, port, ok := b.endpoint(client, 0); !ok || fmt.Sprint(host, " ", port) != c.want {
			t.Errorf("%+v: got %s %d", c, host, port)
		}
	}
}
