package broker

import "github.com/twmb/franz-go/pkg/kerr"

// produceCode replaces an error that the producers of a version do not know by
// the one that brokers of their time gave. They retry no unknown error, and cannot
// name it.
func produceCode(version, code int16) int16 {
	switch {
	case version < 4 && code == kerr.KafkaStorageError.Code:
		return kerr.NotLeaderForPartition.Code
	case version < 3 && (code == kerr.InvalidRecord.Code || code == kerr.UnsupportedCompressionType.Code):
		return kerr.CorruptMessage.Code
	}
	return code
}
