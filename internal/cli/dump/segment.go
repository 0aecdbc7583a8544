package dump

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/lines"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// lengthEnd is where a batch's length ends. Up to magicAt, all formats are alike.
	lengthEnd, magicAt, crcAt = 12, 16, 17
	// maxBatchBytes bounds the memory that a damaged length can ask for.
	maxBatchBytes = 256 << 20
)

// recordTally is what the records of one segment leave to report.
type recordTally struct {
	next          kafka.Offset
	gaps, unknown int
}

func (d *fileDump) segment(ctx context.Context) error {
	d.printf("Log starting offset: %d\n", d.base)
	end := d.size
	if d.MaxBytes >= 0 {
		end = min(end, d.MaxBytes)
	}
	in, tally := bufio.NewReaderSize(d.file, 64<<10), recordTally{next: d.base}
	var batch record.Batch
	position := int64(0)
	for end-position > magicAt {
		start, err := in.Peek(magicAt + 1)
		if err := cmp.Or(err, d.halted(ctx)); err != nil {
			return err
		}
		size, magic := lengthEnd+int64(int32(binary.BigEndian.Uint32(start[8:]))), start[magicAt]
		if size <= magicAt || magic >= 2 && size < record.HeaderSize || size > maxBatchBytes || position+size > d.size {
			end = d.size // damage counts whatever the bound
			break
		}
		if position+size > end {
			break
		}
		batch = slices.Grow(batch[:0], int(size))[:size]
		if _, err := io.ReadFull(in, batch); err != nil {
			return err
		}
		if magic == 2 {
			d.batch(batch, position, &tally)
		} else {
			d.faultf("position %d: a message of format %d is not decoded (only format 2, of Kafka 0.11 and later)", position, magic)
		}
		position += size
	}
	if left := d.size - position; left > 0 && end == d.size {
		d.printf("Found %d invalid bytes at the end of %s\n", left, filepath.Base(d.path))
		d.faultf("the %d bytes from position %d on are no whole batch", left, position)
	}
	if tally.gaps > 0 {
		d.Notify(fmt.Sprintf("%s: offsets are left out in %d places, as compaction does", d.path, tally.gaps))
	}
	if tally.unknown > 0 {
		d.Notify(fmt.Sprintf("%s: %d records are not decoded: share groups', Streams groups' and KRaft's own never are", d.path, tally.unknown))
	}
	return nil
}

func timestampType(b record.Batch) string {
	if b.LogAppendTime() {
		return "LogAppendTime"
	}
	return "CreateTime"
}

func (d *fileDump) batch(b record.Batch, position int64, tally *recordTally) {
	horizon := "OptionalLong.empty"
	if at, ok := b.DeleteHorizon(); ok {
		horizon = fmt.Sprintf("OptionalLong[%d]", at)
	}
	damage := cmp.Or(b.CheckHeader(), b.CheckCRC())
	d.printf("baseOffset: %d lastOffset: %d count: %d baseSequence: %d lastSequence: %d producerId: %d producerEpoch: %d "+
		"partitionLeaderEpoch: %d isTransactional: %t isControl: %t deleteHorizonMs: %s position: %d %s: %d size: %d magic: 2 "+
		"compresscodec: %v crc: %d isvalid: %t\n",
		b.BaseOffset(), b.LastOffset(), b.Count(), b.BaseSequence(), b.LastSequence(), b.ProducerID(), b.ProducerEpoch(),
		b.LeaderEpoch(), b.IsTransactional(), b.IsControl(), horizon, position, timestampType(b), b.MaxTimestamp(), len(b),
		b.Codec(), binary.BigEndian.Uint32(b[crcAt:]), damage == nil)
	if d.Records && b.CheckHeader() == nil {
		// What a damaged batch still holds is worth seeing.
		damage = cmp.Or(damage, b.Each(func(r record.Record) error {
			d.record(b, r, tally)
			return nil
		}))
	}
	if damage != nil {
		d.faultf("the batch at position %d is damaged: %v", position, damage)
	}
}

func (d *fileDump) record(b record.Batch, r record.Record, tally *recordTally) {
	if r.Offset > tally.next {
		tally.gaps++
	} else if r.Offset < tally.next {
		d.faultf("offset %d comes where %d is due", r.Offset, tally.next)
	}
	tally.next = r.Offset + 1
	var parts []string
	if !d.SkipMetadata {
		parts = append(parts, metadata(b, r))
		if b.IsControl() {
			parts = append(parts, control(b, r, tally))
		}
	}
	if d.Contents && !b.IsControl() {
		parts = append(parts, d.contents(r, tally)...)
	}
	if len(parts) > 0 {
		parts = slices.Insert(parts, 0, "|")
	}
	d.printf("%s\n", strings.Join(parts, " "))
}

func metadata(b record.Batch, r record.Record) string {
	size := func(data []byte) int {
		if data == nil {
			return -1
		}
		return len(data)
	}
	sequence := int64(b.BaseSequence())
	if sequence >= 0 {
		sequence = (sequence + int64(r.Offset-b.BaseOffset())) & math.MaxInt32
	}
	if b.LogAppendTime() {
		r.Timestamp = b.MaxTimestamp()
	}
	var keys []string
	for h := range r.Headers() {
		keys = append(keys, string(lines.AppendText(nil, h.Key)))
	}
	return fmt.Sprintf("offset: %d %s: %d keySize: %d valueSize: %d sequence: %d headerKeys: [%s]",
		r.Offset, timestampType(b), r.Timestamp, size(r.Key), size(r.Value), sequence, strings.Join(keys, ","))
}

func control(b record.Batch, r record.Record, tally *recordTally) string {
	if marker, ok := b.Marker(); ok {
		return fmt.Sprintf("endTxnMarker: %s coordinatorEpoch: %d", map[bool]string{true: "COMMIT", false: "ABORT"}[marker.Commit], marker.CoordinatorEpoch)
	}
	tally.unknown++
	if len(r.Key) < 4 {
		return "controlType: UNKNOWN"
	}
	return fmt.Sprintf("controlType: UNKNOWN(%d)", binary.BigEndian.Uint16(r.Key[2:]))
}

func (d *fileDump) contents(r record.Record, tally *recordTally) (parts []string) {
	if d.Coordinator != nil {
		return d.coordinatorContents(r, tally)
	}
	add := func(label string, data []byte, deserialize lines.Deserializer) {
		if data == nil {
			return
		}
		if text, err := deserialize([]byte(label+": "), data); err == nil {
			parts = append(parts, string(text))
		} else {
			d.faultf("the %s at offset %d: %v", label, r.Offset, err)
		}
	}
	add("key", r.Key, d.Key)
	add("payload", r.Value, d.Value)
	return parts
}

func (d *fileDump) coordinatorContents(r record.Record, tally *recordTally) []string {
	got, err := d.Coordinator.decode(r.Key, r.Value)
	switch {
	case errors.Is(err, errUnknownType):
		tally.unknown++
		return []string{fmt.Sprintf("key: Unknown record type %d at offset %d, skipping.", got.recordType, r.Offset)}
	case err != nil:
		d.faultf("the record at offset %d cannot be decoded: %v", r.Offset, err)
		return []string{fmt.Sprintf("key: Error at offset %d, skipping. %v", r.Offset, err)}
	}
	payload := "<DELETE>"
	if got.value != "" {
		payload = fmt.Sprintf(`{"version":"%d","data":%s}`, got.version, got.value)
	}
	return []string{fmt.Sprintf(`key: {"type":"%d","data":%s}`, got.recordType, got.key), "payload: " + payload}
}
