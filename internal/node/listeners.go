package node

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/klamm-io/klamm/internal/metadata"
)

// listen binds every listener. Clients queue up until the node serves.
func (n *Node) listen() error {
	for _, l := range n.opts.Config.Listeners {
		ln, err := n.opts.Listen(l.Address())
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("cannot listen on %s: the address is already in use: stop what uses it, or set listeners to another port", l.Address())
		}
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w", l.Address(), err)
		}
		n.listeners = append(n.listeners, ln)
		// The server closes it too, if it gets as far as serving.
		n.onClose(func() error { _ = ln.Close(); return nil })
	}
	return nil
}

// Addrs returns the address of each listener, in the order of the settings.
func (n *Node) Addrs() []string {
	addrs := make([]string, len(n.listeners))
	for i, ln := range n.listeners {
		addrs[i] = ln.Addr().String()
	}
	return addrs
}

// endpoints returns the addresses under which the broker registers.
func (n *Node) endpoints() []metadata.Endpoint {
	cfg := n.opts.Config
	endpoints := make([]metadata.Endpoint, len(cfg.Listeners))
	for i, l := range cfg.Listeners {
		_, bound, _ := net.SplitHostPort(n.listeners[i].Addr().String())
		l.Port, _ = strconv.Atoi(bound)
		for _, advertised := range cfg.Advertised {
			if advertised.Name == l.Name {
				l.Host = advertised.Host
				if advertised.Port != 0 {
					l.Port = advertised.Port
				}
			}
		}
		if cfg.AdvertisedHost != "" {
			l.Host = cfg.AdvertisedHost
		}
		if ip := net.ParseIP(l.Host); ip != nil && ip.IsUnspecified() {
			l.Host = ""
		}
		endpoints[i] = metadata.Endpoint{Listener: l.Name, Host: l.Host, Port: int32(l.Port)}
	}
	return endpoints
}
