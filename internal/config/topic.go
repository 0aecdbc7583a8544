package config

// Topic holds the settings in force for one topic. The fields in milliseconds
// may be as large as math.MaxInt64, so adding to them overflows.
type Topic struct {
	// Delete and Compact are the entries of cleanup.policy.
	Delete, Compact bool
	// RetentionMs and RetentionBytes are -1 for no limit.
	RetentionMs, RetentionBytes int64

	SegmentBytes       int64
	SegmentMs          int64
	SegmentJitterMs    int64
	SegmentIndexBytes  int64
	IndexIntervalBytes int64

	DeleteRetentionMs  int64
	MinCompactionLagMs int64
	MaxCompactionLagMs int64
	MinCleanableRatio  float64

	LogAppendTime        bool
	TimestampBeforeMaxMs int64
	TimestampAfterMaxMs  int64
	MaxMessageBytes      int
	// Compression is producer, uncompressed, gzip, snappy, lz4 or zstd.
	Compression string

	MinInSyncReplicas int
	// WriteCaching lets a write count as stored before it is synced.
	WriteCaching bool
}

// Dynamic holds what AlterConfigs has set for this broker and for all brokers.
type Dynamic struct {
	Broker, Cluster map[string]string
}
