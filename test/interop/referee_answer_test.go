//go:build interop

package interop

import (
	"encoding/binary"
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
				if id := batchProducer(b); p.aliased && id >= 0 {
					a[fmt.Sprintf("%sproducer%d", path, i)] = fmt.Sprint(id)
				}
			}
		case value.Kind() == reflect.Struct:
			p.flatten(a, path+name+".", value)
		case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct:
			a[path+name] = "set"
			p.flatten(a, path+name+".", value.Elem())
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
			key = ""
			if topic := element.FieldByName("Topic"); topic.IsValid() {
				key = p.describeValue("Topic", topic)
			}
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
	case "ErrorCode", "ConfigErrorCode":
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
		if p.aliased {
			return fmt.Sprint("id", v.Index(15))
		}
		return "set"
	case "Timestamp", "LogAppendTime", "StartTimestamp", "LastTimestamp":
		return describeTime(v.Int())
	case "MemberAssignment":
		var assignment kmsg.ConsumerMemberAssignment
		if assignment.ReadFrom(v.Bytes()) == nil {
			return p.spell(reflect.ValueOf(assignment))
		}
	case "ProtocolMetadata", "Metadata":
		var subscription kmsg.ConsumerMemberMetadata
		if v.Kind() == reflect.Slice && subscription.ReadFrom(v.Bytes()) == nil {
			return p.spell(reflect.ValueOf(subscription))
		}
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
		if v.Int() >= 0 && (!p.aliased || name != "ProducerID") {
			return "set"
		}
	case "SessionID", "TotalBytes", "UsableBytes":
		if v.Int() > 0 && (!p.aliased || name != "SessionID") {
			return "set"
		}
	}
	return fmt.Sprint(v)
}

// spell writes a message on one line, in its own order. It leaves out the
// fields that are zero or null.
func (p *probe) spell(v reflect.Value) string {
	var parts []string
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case value.IsZero(), field.Name == "UnknownTags":
			case field.Name == "Records":
				for _, b := range wholeBatches(value.Bytes()) {
					parts = append(parts, fmt.Sprintf("Records=<producer %d: %s>", batchProducer(b), describeBatch(b)))
				}
			case value.Type() == reflect.TypeFor[[]byte](), value.Kind() == reflect.Array:
				parts = append(parts, field.Name+"="+p.describeValue(field.Name, value))
			default:
				parts = append(parts, field.Name+"="+p.spell(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, p.spell(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.String:
		return fmt.Sprintf("%.60q", strings.ReplaceAll(v.String(), p.suffix, ""))
	default:
		return fmt.Sprint(v)
	}
}

const batchProducerAt = 43

func batchProducer(encoded []byte) int64 {
	return int64(binary.BigEndian.Uint64(encoded[batchProducerAt:]))
}
