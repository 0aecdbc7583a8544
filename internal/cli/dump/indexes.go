package dump

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const offsetEntryBytes, timeEntryBytes, abortEntryBytes = 8, 12, 34

func int32At(entry []byte, at int) int64 { return int64(int32(binary.BigEndian.Uint32(entry[at:]))) }
func int64At(entry []byte, at int) int64 { return int64(binary.BigEndian.Uint64(entry[at:])) }

// entries visits an index's entries. Kafka fills the index of its newest segment
// with zeros ahead of use: of those, only a first entry is visited, as unused.
func (d *fileDump) entries(ctx context.Context, size int64, visit func(entry []byte, used bool)) error {
	if d.size%size != 0 {
		d.faultf("its %d bytes are no whole number of %d-byte entries", d.size, size)
	}
	in, entry := bufio.NewReader(d.file), make([]byte, size)
	for i := range d.size / size {
		_, err := io.ReadFull(in, entry)
		if err := cmp.Or(err, d.halted(ctx)); err != nil {
			return err
		}
		used := slices.Max(entry) != 0
		if !used && i > 0 {
			break
		}
		visit(entry, used)
	}
	return nil
}

// segmentIndex goes through an index beside its segment, which is nil if only the shape is checked.
func (d *fileDump) segmentIndex(ctx context.Context, size int64, visit func(segment *os.File, entry []byte, used bool)) (err error) {
	var segment *os.File
	if !d.IndexShapeOnly {
		if segment, _, err = open(strings.TrimSuffix(d.path, filepath.Ext(d.path)) + ".log"); err != nil {
			return err
		}
		defer segment.Close()
	}
	err = d.entries(ctx, size, func(entry []byte, used bool) { visit(segment, entry, used) })
	if d.IndexShapeOnly && err == nil && d.faultCount == 0 {
		d.printf("%s passed sanity check.\n", d.path)
	}
	return err
}

func (d *fileDump) listsEntries() bool { return !d.IndexShapeOnly && !d.IndexQuiet }

// headerAt returns nil unless a batch starts at position.
func headerAt(segment *os.File, position int64) record.Batch {
	header := make(record.Batch, record.HeaderSize)
	if _, err := segment.ReadAt(header, position); err != nil || header.CheckHeader() != nil {
		return nil
	}
	return header
}

func (d *fileDump) offsetIndex(ctx context.Context) error {
	if d.size == 0 {
		d.printf("%s is empty.\n", d.path)
		return nil
	}
	lastOffset, lastPosition := d.base-1, int64(-1)
	return d.segmentIndex(ctx, offsetEntryBytes, func(segment *os.File, entry []byte, used bool) {
		offset, position := d.base+kafka.Offset(int32At(entry, 0)), int32At(entry, 4)
		if d.listsEntries() {
			d.printf("offset: %d position: %d\n", offset, position)
		}
		if offset <= lastOffset || position <= lastPosition {
			d.faultf("the entry for offset %d at position %d is out of order", offset, position)
		}
		if lastOffset, lastPosition = offset, position; !used || segment == nil {
			return
		}
		if b := headerAt(segment, position); b == nil {
			d.faultf("offset %d is indexed at position %d, where no batch starts", offset, position)
		} else if b.LastOffset() != offset {
			d.faultf("offset %d is indexed at position %d, but the batch there ends at offset %d", offset, position, b.LastOffset())
		}
	})
}

func (d *fileDump) timeIndex(ctx context.Context) error {
	lastTime, lastOffset, position := int64(-1), d.base, int64(0)
	return d.segmentIndex(ctx, timeEntryBytes, func(segment *os.File, entry []byte, used bool) {
		millis, offset := int64At(entry, 0), d.base+kafka.Offset(int32At(entry, 8))
		if d.listsEntries() {
			d.printf("timestamp: %d offset: %d\n", millis, offset)
		}
		if millis <= lastTime || offset < lastOffset {
			d.faultf("the entry for timestamp %d at offset %d is out of order", millis, offset)
			position = 0
		}
		if lastTime, lastOffset = millis, offset; !used || segment == nil {
			return
		}
		b := headerAt(segment, position)
		for b != nil && b.LastOffset() < offset {
			position += int64(b.Size())
			b = headerAt(segment, position)
		}
		if b == nil || b.LastOffset() != offset {
			d.faultf("timestamp %d is indexed at offset %d, where no batch ends", millis, offset)
		} else if int64(b.MaxTimestamp()) != millis {
			d.faultf("timestamp %d is indexed at offset %d, but the batch there has %d", millis, offset, b.MaxTimestamp())
		}
	})
}

func (d *fileDump) abortIndex(ctx context.Context) error {
	return d.entries(ctx, abortEntryBytes, func(entry []byte, _ bool) {
		if version := binary.BigEndian.Uint16(entry); version != 0 {
			d.faultf("an entry has the unknown version %d", version)
			return
		}
		d.printf("version: 0 producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d\n",
			int64At(entry, 2), int64At(entry, 10), int64At(entry, 18), int64At(entry, 26))
	})
}
