package tools

// adminTools manage groups, configs, offsets and transactions.
func adminTools() []Tool {
	return []Tool{consumerGroups(), configs(), getOffsets(), deleteRecords(), transactions()}
}
