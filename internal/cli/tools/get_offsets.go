package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

func getOffsets() Tool {
	return Tool{
		Name:    "kafka-get-offsets",
		Summary: "Print the offsets at which partitions start, end or reach a time",
		Examples: []string{
			"kafka-get-offsets --bootstrap-server localhost:9092 --topic orders",
			"kafka-get-offsets --bootstrap-server localhost:9092 --topic-partitions 'orders:0-3,audit.*' --time earliest",
		},
		define: func(f *flags) action {
			conn := f.connection()
			topic := f.text("topic", "PATTERN", "the topics (default: all)")
			indexes := f.text("partitions", "0,1", "their partitions (default: all)")
			list := f.text("topic-partitions", "PATTERN[:N|:FROM-TO],...", "topics with their partitions; TO is left out, and either end may be empty")
			when := f.text("time", "TIME", "milliseconds since 1970, or "+alternatives(offsetTimes())+", which are -1 to -6 (default: latest)")
			external := f.toggle("exclude-internal-topics", "leave out the brokers' own topics")
			f.number("offsets", "1", "the number of offsets for each partition, which is always 1", 1, 1)
			return func(ctx context.Context, t *terminal) error {
				millis, timeErr := parseOffsetTime(when)
				rules, err := parseOffsetRules(topic, indexes, list)
				if err := cmp.Or(list.excludes(topic, indexes), timeErr, err); err != nil {
					return err
				}
				return conn.run(ctx, t, func(c *ops.Cluster) error {
					all, err := c.PartitionNames(ctx)
					if err != nil {
						return err
					}
					chosen := slices.DeleteFunc(slices.Clone(all), func(p kafka.TopicPartition) bool {
						return external.given() && kafka.IsInternalTopic(p.Topic) || !slices.ContainsFunc(rules, func(r offsetRule) bool { return r.matches(p) })
					})
					if len(chosen) == 0 {
						return noPartitionMatches(topic.value(), all)
					}
					return printOffsets(t, chosen, c.OffsetsAt(ctx, chosen, millis))
				})
			}
		},
	}
}

// offsetTimes names the times -1, -2 and so on.
func offsetTimes() []string {
	return []string{"latest", "earliest", "max-timestamp", "earliest-local", "latest-tiered", "earliest-pending-upload"}
}

func parseOffsetTime(fl *flag) (int64, error) {
	names := offsetTimes()
	if i := slices.Index(names, fl.or(names[0])); i >= 0 {
		return int64(-1 - i), nil
	}
	millis, err := strconv.ParseInt(fl.value(), 10, 64)
	if err != nil || millis < int64(-len(names)) {
		return 0, usagef("%v: %q is neither milliseconds since 1970 nor %s", fl, fl.value(), alternatives(names))
	}
	return millis, nil
}

// offsetRule matches the partitions from first up to, but not including, end.
type offsetRule struct {
	topics     *regexp.Regexp
	first, end int64
}

func (r offsetRule) matches(p kafka.TopicPartition) bool {
	return r.first <= int64(p.Index) && int64(p.Index) < r.end && r.topics.MatchString(p.Topic)
}

func parseOffsetRules(topic, indexes, list *flag) (rules []offsetRule, _ error) {
	// Each item is a pattern and its partitions.
	var items [][2]string
	if list.given() {
		for item := range strings.SplitSeq(strings.TrimRight(list.value(), ","), ",") {
			pattern, span, _ := strings.Cut(item, ":")
			items = append(items, [2]string{cmp.Or(pattern, ".*"), span})
		}
	} else {
		for index := range strings.SplitSeq(strings.TrimRight(indexes.value(), ","), ",") {
			if _, err := strconv.ParseUint(strings.TrimSpace(index), 10, 31); err != nil && indexes.value() != "" {
				return nil, usagef("%v: %q is not a partition's number", indexes, index)
			}
			items = append(items, [2]string{topic.or(".*"), index})
		}
	}
	for _, item := range items {
		topics, err := wholeName(item[0])
		if err != nil {
			return nil, usagef("%v", err)
		}
		from, to, isRange := strings.Cut(strings.TrimSpace(item[1]), "-")
		first, firstErr := strconv.ParseUint(cmp.Or(from, "0"), 10, 31)
		end, endErr := strconv.ParseUint(cmp.Or(to, strconv.Itoa(math.MaxInt32)), 10, 31)
		if firstErr != nil || endErr != nil {
			return nil, usagef("%v: %q is neither a partition nor a range such as 0-3", list, item[1])
		}
		if from != "" && !isRange {
			end = first + 1
		}
		rules = append(rules, offsetRule{topics, int64(first), int64(end)})
	}
	return rules, nil
}

func noPartitionMatches(topic string, all []kafka.TopicPartition) error {
	var names []string
	for _, p := range all {
		names = append(names, p.Topic)
	}
	if topic != "" && !slices.Contains(names, topic) && regexp.MustCompile(`^[\w.-]+$`).MatchString(topic) {
		return &ops.MissingError{Kind: "topic", Name: topic, Nearest: config.Nearest(topic, slices.Compact(names))}
	}
	return errors.New("no partition matches")
}

// printOffsets sorts by the text, as Kafka's tool does, so that a-10 comes before a-2.
func printOffsets(t *terminal, partitions []kafka.TopicPartition, found map[kafka.TopicPartition]ops.FoundOffset) error {
	slices.SortFunc(partitions, func(a, b kafka.TopicPartition) int { return cmp.Compare(a.String(), b.String()) })
	var failures []error
	for _, p := range partitions {
		if f := found[p]; f.Err != nil {
			failures = append(failures, fmt.Errorf("cannot read the offset of %v: %w", p, f.Err))
		} else if f.Offset >= 0 {
			t.printf("%s:%d:%d\n", p.Topic, p.Index, f.Offset)
		}
	}
	return errors.Join(failures...)
}
