package tools

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// defaultHashCapacity is that of a HashMap that is made without one.
const defaultHashCapacity = 16

// javaHash is String.hashCode.
func javaHash(s string) (h int32) {
	for _, unit := range utf16.Encode([]rune(s)) {
		h = 31*h + int32(unit)
	}
	return h
}

// javaHashOrder returns items as a HashMap would list them that was made with
// capacity and filled in their order. Some of Kafka's output is in that order.
func javaHashOrder[T any](items []T, capacity int, hash func(T) int32) []T {
	buckets := 1
	for buckets < capacity || 4*len(items) > 3*buckets {
		buckets *= 2
	}
	bucket := func(item T) uint32 {
		h := uint32(hash(item))
		return (h ^ h>>16) % uint32(buckets)
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(bucket(a), bucket(b)) })
}

// wholeName compiles a pattern of topics as Kafka's tools do: it must match the
// whole name, a comma means "or", and blanks and outer quotes are dropped.
func wholeName(pattern string) (*regexp.Regexp, error) {
	cleaned := strings.Trim(strings.NewReplacer(",", "|", " ", "").Replace(pattern), `"'`)
	// Alone, so that a stray bracket cannot pair up with ours.
	if _, err := regexp.Compile(cleaned); err != nil {
		return nil, fmt.Errorf("%q is neither a name nor a pattern such as 'orders.*': %w", pattern, err)
	}
	return regexp.Compile("^(?:" + cleaned + ")$")
}
