package tools

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/dump"
	"github.com/klamm-io/klamm/internal/cli/lines"
	"github.com/klamm-io/klamm/internal/cli/ops"
)

func dumpLog() Tool {
	return Tool{
		Name:    "kafka-dump-log",
		Summary: "Show and check the files of a partition",
		Examples: []string{
			"kafka-dump-log --files data/trucks-0/00000000000000000000.log --print-data-log",
			"kafka-dump-log --files data/__consumer_offsets-7/00000000000000000000.log --offsets-decoder",
		},
		define: defineDumpLog,
	}
}

func defineDumpLog(f *flags) action {
	files := f.text("files", "FILE,...", ".log, .index, .timeindex or .txnindex files").many().checkedBy(notBlank).required()
	deep := f.toggle("deep-iteration", "list the records of each batch")
	contents := f.toggle("print-data-log", "list the records with their keys and values")
	bare := f.toggle("skip-record-metadata", "of each record, print only the key and the value")
	offsets := f.toggle("offsets-decoder", "decode the records of __consumer_offsets")
	transactions := f.toggle("transaction-log-decoder", "decode the records of __transaction_state")
	key := f.text("key-decoder-class", "CLASS", "StringDecoder, IntegerDecoder or LongDecoder, for keys").optional()
	value := f.text("value-decoder-class", "CLASS", "the same for values").optional()
	maxBytes := f.number("max-bytes", "N", "read no more than this of each .log", 0, math.MaxInt64)
	shapeOnly := f.toggle("index-sanity-check", "check only the size and order of an index")
	quiet := f.toggle("verify-index-only", "compare an index with its segment, and do not list it")
	maxMessage := f.number("max-message-size", "N", "no effect: an index is checked by the headers of batches", 0, math.MaxInt32)
	f.toggle("cluster-metadata-decoder", "refused").refused("KRaft's records are not decoded, and Klamm keeps its metadata in a format of its own")
	f.toggle("remote-log-metadata-decoder", "refused").refused("the records of tiered storage are not decoded")
	f.toggle("share-group-state-decoder", "refused").refused("the records of share groups are not decoded")

	return func(ctx context.Context, t *terminal) (err error) {
		if err := errors.Join(offsets.excludes(transactions, key, value), transactions.excludes(key, value)); err != nil {
			return err
		}
		t.warnIdle(maxMessage)
		o := dump.Options{
			Contents: len(givenOf([]*flag{contents, offsets, transactions, key, value})) > 0, SkipMetadata: bare.given(),
			MaxBytes: maxBytes.intOr(-1), IndexShapeOnly: shapeOnly.given(), IndexQuiet: quiet.given(), Notify: t.notify,
		}
		o.Records = o.Contents || deep.given()
		if offsets.given() {
			o.Coordinator = new(dump.Groups(true))
		} else if transactions.given() {
			o.Coordinator = new(dump.Transactions())
		}
		if o.Key, err = dumpDecoder(key); err != nil {
			return err
		}
		if o.Value, err = dumpDecoder(value); err != nil {
			return err
		}
		var faults []error
		for path := range strings.SplitSeq(strings.Join(files.values, ","), ",") {
			if path = strings.TrimSpace(path); path != "" && ctx.Err() == nil && t.flush() == nil {
				faults = append(faults, dump.File(ctx, t.stdout, path, o))
			}
		}
		return errors.Join(append(faults, ctx.Err())...)
	}
}

func dumpDecoder(class *flag) (lines.Deserializer, error) {
	switch name := ops.SimpleName(class.or("StringDecoder")); name {
	case "StringDecoder", "IntegerDecoder", "LongDecoder":
		return lines.FindDeserializer(strings.TrimSuffix(name, "Decoder"))
	}
	return nil, usagef("%v: %s (it has StringDecoder, IntegerDecoder and LongDecoder)", class, noJavaClasses)
}
