//go:build interop

package interop

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An answer is a reply as a flat list of fields, such as "orders/0/ErrorCode".
// It leaves out what two correct servers need not share: the order of topics
// and partitions, ids, ports, clocks, disk sizes and the wording of messages.
type answer map[string]string

// String leaves out fields with unremarkable values.
func (a answer) String() string {
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(a)) {
		if value := a[field]; value != "-1" && value != "NONE" && value != "false" && (value != "0" || !strings.HasSuffix(field, "Millis")) {
			parts = append(parts, field+"="+value)
		}
	}
	return strings.Join(parts, " ")
}

func (p *probe) describe(resp kmsg.Response) answer {
	a := answer{}
	p.flatten(a, "", reflect.ValueOf(resp).Elem())
	return a
}

func (p *probe) flatten(a answer, path string, v reflect.Value) {
	for field, value := range v.Fields() {
		switch name := field.Name; {
		case slices.Contains([]string{"Version", "UnknownTags", "ErrorMessage", "Partition"}, name):
		case name == "RecordBatches":
			if value.IsNil() {
				a[path+name] = "null"
			}
			for i, b := range wholeBatches(value.Bytes()) {
				a[fmt.Sprintf("%sbatch%d", path, i)] = describeBatch(b)
			}
		case value.Kind() == reflect.Struct:
			p.flatten(a, path+name+".", value)
		case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			if name == "AbortedTransactions" && !value.IsNil() {
				a[path+name] = fmt.Sprint(value.Len())
			}
			p.flattenList(a, path, name, value)
		default:
			a[path+name] = p.describeValue(name, value)
		}
	}
}

// flattenList files topics, partitions and APIs under their names, and all else by position.
func (p *probe) flattenList(a answer, path, name string, list reflect.Value) {
	seen := map[string]bool{}
	for i := range list.Len() {
		element := list.Index(i)
		key := fmt.Sprint(name, i)
		switch name {
		case "Topics":
			key = p.describeValue("Topic", element.FieldByName("Topic"))
			if id := element.FieldByName("TopicID"); (key == "" || key == "null") && id.IsValid() {
				key = p.describeValue("TopicID", id)
			}
		case "Partitions":
			key = fmt.Sprint(element.FieldByName("Partition"))
		case "ApiKeys":
			key = kmsg.NameForKey(int16(element.FieldByName("ApiKey").Int()))
		}
		for seen[key] {
			key += "'"
		}
		seen[key] = true
		p.flatten(a, path+key+"/", element)
	}
}

func (p *probe) describeValue(name string, v reflect.Value) string {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return "null"
		}
		v = v.Elem()
	}
	switch name {
	case "ErrorCode":
		if err := kerr.TypedErrorForCode(int16(v.Int())); err != nil {
			return err.Message
		}
		return "NONE"
	case "Topic":
		return strings.ReplaceAll(v.String(), p.suffix, "")
	case "TopicID":
		if v.IsZero() {
			return "zero"
		}
		if name, ok := p.names[v.Interface().([16]byte)]; ok {
			return name
		}
		return "set"
	case "Timestamp", "LogAppendTime":
		return describeTime(v.Int())
	case "Port":
		if strings.HasSuffix(p.server.Addr, fmt.Sprint(":", v)) {
			return "own"
		}
	case "Dir":
		if v.String() == p.server.DataDir {
			return "own"
		}
	case "ClusterID":
		if v.Len() == 22 {
			return "set"
		}
	case "ProducerID", "FinalizedFeaturesEpoch":
		if v.Int() >= 0 {
			return "set"
		}
	case "SessionID", "TotalBytes", "UsableBytes":
		if v.Int() > 0 {
			return "set"
		}
	}
	return fmt.Sprint(v)
}
