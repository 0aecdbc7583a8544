package link

import (
	"net"
	"testing"
)

func TestABrokerGivesAnAddressThatOtherMachinesReach(t *testing.T) {
	for _, c := range []struct {
		seen, interfaces []string
		want             string
	}{
		{[]string{"127.0.0.1", "192.0.2.1"}, []string{"198.51.100.1"}, "192.0.2.1"},
		{[]string{"2001:db8::1"}, nil, "2001:db8::1"},
		{[]string{"::1"}, []string{"127.0.0.1", "169.254.0.1", "fe80::1", "192.168.0.7"}, "192.168.0.7"},
		{[]string{"127.0.0.1"}, []string{"127.0.0.1"}, "127.0.0.1"},
		{nil, []string{"192.168.0.7"}, ""},
	} {
		var seen, interfaces []net.Addr
		for _, ip := range c.seen {
			seen = append(seen, &net.TCPAddr{IP: net.ParseIP(ip), Port: 1})
		}
		for _, ip := range c.interfaces {
			interfaces = append(interfaces, &net.IPNet{IP: net.ParseIP(ip), Mask: net.CIDRMask(120, 128)})
		}
		if got := reachableHost(seen, func() ([]net.Addr, error) { return interfaces, nil }); got != c.want {
			t.Errorf("%v and %v give %q, want %q", c.seen, c.interfaces, got, c.want)
		}
	}
}
