package tools

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxPayloadFileBytes = 256 << 20
	// maxDecimalBytes holds any count.
	maxDecimalBytes = 19
)

// payloadFlags say what the records of a performance test hold.
type payloadFlags struct {
	size, file, delimiter, monotonic *flag
	keyRange, keyDistribution, seed  *flag
}

func (f *flags) payloadFlags() payloadFlags {
	return payloadFlags{
		size:            f.number("record-size", "BYTES", "each value is so many random letters", 0, math.MaxInt32),
		file:            f.text("payload-file", "FILE", "each value is a random line of this file"),
		delimiter:       f.text("payload-delimiter", "PATTERN", "what parts the file instead of a line's end").checkedBy(func(text string) error { _, err := regexp.Compile(text); return err }),
		monotonic:       f.toggle("payload-monotonic", "each value is the record's number"),
		keyDistribution: f.text("key-distribution", "KIND", "none (default), range for keys in turn, or random"),
		keyRange:        f.number("record-key-range", "N", "keys are the numbers below this", 1, math.MaxInt64),
		seed:            f.number("random-seed", "N", "the seed of what is random (default 0)", math.MinInt64, math.MaxInt64),
	}
}

// payloadSource makes the records.
type payloadSource struct {
	key, value func(number int64) []byte
	// largest bounds a key and a value together.
	largest int
}

func (s *payloadSource) next(number int64) *kgo.Record {
	return &kgo.Record{Key: s.key(number), Value: s.value(number)}
}

func (p payloadFlags) source(t *terminal) (*payloadSource, error) {
	kind, err := exactlyOne(p.size, p.file, p.monotonic)
	if err != nil {
		return nil, err
	}
	if p.delimiter.given() && kind != p.file {
		t.warnf("%v counts only with %v", p.delimiter, p.file)
	}
	random := rand.New(rand.NewPCG(uint64(p.seed.intOr(0)), 0))
	decimal := func(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
	s, keys := &payloadSource{}, p.keyRange.intOr(0)
	switch distribution := strings.ToLower(p.keyDistribution.or("none")); {
	case distribution == "none" && keys == 0:
		s.key = func(int64) []byte { return nil }
	case distribution == "range" && keys > 0:
		s.key, s.largest = func(number int64) []byte { return decimal(number % keys) }, len(decimal(keys))
	case distribution == "random" && keys > 0:
		s.key, s.largest = func(int64) []byte { return decimal(random.Int64N(keys)) }, len(decimal(keys))
	default:
		return nil, usagef("for keys, give both %v range or random and %v", p.keyDistribution, p.keyRange)
	}
	switch kind {
	case p.monotonic:
		s.value, s.largest = decimal, s.largest+maxDecimalBytes
	case p.size:
		size := int(p.size.intOr(0))
		s.value, s.largest = func(int64) []byte { return randomLetters(random, size) }, s.largest+size
	default:
		payloads, longest, err := p.read(t)
		if err != nil {
			return nil, err
		}
		s.value, s.largest = func(int64) []byte { return payloads[random.IntN(len(payloads))] }, s.largest+longest
	}
	return s, nil
}

func randomLetters(random *rand.Rand, size int) []byte {
	const lettersInDraw = 8
	letters := make([]byte, size)
	var draw uint64
	for i := range letters {
		if i%lettersInDraw == 0 {
			draw = random.Uint64()
		}
		letters[i], draw = 'A'+byte(draw%26), draw/26
	}
	return letters
}

func (p payloadFlags) read(t *terminal) (payloads [][]byte, longest int, _ error) {
	text, err := config.ReadText(p.file.value(), maxPayloadFileBytes)
	if err != nil {
		return nil, 0, err
	}
	pieces := regexp.MustCompile(p.delimiter.or("\n")).Split(text, -1) // the flag has checked it
	for i, piece := range pieces {
		if piece != "" || i > 0 && i < len(pieces)-1 {
			payloads, longest = append(payloads, []byte(piece)), max(longest, len(piece))
		}
	}
	path, err := filepath.Abs(p.file.value())
	if err != nil {
		return nil, 0, err
	}
	if len(payloads) == 0 {
		return nil, 0, usagef("%v: %s is empty", p.file, path)
	}
	t.printf("Reading payloads from: %s\nNumber of records read: %d\n", path, len(payloads))
	return payloads, longest, nil
}
