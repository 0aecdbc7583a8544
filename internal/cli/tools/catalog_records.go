package tools

// recordTools write and read records.
func recordTools() []Tool {
	return []Tool{consoleProducer(), consoleConsumer(), producerPerfTest(), consumerPerfTest(), dumpLog()}
}
