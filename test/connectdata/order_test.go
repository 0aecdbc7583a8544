//go:build interop

package connectdata

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/datatest"
)

// askOfMap asks about a record whose key and value are one map with no schema.
func askOfMap(m *datatest.Maker, class string) question {
	var names []string
	var members []connect.Entry
	for size := 1 + m.IntN(datatest.Pick(m, 5, 30)); len(names) < size; {
		name := datatest.Pick(m, "id", "region", "tenant_id", "Aa", "BB", "größe", "名", "😀") + datatest.Pick(m, "", strconv.Itoa(m.IntN(99)))
		if !slices.Contains(names, name) {
			names, members = append(names, name), append(members, connect.Pair(name, connect.Int64Value(int64(len(names)))))
		}
	}
	some := strings.Join(names[:1+m.IntN(len(names))], ",")
	whole := connect.MapValue(members...)
	packed, err := packRecord(connect.Record{Topic: "t", Key: whole, Value: whole})
	if err != nil {
		panic(err)
	}
	return question{Class: "org.apache.kafka.connect.transforms." + class, Record: packed, Config: map[string]map[string]string{
		"Cast":               {"spec": names[0] + ":string,more:string"},
		"Flatten":            {},
		"HeaderFrom":         {"fields": some, "headers": some, "operation": datatest.Pick(m, "move", "copy")},
		"InsertField":        {"topic.field": "topic", "partition.field": datatest.Pick(m, "id", "partition")},
		"MaskField":          {"fields": some},
		"ReplaceField":       {datatest.Pick(m, "include", "exclude"): some, "renames": names[0] + ":id"},
		"TimestampConverter": {"field": names[0], "target.type": "unix"},
		"ValueToKey":         {"fields": some},
	}[shortName(class)]}
}

// The order of a key's members decides its bytes, and so its partition.
func TestKeysHaveKafkasOrder(t *testing.T) {
	var questions []question
	for i, class := range []string{
		"ValueToKey", "Cast$Key", "Flatten$Key", "HeaderFrom$Key", "InsertField$Key", "MaskField$Key", "ReplaceField$Key", "TimestampConverter$Key",
	} {
		for seed := range *seeds {
			questions = append(questions, askOfMap(datatest.New(uint64(i<<32+seed)), class))
		}
	}
	faults := map[string]int{}
	for i, java := range askJava(t, questions) {
		q := questions[i]
		if java.Error != "" {
			t.Fatalf("%s %v: %s", q.Class, q.Config, java.Error)
		}
		q.Record.Key = java.Seen
		ours, err := q.transform()
		switch {
		case err != nil:
			t.Fatalf("%s %v: %v", q.Class, q.Config, err)
		case ours.Record.Key == java.Record.Key, ours.Record.equal(java.Record) && copiesToALargerTable(q, java):
		default:
			if faults[q.Class]++; faults[q.Class] == 1 {
				t.Errorf("%s %v\ngiven %s\nKlamm %s\nKafka %s", q.Class, q.Config, java.Seen, ours.Record.Key, java.Record.Key)
			}
		}
	}
	for class, n := range faults {
		t.Errorf("%s: %d of %d keys differ", class, n, *seeds)
	}
}

// copiesToALargerTable reports whether Java is one before 19, and copies a map that just fills a table.
func copiesToALargerTable(q question, java answer) bool {
	copies := !slices.Contains([]string{"ValueToKey", "Flatten", "ReplaceField"}, shortName(q.Class))
	return copies && java.Java < 19 && slices.Contains([]int{3, 6, 12, 24}, unpack(java.Seen).Len())
}
