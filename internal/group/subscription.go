package group

import "encoding/binary"

// consumerProtocol is the protocol type of consumers. The metadata of other
// types, such as Connect's, is opaque.
const consumerProtocol = "consumer"

// readSubscriptions notes the topics that the members read.
func (g *group) readSubscriptions() {
	g.subscribed = nil
	if g.protocolType != consumerProtocol || len(g.members) == 0 {
		return
	}
	topics := make(map[string]bool)
	for _, m := range g.members {
		if !readTopics(m.metadata(g.protocol), topics) {
			return
		}
	}
	g.subscribed = topics
}

// mayRead reports whether a member reads the topic, or might for all we know.
func (g *group) mayRead(topic string) bool {
	if g.consumers != nil {
		return g.consumers.mayRead(topic)
	}
	return g.state != empty && (g.subscribed == nil || g.subscribed[topic])
}

// readTopics adds the topics of a consumer's subscription to a set. Every
// version starts with its number and the topics, and the rest is not read, so
// that versions yet to come work too.
func readTopics(subscription []byte, topics map[string]bool) bool {
	if len(subscription) < 6 {
		return false
	}
	rest := subscription[6:]
	for range binary.BigEndian.Uint32(subscription[2:]) {
		if len(rest) < 2 {
			return false
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if end > len(rest) {
			return false
		}
		topics[string(rest[2:end])], rest = true, rest[end:]
	}
	return true
}
