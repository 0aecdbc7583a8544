package cli

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// printChunkBytes is how much is gathered for one write.
const printChunkBytes = 32 << 10

// printableFields lists what can be printed before a value, in the order in which it is.
func printableFields() []string {
	return []string{"timestamp", "partition", "offset", "headers", "key"}
}

// recordPrinter writes records as Kafka's console consumer does.
type recordPrinter struct {
	out       io.Writer
	fields    []string
	separator string

	chunk []byte
	// ends holds where each record in chunk ends.
	ends []int
}

func newRecordPrinter(cmd *cobra.Command, wanted []string) (*recordPrinter, error) {
	for i, field := range wanted {
		wanted[i] = strings.ToLower(strings.TrimSpace(field))
		if wanted[i] != "value" && !slices.Contains(printableFields(), wanted[i]) {
			return nil, usagef("--print: %q is not one of %s", field, strings.Join(printableFields(), ", "))
		}
	}
	fields := slices.DeleteFunc(printableFields(), func(field string) bool { return !slices.Contains(wanted, field) })
	separator, err := chosenSeparator(cmd)
	return &recordPrinter{out: cmd.OutOrStdout(), fields: fields, separator: separator}, err
}

// print returns how many of the records were written whole.
func (p *recordPrinter) print(records []*kgo.Record) (printed int) {
	for printed < len(records) {
		p.chunk, p.ends = p.chunk[:0], p.ends[:0]
		for _, record := range records[printed:] {
			p.chunk = p.appendRecord(p.chunk, record)
			if p.ends = append(p.ends, len(p.chunk)); len(p.chunk) >= printChunkBytes {
				break
			}
		}
		// The command's output keeps the error, and reports it at the end.
		written, err := p.out.Write(p.chunk)
		whole, _ := slices.BinarySearch(p.ends, written+1)
		if printed += whole; err != nil {
			break
		}
	}
	return printed
}

func (p *recordPrinter) appendRecord(line []byte, r *kgo.Record) []byte {
	for _, field := range p.fields {
		switch field {
		case "timestamp":
			line = appendTimestamp(line, r)
		case "partition":
			line = strconv.AppendInt(append(line, "Partition:"...), int64(r.Partition), 10)
		case "offset":
			line = strconv.AppendInt(append(line, "Offset:"...), r.Offset, 10)
		case "headers":
			line = appendHeaders(line, r.Headers)
		case "key":
			line = appendNullable(line, r.Key)
		}
		line = append(line, p.separator...)
	}
	return append(appendNullable(line, r.Value), '\n')
}

func appendTimestamp(line []byte, r *kgo.Record) []byte {
	label := "CreateTime:"
	if r.Attrs.TimestampType() == 1 {
		label = "LogAppendTime:"
	}
	return strconv.AppendInt(append(line, label...), r.Timestamp.UnixMilli(), 10)
}

func appendHeaders(line []byte, headers []kgo.RecordHeader) []byte {
	if len(headers) == 0 {
		return append(line, "NO_HEADERS"...)
	}
	for i, h := range headers {
		if i > 0 {
			line = append(line, ',')
		}
		line = appendNullable(append(append(line, h.Key...), ':'), h.Value)
	}
	return line
}

func appendNullable(line, field []byte) []byte {
	if field == nil {
		return append(line, "null"...)
	}
	return append(line, field...)
}
