//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	largeBatchBytes  = 1_000_000
	smallBatchBytes  = 16 << 10
	largestTurnBytes = 500e6
)

type workload struct {
	id          string
	title       string
	recordBytes int64
	batchBytes  int32
	partitions  int64
	lz4         bool
	// turnBytes is about a second's work: more would outlast the page cache's
	// prepared state.
	turnBytes int64
}

// A series is what is measured on one set of warmed-up servers.
type series struct {
	name                string
	workloads           []workload
	latencyTitle        string
	rounds              int
	kafkaWarmUpRequests int64
	maxWarmUp           time.Duration
}

func allWorkloads() []workload {
	return []workload{
		{id: "large", title: "1 KiB records, 1 MB batches, 1 partition", recordBytes: 1024, batchBytes: largeBatchBytes, partitions: 1, turnBytes: largestTurnBytes},
		{id: "small", title: "100-byte records, 16 KiB batches, 8 partitions", recordBytes: 100, batchBytes: smallBatchBytes, partitions: 8, turnBytes: 150e6},
		{id: "lz4", title: "1 KiB records, 1 MB batches before lz4, 1 partition", recordBytes: 1024, batchBytes: largeBatchBytes, partitions: 1, lz4: true, turnBytes: 300e6},
	}
}

func (w workload) String() string { return w.id }

func (w workload) compression() kgo.CompressionCodec {
	if w.lz4 {
		return kgo.Lz4Compression()
	}
	return kgo.NoCompression()
}

// A corpus is the text that values are cut from: events in JSON, which
// compress about as well as real ones.
type corpus []byte

// corpusPeriod is prime, so no two of this many records in a row are cut at
// the same place, and it is far longer than a codec looks back.
const corpusPeriod = 16_777_213

func newCorpus() corpus {
	r := rand.New(rand.NewPCG(1, 2))
	actions := []string{"view", "search", "add-to-cart", "checkout", "sign-in", "sign-out"}
	var text []byte
	for at := int64(1_700_000_000_000); len(text) < corpusPeriod+largeBatchBytes; at += r.Int64N(50) {
		text = fmt.Appendf(text, `{"time":%d,"user":%d,"session":"%016x","action":%q,"path":"/products/%d","status":200,"millis":%d}`+"\n",
			at, r.IntN(1e6), r.Uint64(), actions[r.IntN(len(actions))], r.IntN(1e4), r.IntN(500))
	}
	return text
}

// value returns the value of the record with this number.
func (c corpus) value(number, size int64) []byte {
	at := number * size % corpusPeriod
	return c[at : at+size]
}
