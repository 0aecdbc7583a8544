// Package dump shows a partition's files, and the records of Kafka's internal
// topics, as Kafka's tools do. It changes nothing, and takes no lock.
package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/lines"
	"github.com/klamm-io/klamm/internal/kafka"
)

// maxFaultsListed bounds the faults of one file that are named one by one.
const maxFaultsListed = 20

// Options say how much of a file is shown.
type Options struct {
	// Records lists each batch's records, and Contents their keys and values.
	Records, Contents bool
	// SkipMetadata leaves only the keys and values of records.
	SkipMetadata bool
	// Coordinator, if set, decodes keys and values. Otherwise Key and Value do.
	Coordinator *Coordinator
	Key, Value  lines.Deserializer
	// MaxBytes, unless it is negative, bounds how much of a .log is read.
	MaxBytes int64
	// IndexShapeOnly checks an index without its segment, and IndexQuiet with it.
	// Neither lists its entries.
	IndexShapeOnly, IndexQuiet bool
	// Notify gets what is odd but no damage.
	Notify func(message string)
}

// fileDump is one call of File.
type fileDump struct {
	Options
	out  io.Writer
	path string
	file *os.File
	size int64
	base kafka.Offset

	outErr     error
	faults     []error
	faultCount int
}

// File shows all that it can of a file, and returns the damage that it has found.
func File(ctx context.Context, out io.Writer, path string, o Options) error {
	d := &fileDump{Options: o, out: out, path: path}
	d.printf("Dumping %s\n", path)
	show, ok := map[string]func(context.Context) error{
		".log": d.segment, ".index": d.offsetIndex, ".timeindex": d.timeIndex, ".txnindex": d.abortIndex,
	}[filepath.Ext(path)]
	if !ok {
		return fmt.Errorf("%s: only .log, .index, .timeindex and .txnindex files are decoded", path)
	}
	var err error
	if d.file, d.size, err = open(path); err != nil {
		return err
	}
	defer d.file.Close()
	digits, _, _ := strings.Cut(filepath.Base(path), ".")
	base, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return fmt.Errorf("%s: the name must start with the segment's first offset", path)
	}
	d.base = kafka.Offset(base)
	if err := show(ctx); err != nil && !errors.Is(err, d.outErr) {
		d.faults = append(d.faults, fmt.Errorf("%s: %w", path, err))
	}
	if d.faultCount > maxFaultsListed {
		d.faults = append(d.faults, fmt.Errorf("%s: %d faults in all", path, d.faultCount))
	}
	return errors.Join(d.faults...)
}

func open(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: cannot read it: %w", path, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: it is not a plain file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func (d *fileDump) printf(format string, args ...any) {
	if d.outErr == nil {
		_, d.outErr = fmt.Fprintf(d.out, format, args...)
	}
}

// halted is set once there is no point in reading on.
func (d *fileDump) halted(ctx context.Context) error {
	if d.outErr != nil {
		return d.outErr
	}
	return ctx.Err()
}

func (d *fileDump) faultf(format string, args ...any) {
	if d.faultCount++; d.faultCount <= maxFaultsListed {
		d.faults = append(d.faults, fmt.Errorf("%s: %s", d.path, fmt.Sprintf(format, args...)))
	}
}
