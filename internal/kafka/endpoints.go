package kafka

// The kinds of node that DescribeCluster may ask about.
const (
	BrokerEndpoints     = 1
	ControllerEndpoints = 2
	// BrokersOfController is Klamm's own. It asks a controller for the brokers that
	// are up, which is what --zookeeper does.
	BrokersOfController = 100
)
