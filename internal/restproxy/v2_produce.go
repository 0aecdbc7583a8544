package restproxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/client"
	"github.com/klamm-io/klamm/internal/web"
)

// maxRecords bounds a request, as a record takes far more memory than its JSON.
const maxRecords = 100_000

// v2Request is a produce request. Its keys and values are still JSON.
type v2Request struct {
	*workspace
	keySchema, valueSchema schemaChoice
}

func (p *proxy) v2Produce(w http.ResponseWriter, r *http.Request) error {
	f, err := producedFormat(r.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	topic, partition := r.PathValue("topic"), int32(client.AnyPartition)
	if written := r.PathValue("partition"); written != "" {
		if partition, err = scalar(written).index("the partition"); err != nil {
			return web.Errorf(codeNoPartition, "%v", err)
		}
	}
	release, err := p.reserve(r.Context(), r.ContentLength)
	if err != nil {
		return err
	}
	defer release()
	req := v2Request{workspace: p.borrowWorkspace()}
	defer p.returnWorkspace(req.workspace)
	if err := req.read(r); err != nil {
		return err
	}
	if err := req.parse(partition); err != nil {
		return err
	}
	sides := [2]side{{isKey: true, choice: req.keySchema}, {choice: req.valueSchema}}
	if f != jsonFormat {
		req.values = slices.Grow(req.values, len(req.text))
		sides[1].room = req.values
	}
	for i := range sides {
		if err := sides[i].takeV2Format(f, req.records); err != nil {
			return err
		}
	}
	if err := p.schemas.encode(r.Context(), destination{p.producer, topic, partition}, &sides, req.records, true); err != nil {
		return err
	}
	failed, err := p.producer.send(r.Context(), topic, req.records)
	if err != nil {
		return err
	}
	if cause := failed[req.records[0]]; partition != client.AnyPartition && len(failed) == len(req.records) && refusalOf(cause).Code == codeNoPartition {
		return cause
	}
	status, reply := v2ProduceReply(req.text[:0], req.records, failed, sides)
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(status)
	_, _ = w.Write(reply) // a client that has gone needs no answer
	return nil
}

func producedFormat(contentType string) (format, error) {
	if named := formatsIn(contentType); len(named) == 1 {
		return named[0], nil
	}
	if mediaType(contentType) == v2Type {
		return binaryFormat, nil
	}
	return "", web.Errorf(http.StatusUnsupportedMediaType, "the Content-Type must be one of %s, and is %.100q",
		strings.Join(each(v2Formats(), format.contentType), ", "), contentType)
}

// reserve waits until a body of that size, or of the largest if it is not known, fits in memory.
func (p *proxy) reserve(ctx context.Context, size int64) (release func(), _ error) {
	if size < 0 || size > p.maxBodyBytes {
		size = p.maxBodyBytes
	}
	if !p.bodies.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if p.bodies.Acquire(ctx, size) != nil {
			return nil, web.Errorf(http.StatusServiceUnavailable, "other requests have held all of producer.buffer.memory for %v", askTimeout)
		}
	}
	return func() { p.bodies.Release(size) }, nil
}

func (req *v2Request) parse(partition int32) error {
	s, err := newScanner(req.text)
	if err != nil {
		return err
	}
	if s.atEnd() {
		return unprocessable(`the request has no body, and needs one such as {"records":[{"value":null}]}`)
	}
	err = s.object(0, func(name []byte) error {
		switch string(name) {
		case `"records"`:
			return req.parseRecords(s, partition)
		case `"key_schema"`:
			return decode(s, name, &req.keySchema.Text)
		case `"key_schema_id"`:
			return decode(s, name, &req.keySchema.ID)
		case `"value_schema"`:
			return decode(s, name, &req.valueSchema.Text)
		case `"value_schema_id"`:
			return decode(s, name, &req.valueSchema.ID)
		}
		return unknownField(name)
	})
	if err = cmp.Or(err, s.end()); err == nil && len(req.records) == 0 {
		err = unprocessable("the request has no records")
	}
	return err
}

// unknownField refuses what would otherwise be dropped, or turn a record into a tombstone.
func unknownField(quotedName []byte) error {
	return unprocessable("the field %.100s is not known", quotedName)
}

func (req *v2Request) parseRecords(s *scanner, partition int32) error {
	if s.peek() == 'n' {
		return s.value(0)
	}
	return s.array(func() error {
		if len(req.records) == maxRecords {
			return web.Errorf(http.StatusRequestEntityTooLarge, "the request has more than the limit of %d records", maxRecords)
		}
		record := req.addRecord()
		record.Partition = partition
		err := s.object(0, func(name []byte) (err error) {
			switch string(name) {
			case `"value"`:
				record.Value, err = s.take()
			case `"key"`:
				record.Key, err = s.take()
			case `"partition"`:
				var text []byte
				if text, err = s.take(); text != nil {
					record.Partition, err = scalar(bytes.Trim(text, `"`)).index("partition")
				}
			default:
				err = unknownField(name)
			}
			return err
		})
		if err != nil {
			return at(fmt.Sprintf("records[%d]", len(req.records)-1), err)
		}
		return nil
	})
}

// takeV2Format gives a side the request's format, with which it may need a schema.
func (s *side) takeV2Format(f format, records []*kgo.Record) error {
	switch s.format = f; {
	case f.schemaFormat() == "":
		s.choice = schemaChoice{}
	case s.choice.ID != "":
		s.choice.Text = "" // clients keep sending it once they know the id
	case s.choice.Text != "":
	case !slices.ContainsFunc(records, func(r *kgo.Record) bool { return *s.of(r) != nil }):
		s.format = binaryFormat
	case s.isKey:
		return web.Errorf(codeNoKeySchema, "the records have keys, and the request has neither key_schema nor key_schema_id")
	default:
		return web.Errorf(codeNoValueSchema, "the records have values, and the request has neither value_schema nor value_schema_id")
	}
	return nil
}

func v2ProduceReply(room []byte, records []*kgo.Record, failed failures, sides [2]side) (status int, reply []byte) {
	status, reply = http.StatusOK, append(slices.Grow(room, 72*len(records)+80), `{"offsets":[`...)
	for i, r := range records {
		if i > 0 {
			reply = append(reply, ',')
		}
		if cause := failed[r]; cause != nil {
			refusal := *refusalOf(inV2(cause))
			switch refusal.Code {
			case codeKafkaLogin, codeKafkaForbidden:
				status = refusal.Status
			case codeKafkaRetriable:
			default:
				refusal.Code = codeKafkaError
			}
			message, _ := json.Marshal(refusal.Message) // a string always encodes
			reply = fmt.Appendf(reply, `{"partition":null,"offset":null,"error_code":%d,"error":%s}`, refusal.Code, message)
			continue
		}
		reply = strconv.AppendInt(append(reply, `{"partition":`...), int64(r.Partition), 10)
		reply = strconv.AppendInt(append(reply, `,"offset":`...), r.Offset, 10)
		reply = append(reply, `,"error_code":null,"error":null}`...)
	}
	reply = append(reply, ']')
	for _, s := range sides {
		id := "null"
		if s.codec != nil {
			id = strconv.Itoa(s.codec.ID())
		}
		reply = append(reply, `,"`+s.name()+`_schema_id":`+id...)
	}
	return status, append(reply, '}')
}
