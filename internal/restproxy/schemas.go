package restproxy

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/service"
	"github.com/klamm-io/klamm/internal/web"
)

const localRegistry = "http://127.0.0.1:8081"

// registryKeys leaves out the serializers' keys that choose a schema, as each request does that.
func registryKeys() []string {
	return append(serde.ClientKeys(), "auto.register.schemas", "normalize.schemas", "key.subject.name.strategy", "value.subject.name.strategy")
}

// schemas is the proxy's way to the registry.
type schemas struct {
	registry            *serde.Client
	register, normalize bool
	// namers give subjects their names.
	namers map[naming]*serde.Serializer
}

// naming has a strategy as v3 spells it, or none for the configured one.
type naming struct {
	isKey    bool
	strategy string
}

func openSchemas(env service.Env) (s *schemas, err error) {
	p := env.Properties
	values := p.WithValue(serde.URLKey, p.Text(serde.URLKey, localRegistry)).Values()
	s = &schemas{register: p.Bool("auto.register.schemas", true), normalize: p.Bool("normalize.schemas", false), namers: map[naming]*serde.Serializer{}}
	if s.registry, err = serde.NewClient(values); err != nil {
		return nil, err
	}
	for strategy, class := range map[string]string{"": "", "TOPIC_NAME": "TopicNameStrategy", "RECORD_NAME": "RecordNameStrategy", "TOPIC_RECORD_NAME": "TopicRecordNameStrategy"} {
		settings := map[string]string{"key.subject.name.strategy": class, "value.subject.name.strategy": class}
		if class == "" {
			settings = values
		}
		for _, isKey := range []bool{true, false} {
			if s.namers[naming{isKey, strategy}], err = serde.NewSerializer(s.registry, settings, isKey); err != nil {
				return nil, err
			}
		}
	}
	return s, p.Err()
}

// schemaChoice is what a request says about a schema. With none of ID, Version and
// Text, it is the subject's latest.
type schemaChoice struct {
	Subject  string `json:"subject"`
	Strategy string `json:"subject_name_strategy"`
	ID       scalar `json:"schema_id"`
	Version  scalar `json:"schema_version"`
	Text     string `json:"schema"`
}

// side is how the keys, or the values, of some records are written.
type side struct {
	isKey bool
	// format may be empty, if the schema is to tell.
	format format
	choice schemaChoice
	// room, if any, is for the encoded data.
	room []byte

	// These are found. A codec with the id 0 is that of a schema that is still to be registered.
	subject string
	codec   *serde.Codec
}

func (s *side) name() string {
	if s.isKey {
		return "key"
	}
	return "value"
}

func (s *side) of(r *kgo.Record) *[]byte {
	if s.isKey {
		return &r.Key
	}
	return &r.Value
}

func (s *side) isNew() bool { return s.codec != nil && s.codec.ID() == 0 }

func (s *side) definition() serde.Definition {
	return serde.Definition{Format: s.format.schemaFormat(), Text: s.choice.Text}
}

// encode replaces the JSON in records by their bytes. A new schema is registered only
// once all the records are known to fit.
func (c *schemas) encode(ctx context.Context, to destination, sides *[2]side, records []*kgo.Record, inV2 bool) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for i := range sides {
		if s := &sides[i]; s.format == "" || s.format.schemaFormat() != "" {
			if err := c.find(ctx, to.topic, s, inV2); err != nil {
				return at("the "+s.name()+"'s schema", registryRefusal(err))
			}
		}
	}
	for i := range sides {
		if err := sides[i].encode(records, inV2); err != nil {
			return err
		}
	}
	if !sides[0].isNew() && !sides[1].isNew() {
		return nil
	}
	return c.addNew(ctx, to, sides, records)
}

// addNew registers the new schemas, and puts their ids into the records. So that a request
// which fails leaves no schema behind, whatever is going to be refused comes first.
func (c *schemas) addNew(ctx context.Context, to destination, sides *[2]side, records []*kgo.Record) error {
	fresh := slices.DeleteFunc([]*side{&sides[0], &sides[1]}, func(s *side) bool { return !s.isNew() })
	if i := slices.IndexFunc(fresh, func(s *side) bool { return c.registry.Clashes(ctx, s.subject, s.definition(), c.normalize) }); i >= 0 {
		fresh[0], fresh[i] = fresh[i], fresh[0]
	} else if err := to.check(ctx); err != nil {
		return err
	}
	for _, s := range fresh {
		if err := c.add(ctx, s); err != nil {
			return at("the "+s.name()+"'s schema", registryRefusal(err))
		}
		for _, r := range records {
			if data := *s.of(r); data != nil {
				binary.BigEndian.PutUint32(data[1:], uint32(s.codec.ID()))
			}
		}
	}
	return nil
}

func (s *side) encode(records []*kgo.Record, numbered bool) (err error) {
	e := encoder{format: s.format, codec: s.codec, room: s.room}
	for i, r := range records {
		data := s.of(r)
		if *data, err = e.encode(*data); err != nil && numbered {
			return at(fmt.Sprintf("records[%d].%s", i, s.name()), err)
		} else if err != nil {
			return at(s.name(), err)
		}
	}
	return nil
}

// find gives a side its codec. With anySubject an id need not be that of a version of the subject.
func (c *schemas) find(ctx context.Context, topic string, s *side, anySubject bool) error {
	id, idErr := s.choice.ID.index("its id")
	version, versionErr := s.choice.Version.index("its version")
	err := cmp.Or(idErr, versionErr)
	switch {
	case err != nil:
	case id >= 0:
		if s.codec, err = c.registry.ByID(ctx, int(id)); err == nil && !anySubject {
			err = c.lookUp(ctx, topic, s, s.codec.Definition(), false)
		}
	case s.choice.Text != "":
		err = c.findText(ctx, topic, s)
	default:
		if err = c.nameSubject(topic, s, ""); err == nil {
			s.codec, err = c.registry.Version(ctx, s.subject, int(version))
		}
	}
	if err != nil {
		return err
	}
	found := formatOf(s.codec.Schema())
	if s.format = cmp.Or(s.format, found); s.format != found {
		return web.Errorf(codeBadSchema, "its format is %s, and the request's is %s", found, s.format)
	}
	return nil
}

func (c *schemas) findText(ctx context.Context, topic string, s *side) error {
	parsed, err := c.registry.Parse(ctx, s.definition())
	if err != nil {
		return err
	}
	if s.codec, err = serde.NewCodec(0, parsed); err != nil {
		return err
	}
	err = c.lookUp(ctx, topic, s, s.definition(), c.normalize)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.StatusCode == http.StatusNotFound && c.register {
		return nil
	}
	return err
}

// lookUp replaces a side's codec by that of the same schema in its subject.
func (c *schemas) lookUp(ctx context.Context, topic string, s *side, d serde.Definition, normalize bool) error {
	if err := c.nameSubject(topic, s, s.codec.Schema().Name()); err != nil {
		return err
	}
	found, err := c.registry.Lookup(ctx, s.subject, d, normalize)
	if err == nil {
		s.codec = found
	}
	return err
}

func (c *schemas) nameSubject(topic string, s *side, recordName string) (err error) {
	namer := c.namers[naming{s.isKey, s.choice.Strategy}]
	if namer == nil {
		return badRequest("subject_name_strategy must be TOPIC_NAME, RECORD_NAME or TOPIC_RECORD_NAME")
	}
	if s.subject = s.choice.Subject; s.subject == "" {
		s.subject, err = namer.Subject(topic, recordName)
	}
	return err
}

// add looks the schema up again, as only that tells its version.
func (c *schemas) add(ctx context.Context, s *side) (err error) {
	if _, err = c.registry.Register(ctx, s.subject, s.definition(), c.normalize); err == nil {
		s.codec, err = c.registry.Lookup(ctx, s.subject, s.definition(), c.normalize)
	}
	return err
}

func (c *schemas) decode(ctx context.Context, dst, record []byte) ([]byte, error) {
	dst, _, err := c.registry.DecodeJSON(ctx, dst, record)
	if err != nil {
		return nil, registryRefusal(err)
	}
	return dst, nil
}

func registryRefusal(err error) error {
	_, own := errors.AsType[*web.Error](err)
	_, misfit := errors.AsType[*serde.DataError](err)
	_, invalid := errors.AsType[*serde.SchemaError](err)
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	code := codeRegistryRefused
	switch {
	case own:
		return err
	case misfit:
		code = codeMisfit
	case invalid:
		code = codeBadSchema
	case !refused || refusal.StatusCode >= http.StatusInternalServerError:
		return web.Errorf(codeRegistryAway, "the schema registry does not serve: %v", err)
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		code = codeKafkaForbidden
	}
	return web.Errorf(code, "%v", err)
}
