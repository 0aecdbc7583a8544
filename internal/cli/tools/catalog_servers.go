package tools

// serverTools start, stop and prepare servers, and manage topics.
func serverTools() []Tool {
	return []Tool{topics()}
}
