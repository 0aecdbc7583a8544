package tools

import (
	"cmp"
	"encoding/json"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

// reassignAnyDir leaves the choice of a data directory to the broker.
const reassignAnyDir = "any"

// reassignReadPlan returns a plan that is not empty, by topic and partition.
func reassignReadPlan(t *terminal, file string) (plan []ops.Assignment, _ error) {
	err := t.readPartitionsJSON(file, []string{"replicas", "log_dirs"}, func(name kafka.TopicPartition, entry *jsonValue) {
		a := ops.Assignment{Name: name}
		seen := map[kafka.NodeID]bool{}
		for _, replica := range entry.field("replicas").list() {
			id := kafka.NodeID(replica.number(0, math.MaxInt32))
			if seen[id] {
				replica.failf("broker %d is named twice for %s", id, name)
			}
			a.Replicas, seen[id] = append(a.Replicas, id), true
		}
		if dirs := entry.fields["log_dirs"]; dirs != nil {
			a.Dirs = reassignReadDirs(dirs, a.Replicas)
		}
		plan = append(plan, a)
	})
	slices.SortFunc(plan, func(a, b ops.Assignment) int { return a.Name.Compare(b.Name) })
	return plan, err
}

func reassignReadDirs(list *jsonValue, replicas []kafka.NodeID) map[kafka.NodeID]string {
	entries := list.list()
	if len(entries) != len(replicas) {
		list.failf(`"log_dirs" has %d and "replicas" has %d (give each replica a path or "any")`, len(entries), len(replicas))
		return nil
	}
	dirs := map[kafka.NodeID]string{}
	for i, entry := range entries {
		switch dir := strings.TrimSpace(entry.text()); dir {
		case reassignAnyDir:
		case "":
			entry.failf(`a directory is empty (write its path or "any")`)
		default:
			dirs[replicas[i]] = path.Clean(dir)
		}
	}
	return dirs
}

// reassignReadTopics returns at least one topic, in order.
func reassignReadTopics(t *terminal, file string) (topics []string, _ error) {
	err := t.readJSON(file, []string{"topics"}, func(root *jsonValue) {
		for _, entry := range root.field("topics").list() {
			topics = append(topics, entry.object("topic").topic())
		}
	})
	slices.Sort(topics)
	return slices.Compact(topics), err
}

// reassignPrintPlan writes a plan on one line, as reassignReadPlan reads it.
func reassignPrintPlan(t *terminal, plan []ops.Assignment) {
	type entry struct {
		Topic     string         `json:"topic"`
		Partition int32          `json:"partition"`
		Replicas  []kafka.NodeID `json:"replicas"`
		Dirs      []string       `json:"log_dirs"`
	}
	file := struct {
		Version    int     `json:"version"`
		Partitions []entry `json:"partitions"`
	}{Version: 1}
	for _, a := range plan {
		e := entry{Topic: a.Name.Topic, Partition: a.Name.Index, Replicas: a.Replicas}
		for _, id := range a.Replicas {
			e.Dirs = append(e.Dirs, cmp.Or(a.Dirs[id], reassignAnyDir))
		}
		file.Partitions = append(file.Partitions, e)
	}
	_ = t.jsonEncoder().Encode(file) // stdout keeps the error
}

// jsonEncoder writes each value on one line, and escapes no more than Kafka does.
func (t *terminal) jsonEncoder() *json.Encoder {
	encoder := json.NewEncoder(t.stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}
