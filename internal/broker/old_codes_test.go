package broker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOldProducersGetErrorsThatTheyKnow(t *testing.T) {
	for _, c := range []struct {
		version   int16
		err, want *kerr.Error
	}{
		{3, kerr.KafkaStorageError, kerr.NotLeaderForPartition},
		{4, kerr.KafkaStorageError, kerr.KafkaStorageError},
		{2, kerr.InvalidRecord, kerr.CorruptMessage},
		{3, kerr.InvalidRecord, kerr.InvalidRecord},
		{0, kerr.UnsupportedCompressionType, kerr.CorruptMessage},
		{0, kerr.MessageTooLarge, kerr.MessageTooLarge},
	} {
		if got := produceCode(c.version, c.err.Code); got != c.want.Code {
			t.Errorf("%s in v%d: got %d, want %s", c.err.Message, c.version, got, c.want.Message)
		}
	}
}
