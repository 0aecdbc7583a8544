package convert

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/schema"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/keys"
	"github.com/klamm-io/klamm/internal/worker/memo"
)

type registryConfig struct {
	URL       string `key:"schema.registry.url,required" help:"The registry's addresses, with commas between."`
	KeepNulls bool   `key:"ignore.default.for.nullables" help:"Write null as it is, where the schema has a default."`
}

// format is what differs between the converters that keep their schemas in a registry.
type format struct {
	name schema.Format
	// describe returns the text of the schema to register.
	describe func(*connect.Schema) (string, error)
	encode   func(dst []byte, codec *serde.Codec, v connect.Value, keepNulls bool) ([]byte, error)
	// decoder returns what reads the records of one schema.
	decoder func(*serde.Codec) (decoder, error)
}

type decoder = func(record []byte) (connect.Value, error)

func registryClass(name string, f format) *Class {
	return &Class{
		Name: name, ForRecords: true, keys: keys.For[registryConfig], takes: serde.Takes,
		new: func(props map[string]string, role Role) (Converter, []connect.Problem) {
			config, problems := keys.Parse[registryConfig](props)
			if keys.Err(problems) != nil {
				return nil, problems
			}
			c := &registered{format: f, keepNulls: config.KeepNulls}
			var err error
			if c.client, err = serde.NewClient(props); err == nil {
				c.serializer, err = serde.NewSerializer(c.client, props, role == Key)
			}
			if err != nil {
				return nil, append(problems, connect.Problem{Message: err.Error()})
			}
			return c, append(problems, idleChoices(props)...)
		},
	}
}

// idleChoices warns of the keys that choose a registered schema, while the converter registers its own.
func idleChoices(props map[string]string) (problems []connect.Problem) {
	p := config.PropertiesOf("converter", props)
	warn := func(key string, set bool) {
		if set && p.Bool("auto.register.schemas", true) {
			problems = append(problems, connect.Problem{Key: key, Message: "is ignored unless auto.register.schemas is false", Warning: true})
		}
	}
	warn("use.latest.version", p.Bool("use.latest.version", false))
	warn("use.schema.id", p.Int("use.schema.id", -1, -1, math.MaxInt32) >= 0)
	return problems
}

type registered struct {
	format
	keepNulls  bool
	client     *serde.Client
	serializer *serde.Serializer
	texts      memo.Table[*connect.Schema, string]
	decoders   memo.Table[int, decoder]
	// plain has the schemas of strings, numbers and the like that come with none.
	plain memo.Table[connect.Type, *connect.Schema]
}

func (c *registered) Close() { c.client.Close() }

func (c *registered) Encode(ctx context.Context, dst []byte, topic string, v connect.Value) ([]byte, error) {
	if err := v.Check(); err != nil || v.IsNull() {
		return nil, err
	}
	if v.Schema() == nil && v.Type() <= connect.Bytes {
		plain, _ := c.plain.Get(v.Type(), func(t connect.Type) (*connect.Schema, error) { return &connect.Schema{Type: t}, nil })
		v = v.WithSchema(plain)
	}
	text, err := c.texts.Get(v.Schema(), c.describe)
	if err != nil {
		return nil, err
	}
	codec, err := c.serializer.Codec(ctx, topic, serde.Definition{Format: c.name, Text: text})
	if err == nil {
		err = c.checkFormat(codec)
	}
	if err != nil {
		return nil, registryError(err)
	}
	return c.encode(dst, codec, v, c.keepNulls)
}

func (c *registered) Decode(ctx context.Context, _ string, data []byte) (connect.Value, error) {
	if data == nil {
		return connect.Value{}, nil
	}
	id, err := serde.SchemaID(data)
	if err != nil {
		return connect.Value{}, err
	}
	decode, err := c.decoders.Get(id, func(id int) (decoder, error) {
		codec, err := c.client.ByID(ctx, id)
		if err == nil {
			err = c.checkFormat(codec)
		}
		if err != nil {
			return nil, registryError(err)
		}
		return c.decoder(codec)
	})
	if err != nil {
		return connect.Value{}, fmt.Errorf("schema %d: %w", id, err)
	}
	return decode(data)
}

func (c *registered) checkFormat(codec *serde.Codec) error {
	if have := codec.Schema().Format(); have != c.name {
		return &serde.DataError{Err: fmt.Errorf("the registered schema is %s, but the converter is for %s", have, c.name)}
	}
	return nil
}

// registryError marks the failures that are not the record's fault, so that records wait for the
// registry instead of going to the dead-letter topic. That includes a login that is refused.
func registryError(err error) error {
	if _, ok := errors.AsType[*serde.DataError](err); ok {
		return err
	}
	if _, ok := errors.AsType[*serde.SchemaError](err); ok {
		return err
	}
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		// A 404 is the record's only with a code such as 40403. One without comes from a wrong URL.
		missing := refusal.StatusCode == http.StatusNotFound && refusal.ErrorCode/100 == http.StatusNotFound
		if missing || refusal.StatusCode == http.StatusConflict || refusal.StatusCode == http.StatusUnprocessableEntity {
			return err
		}
	}
	return connect.Transient(err)
}
