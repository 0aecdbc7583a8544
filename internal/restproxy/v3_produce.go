package restproxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/web"
)

type v3Record struct {
	Partition scalar `json:"partition_id"`
	Headers   []struct {
		Name  string `json:"name"`
		Value []byte `json:"value"`
	} `json:"headers"`
	Key       *v3Data    `json:"key"`
	Value     *v3Data    `json:"value"`
	Timestamp *time.Time `json:"timestamp"`
}

type v3Data struct {
	Type format `json:"type"`
	schemaChoice
	Data json.RawMessage `json:"data"`
}

type v3Stored struct {
	Code      int    `json:"error_code"`
	ClusterID string `json:"cluster_id"`
	v3Place
	Offset    int64       `json:"offset"`
	Timestamp string      `json:"timestamp"`
	Key       *v3DataSize `json:"key,omitempty"`
	Value     *v3DataSize `json:"value,omitempty"`
}

type v3DataSize struct {
	Type     format `json:"type"`
	Subject  string `json:"subject,omitempty"`
	SchemaID int    `json:"schema_id,omitempty"`
	Version  int    `json:"schema_version,omitempty"`
	Size     int    `json:"size"`
}

// v3Outcome is what has become of one record so far.
type v3Outcome struct {
	record *kgo.Record
	sides  [2]side
	err    error
}

// v3Produce answers each record of a stream in turn. Those that arrive together are stored together.
func (p *proxy) v3Produce(w http.ResponseWriter, r *http.Request) error {
	if media := mediaType(r.Header.Get("Content-Type")); media != "" && media != v3Type {
		return web.Errorf(http.StatusUnsupportedMediaType, "the Content-Type must be %s, and is %.100q", v3Type, media)
	}
	in := openStream(w, r, p.maxBodyBytes)
	defer in.stop()
	for batch := in.next(); len(batch) > 0; batch = in.next() {
		var replies []byte
		for _, outcome := range p.v3Store(r.Context(), r.PathValue("topic"), batch) {
			if outcome.err != nil && batch[0].alone {
				w.WriteHeader(refusalOf(outcome.err).Status)
			}
			replies = append(append(replies, p.v3Reply(outcome)...), "\r\n"...)
		}
		if err := in.write(w, replies); err != nil {
			return err
		}
	}
	return nil
}

func (p *proxy) v3Store(ctx context.Context, topic string, batch []arrival) []v3Outcome {
	var size int64
	for _, a := range batch {
		size += int64(len(a.text))
	}
	release, err := p.reserve(ctx, size)
	if err != nil {
		return each(batch, func(arrival) v3Outcome { return v3Outcome{err: err} })
	}
	defer release()
	var records []*kgo.Record
	outcomes := each(batch, func(a arrival) (o v3Outcome) {
		if o.err = a.err; o.err == nil {
			o.record, o.sides, o.err = parseV3Record(a.text)
		}
		if o.err == nil {
			o.err = p.schemas.encode(ctx, destination{p.producer, topic, o.record.Partition}, &o.sides, []*kgo.Record{o.record}, false)
		}
		if o.err == nil {
			records = append(records, o.record)
		}
		return o
	})
	if len(records) > 0 {
		failed, _ := p.producer.send(ctx, topic, records) // each record has that error too
		for i, o := range outcomes {
			outcomes[i].err = cmp.Or(o.err, failed[o.record])
		}
	}
	return outcomes
}

func parseV3Record(text []byte) (record *kgo.Record, sides [2]side, err error) {
	var req v3Record
	decoder := json.NewDecoder(bytes.NewReader(text))
	// A misspelt field would otherwise make the record a tombstone.
	decoder.DisallowUnknownFields()
	if !utf8.Valid(text) || text[0] != '{' {
		return nil, sides, badRequest("a record must be a JSON object in UTF-8")
	}
	if err := decoder.Decode(&req); err != nil {
		return nil, sides, web.ExplainJSON(err)
	}
	record = &kgo.Record{Timestamp: orZero(req.Timestamp)}
	if req.Timestamp != nil && req.Timestamp.Before(time.UnixMilli(0)) || record.Timestamp.Year() > 2261 {
		return nil, sides, badRequest("timestamp must be in the years 1970 to 2261")
	}
	if record.Partition, err = req.Partition.index("partition_id"); err != nil {
		return nil, sides, err
	}
	for _, h := range req.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	for i, data := range []*v3Data{req.Key, req.Value} {
		s := &sides[i]
		s.isKey = i == 0
		if *s.of(record), err = s.takeV3Data(orZero(data)); err != nil {
			return nil, sides, at(s.name(), err)
		}
	}
	return record, sides, nil
}

// takeV3Data returns the JSON of the data.
func (s *side) takeV3Data(d v3Data) (text []byte, err error) {
	if d.Data != nil {
		if text, err = (&scanner{text: d.Data}).take(); err != nil {
			return nil, err
		}
	}
	s.format, s.choice = format(strings.ToUpper(string(d.Type))), d.schemaChoice
	ways := len(slices.DeleteFunc([]string{string(d.ID), string(d.Version), d.Text}, func(field string) bool { return field == "" }))
	switch chosen := d.schemaChoice != (schemaChoice{}); {
	case s.format != "" && s.format != stringFormat && !slices.Contains(v2Formats(), s.format):
		return nil, badRequest("type must be BINARY, JSON, STRING, AVRO, PROTOBUF or JSONSCHEMA, and is %.40q", d.Type)
	case s.format != "" && s.format.schemaFormat() == "" && chosen:
		return nil, badRequest("the type %s has no schema and no subject", s.format)
	case ways > 1:
		return nil, badRequest("only one of schema, schema_id and schema_version may be given")
	case d.Text != "" && s.format == "":
		return nil, badRequest("a schema needs a type")
	case text == nil && !chosen:
		s.format = binaryFormat
	}
	return text, nil
}

func (p *proxy) v3Reply(o v3Outcome) (reply []byte) {
	// Strings and numbers always encode.
	if o.err != nil {
		reply, _ = json.Marshal(refusalOf(o.err))
		return reply
	}
	r := o.record
	reply, _ = json.Marshal(v3Stored{
		http.StatusOK, p.clusterID, v3Place{r.Topic, r.Partition}, r.Offset, r.Timestamp.UTC().Format("2006-01-02T15:04:05.999Z"),
		o.sides[0].size(r), o.sides[1].size(r),
	})
	return reply
}

func (s *side) size(r *kgo.Record) *v3DataSize {
	data := *s.of(r)
	switch {
	case s.codec != nil:
		return &v3DataSize{s.format, s.subject, s.codec.ID(), s.codec.Version(), len(data)}
	case data != nil:
		return &v3DataSize{Type: s.format, Size: len(data)}
	}
	return nil
}
