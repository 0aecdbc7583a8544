package broker

import (
	"fmt"
	"net"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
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

func TestAPeerOnAllInterfacesIsNamedByAnAddressThatTheClientCanUse(t *testing.T) {
	client := &wire.Client{Listener: "INSIDE", Local: &net.TCPAddr{IP: net.ParseIP("192.0.2.1"), Port: 9092}}
	for _, c := range []struct{ listener, advertised, machine, want string }{
		{"INSIDE", "localhost", "192.0.2.2", "localhost 9093 true"},
		{"INSIDE", "", "192.0.2.2", "192.0.2.2 9093 true"},
		{"INSIDE", "", "127.0.0.1", "192.0.2.1 9093 true"},
		{"INSIDE", "", "localhost", "192.0.2.1 9093 true"},
		{"OUTSIDE", "kafka.test", "192.0.2.2", " 0 false"},
	} {
		peer := metadata.Broker{Host: c.machine, Endpoints: []metadata.Endpoint{{Listener: c.listener, Host: c.advertised, Port: 9093}}}
		if host, port, ok := peerEndpoint(client, peer); fmt.Sprint(host, " ", port, ok) != c.want {
			t.Errorf("%+v: got %s %d %t", c, host, port, ok)
		}
	}
}
