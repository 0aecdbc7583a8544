package tools

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

func clusterNodeHash(id kafka.NodeID) int32 { return int32(id) }

func clusterJoin[T any](items []T, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, separator)
}

func clusterPlural(n int) string {
	if n == 1 {
		return ""
	}
	return "s"
}

// clusterItems cuts a flag's value at its commas and blanks.
func clusterItems(fl *flag) []string {
	return strings.Fields(strings.ReplaceAll(fl.value(), ",", " "))
}

// clusterBrokerIDs reads a flag that lists ids. They come back in order, each once.
func clusterBrokerIDs(fl *flag) (ids []kafka.NodeID, _ error) {
	for _, item := range clusterItems(fl) {
		id, err := strconv.ParseUint(item, 10, 31)
		if err != nil {
			return nil, usagef("%v: %q is not a broker's id (this flag lists ids, as in 1,2,3; an address goes after --bootstrap-server)", fl, item)
		}
		ids = append(ids, kafka.NodeID(id))
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
