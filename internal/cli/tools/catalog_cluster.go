package tools

// clusterTools manage brokers, replicas and the quorum.
func clusterTools() []Tool {
	return []Tool{
		reassignPartitions(), leaderElection(), preferredReplicaElection(), logDirs(),
		clusterTool(), metadataQuorum(), brokerAPIVersions(),
	}
}
