package record

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// eachShape runs fn on small and large batches in each packing. Speeds count
// the bytes before compression.
func eachShape(b *testing.B, fn func(b *testing.B, batch Batch)) {
	b.Helper()
	for _, shape := range []struct{ valueSize, count int }{{100, 1}, {100, 150}, {1024, 900}} {
		r := rand.New(rand.NewPCG(1, 0))
		entries := make([]entry, shape.count)
		for i := range entries {
			value := make([]byte, shape.valueSize)
			for at := range len(value) / 2 {
				value[at] = byte(r.Uint32())
			}
			entries[i] = entry{offset: int64(i), timestamp: now, value: value}
		}
		d := draft(entries)
		for _, p := range packings {
			b.Run(fmt.Sprintf("%dx%dB/%s", shape.count, shape.valueSize, p.name), func(b *testing.B) {
				b.SetBytes(int64(len(d.Records)))
				b.ReportAllocs()
				fn(b, p.encode(d))
			})
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	eachShape(b, func(b *testing.B, batch Batch) {
		b.Helper()
		rules := defaultRules()
		for b.Loop() {
			if _, err := Admit(batch, rules); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkEach(b *testing.B) {
	eachShape(b, func(b *testing.B, batch Batch) {
		b.Helper()
		for b.Loop() {
			if err := batch.Each(func(Record) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkFilter(b *testing.B) {
	eachShape(b, func(b *testing.B, batch Batch) {
		b.Helper()
		var out Batch
		for b.Loop() {
			var err error
			if out, err = batch.Filter(out, func(r Record) bool { return r.Offset%2 == 0 }, now); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkXXH32(b *testing.B) {
	content := make([]byte, 1<<20)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		sumXXH32(content)
	}
}
