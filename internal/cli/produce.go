package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

const (
	keySeparatorFlag = "key-separator"
	nullMarkerFlag   = "null-marker"
	// maxLineNotes bounds how many skipped lines are reported one by one.
	maxLineNotes = 10
)

// errStopped ends the reading of the input before its end.
var errStopped = errors.New("stopped")

type produceFlags struct {
	keySeparator, nullMarker string
	acks, codec              string
	headers                  []string
}

func newProduce() *cobra.Command {
	var f produceFlags
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Store each line of standard input as a record",
		Long:  "Store each line of standard input as a record. The topic is created on first use.\nThe exit status is 0 only if every line was stored.",
		Example: examples(
			"echo hello | klamm produce greetings",
			"klamm produce prices --key-separator , --header source=import < prices.csv",
			"echo 'apple,NULL' | klamm produce prices --key-separator , --null-marker NULL"),
		Args: exactlyOne("topic"),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := f.options(cmd, args[0])
			if err != nil {
				return err
			}
			return connected(cmd, func(cluster *ops.Cluster) error {
				producer, err := cluster.NewProducer(cmd.Context(), options)
				if err != nil {
					return err
				}
				return f.produce(cmd, producer)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.keySeparator, keySeparatorFlag, "", "split each line into key and value at the first `TEXT`; \\t is a tab")
	flags.StringVar(&f.nullMarker, nullMarkerFlag, "", "store a key or value that is exactly `TEXT` as null")
	flags.StringArrayVar(&f.headers, "header", nil, "add a header to every record, as `KEY=VALUE`; may be repeated")
	flags.String(partitionFlag, "", "write to partition `N` (default: by the key's hash, as the Java client does)")
	flags.StringVar(&f.acks, "acks", "all", "which replicas must have a record: `all`, 1 or 0")
	flags.StringVar(&f.codec, "compression-codec", "none", "the `CODEC`: none, gzip, snappy, lz4 or zstd")
	return withBootstrap(cmd)
}

func (f *produceFlags) options(cmd *cobra.Command, topic string) (o ops.ProducerOptions, err error) {
	o.Topic = topic
	if o.Partition, err = chosenPartition(cmd); err != nil {
		return o, err
	}
	if f.keySeparator, err = chosenSeparator(cmd); err != nil {
		return o, err
	}
	var ok bool
	acks := map[string]kgo.Acks{"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck()}
	if o.Acks, ok = acks[strings.ToLower(f.acks)]; !ok {
		return o, usagef("--acks: %q is not all, 1 or 0", f.acks)
	}
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	if o.Codec, ok = codecs[strings.ToLower(f.codec)]; !ok {
		return o, usagef("--compression-codec: %q is not none, gzip, snappy, lz4 or zstd", f.codec)
	}
	for _, header := range f.headers {
		key, value, ok := strings.Cut(header, "=")
		if !ok {
			return o, usagef("--header: %q is not key=value", header)
		}
		o.Headers = append(o.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return o, nil
}

// chosenSeparator reads --key-separator, in which a tab is hard to type.
func chosenSeparator(cmd *cobra.Command) (string, error) {
	flag := cmd.Flag(keySeparatorFlag)
	if flag.Changed && flag.Value.String() == "" {
		return "", usagef("--%s is empty", keySeparatorFlag)
	}
	return strings.ReplaceAll(flag.Value.String(), `\t`, "\t"), nil
}

// produce sends the input and closes producer.
func (f *produceFlags) produce(cmd *cobra.Command, producer *ops.Producer) error {
	if isTerminal(cmd.InOrStdin()) {
		notef(cmd, "type one record a line, and end with Ctrl-D")
	}
	input, release := stoppable(cmd.InOrStdin(), cmd.Context().Done(), producer.Failed())
	lines := &lineReader{in: bufio.NewReaderSize(input, 64<<10), limit: producer.MaxRecordBytes()}
	skipped, readErr := f.send(cmd, lines, producer)
	release()
	delivery := producer.Close()

	switch lost := skipped + delivery.Failed; {
	case delivery.Failed > 0:
		return fmt.Errorf("line %d: %w; %d of the %d lines read were stored", delivery.FirstFailed, delivery.Err, delivery.Stored, lines.number)
	case lost > 0:
		return fmt.Errorf("%d of %d lines were not stored", lost, lines.number)
	case errors.Is(readErr, errStopped) && !isTerminal(cmd.InOrStdin()):
		return fmt.Errorf("interrupted: the first %d lines were stored", delivery.Stored)
	case readErr != nil && !errors.Is(readErr, errStopped):
		return fmt.Errorf("cannot read past line %d: %w", lines.number, readErr)
	}
	return nil
}

// send queues every line that can be a record, and counts the others.
func (f *produceFlags) send(cmd *cobra.Command, lines *lineReader, producer *ops.Producer) (skipped int64, _ error) {
	hasNull := cmd.Flag(nullMarkerFlag).Changed
	nullable := func(field []byte) []byte {
		if hasNull && string(field) == f.nullMarker {
			return nil
		}
		return field
	}
	skip := func(format string, args ...any) {
		if skipped++; skipped <= maxLineNotes {
			notef(cmd, "line %d is skipped: %s", lines.number, fmt.Sprintf(format, args...))
		}
	}
	for {
		select {
		case <-producer.Failed():
			return skipped, errStopped
		default:
		}
		line, err := lines.next()
		switch {
		case errors.Is(err, errLongLine):
			skip("it is longer than the %d bytes that fit in the topic's max.message.bytes", lines.limit)
			continue
		case errors.Is(err, io.EOF):
			return skipped, nil
		case err != nil:
			return skipped, err
		}
		if lines.number == 1 && (bytes.HasPrefix(line, []byte{0xff, 0xfe}) || bytes.HasPrefix(line, []byte{0xfe, 0xff})) {
			notef(cmd, "the input starts like UTF-16 and is stored as raw bytes (if it is text, convert it to UTF-8)")
		}
		if f.keySeparator == "" {
			producer.Send(lines.number, nil, nullable(line))
		} else if key, value, ok := bytes.Cut(line, []byte(f.keySeparator)); ok {
			producer.Send(lines.number, nullable(key), nullable(value))
		} else {
			skip("it has no %q between a key and a value", f.keySeparator)
		}
	}
}

// stoppable returns a reader of in that fails with errStopped once either
// channel is closed. A read of standard input cannot itself be interrupted, so
// the goroutine that makes it may outlive release until the process ends.
func stoppable(in io.Reader, interrupted, failed <-chan struct{}) (_ io.Reader, release func()) {
	r, w := io.Pipe()
	released := make(chan struct{})
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	go func() {
		select {
		case <-interrupted:
		case <-failed:
		case <-released:
		}
		w.CloseWithError(errStopped)
	}()
	return r, func() { close(released) }
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}
