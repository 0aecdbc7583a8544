package config

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

const runsAlone = "Klamm runs as one node only"

// checkAlone refuses a file that describes one node of a larger cluster: to
// start it alone would split that cluster without a word.
func (l *loader) checkAlone(n *Node) error {
	if p := l.set[zooKeeperKey]; p.value != "" {
		return p.errorf("%s, without ZooKeeper (remove this line to run alone)", runsAlone)
	}
	if roles := l.list(rolesKey); len(roles) > 0 && (!slices.Contains(roles, "broker") || !slices.Contains(roles, "controller")) {
		return l.set[rolesKey].errorf("a %s needs other nodes, and %s (remove this line and any controller.quorum lines to run alone)", roles[0], runsAlone)
	}
	for _, voter := range l.list(votersKey) {
		idText, address, _ := strings.Cut(voter, "@")
		id, err := strconv.ParseUint(idText, 10, 31)
		if _, _, ok := parseAddress(address); err != nil || !ok {
			return l.set[votersKey].errorf("%s is not ID@HOST:PORT", quote(voter))
		}
		if int64(id) != int64(n.NodeID) {
			return l.set[votersKey].errorf("voter %d is not this node (id %d), and %s (remove this line to run alone)", id, n.NodeID, runsAlone)
		}
	}
	for _, server := range l.list(quorumServersKey) {
		host, port, ok := parseAddress(server)
		if !ok {
			return l.set[quorumServersKey].errorf("%s is not HOST:PORT", quote(server))
		}
		if !l.isOwnController(n, host, port) {
			return l.set[quorumServersKey].errorf("%s is not this node's controller listener, and %s (remove this line to run alone)", server, runsAlone)
		}
	}
	return nil
}

// isOwnController decides from the file alone, as a start must not wait for DNS.
func (l *loader) isOwnController(n *Node, host string, port int) bool {
	// Both lists have been checked.
	listeners, _ := parseListeners(l.set[listenersKey])
	advertised, _ := parseListeners(l.set[advertisedKey])
	machine, _ := os.Hostname()

	ownHost := isLoopback(host) || isWildcard(host) || strings.EqualFold(host, machine) || strings.EqualFold(host, n.AdvertisedHost)
	ownPort := false
	for _, listener := range slices.Concat(listeners, advertised) {
		ownHost = ownHost || strings.EqualFold(host, listener.Host)
		ownPort = ownPort || listener.Port == port && l.isControllerListener(listener.Name)
	}
	return ownHost && ownPort
}
