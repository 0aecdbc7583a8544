package cli

import (
	"encoding/json"
	"reflect"
	"testing"
)

func printedJSON[T any](s *shell, line string) (result T) {
	s.t.Helper()
	if out := s.ok(line + " --json"); json.Unmarshal([]byte(out), &result) != nil {
		s.t.Fatalf("%s: %q is not the JSON expected", line, out)
	}
	return result
}

func TestResultsComeAsJSON(t *testing.T) {
	s := newShell(t)
	s.prints("topics list --json", "[]\n")
	s.prints("topics describe --json", "[]\n")
	s.ok("topics create orders --config retention.ms=5000000")
	s.feed("produce orders", "a\nb\n")
	s.prints("topics list --json", `["orders"]`+"\n")

	status := printedJSON[statusReport](s, "cluster status")
	if !status.Healthy || status.Partitions != 1 || len(status.Brokers) != 1 || status.Brokers[0].State != "up" || status.Brokers[0].Bytes == 0 {
		t.Fatalf("status: %+v", status)
	}
	id := int32(status.Brokers[0].ID)
	topics := printedJSON[[]topicReport](s, "topics describe orders")
	if len(topics) != 1 || topics[0].Configs["retention.ms"] != "5000000" ||
		!reflect.DeepEqual(topics[0].Partitions, []partitionReport{{Leader: id, Replicas: []int32{id}, ISR: []int32{id}, End: 2}}) {
		t.Errorf("topics: %+v", topics)
	}
	s.prints("cluster rebalance --dry-run --json", `{"moves":[],"under_way":0,"elections":0}`+"\n")

	s.ok("topics delete orders")
	if deleted := printedJSON[[]deletedTopicReport](s, "topics list --deleted"); len(deleted) != 1 || deleted[0].ID != topics[0].ID {
		t.Errorf("deleted: %+v", deleted)
	}
}
