package tools

// clusterTools manage brokers, replicas and the quorum.
func clusterTools() []Tool {
	return []Tool{}
}
