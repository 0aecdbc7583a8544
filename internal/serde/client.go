package serde

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/internal/schema"
)

// Latest stands for a subject's newest version.
const Latest = -1

// A Definition is a schema as a registry takes and gives it. No format means Avro.
type Definition struct {
	Format     schema.Format
	Text       string
	References []sr.SchemaReference
}

func definitionOf(s sr.Schema) Definition {
	return Definition{schema.Format(s.Type.String()), s.Schema, s.References}
}

func (d Definition) request() sr.Schema {
	s := sr.Schema{Schema: d.Text, References: d.References}
	switch d.Format {
	case schema.Protobuf:
		s.Type = sr.TypeProtobuf
	case schema.JSON:
		s.Type = sr.TypeJSON
	}
	return s
}

func (d Definition) question(verb, subject string, normalize bool) question {
	q := question{verb: verb, subject: subject, format: string(d.Format), text: d.Text, normalize: normalize}
	for _, ref := range d.References {
		q.references += fmt.Sprintf("%q %q %d ", ref.Name, ref.Subject, ref.Version)
	}
	return q
}

// A version is that of a subject.
type version struct {
	subject string
	number  int
}

func (d Definition) source() schema.Source[version] {
	source := schema.Source[version]{Format: cmp.Or(d.Format, schema.Avro), Text: d.Text}
	for _, ref := range d.References {
		source.Links = append(source.Links, schema.Link[version]{Name: ref.Name, To: version{ref.Subject, ref.Version}})
	}
	return source
}

// A Client asks a registry, and remembers its answers. It may be shared between
// goroutines. A refusal is an [*sr.ResponseError].
type Client struct {
	registry       *sr.Client
	http           *http.Client
	latestLifetime time.Duration

	codecs   cache[*Codec]
	schemas  cache[*schema.Schema]
	versions cache[sr.SubjectSchema]
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Registry returns the client beneath, which remembers nothing.
func (c *Client) Registry() *sr.Client { return c.registry }

func weighSchema(s *schema.Schema) int { return s.Size() }

func weighCodec(c *Codec) int { return len(c.definition.Text) + c.schema.Size() }

func weighVersion(v sr.SubjectSchema) int { return len(v.Schema.Schema) }

// Parse reads a definition, and fetches what it refers to. It registers nothing.
func (c *Client) Parse(ctx context.Context, d Definition) (*schema.Schema, error) {
	return c.schemas.get(ctx, d.question("parse", "", false), c.lifetimeOf(d), func() (*schema.Schema, error) {
		var unreachable bool
		s, err := schema.Resolve(d.source(), func(v version) (schema.Source[version], error) {
			// A schema stays readable when a version that it refers to is deleted.
			found, err := c.version(ctx, v, v.number != Latest)
			refusal, refused := errors.AsType[*sr.ResponseError](err)
			unreachable = err != nil && (!refused || refusal.StatusCode != http.StatusNotFound && refusal.StatusCode != http.StatusUnprocessableEntity)
			return definitionOf(found.Schema).source(), err
		})
		if err != nil && !unreachable {
			err = &SchemaError{err}
		}
		return s, err
	})
}

// lifetimeOf returns for how long a definition keeps its meaning.
func (c *Client) lifetimeOf(d Definition) time.Duration {
	for _, ref := range d.References {
		if ref.Version == Latest {
			return c.latestLifetime
		}
	}
	return forever
}

func (c *Client) version(ctx context.Context, v version, deletedToo bool) (sr.SubjectSchema, error) {
	q, lifetime := question{verb: "version", subject: v.subject, number: v.number}, forever
	if v.number == Latest {
		lifetime = c.latestLifetime
	}
	if deletedToo {
		q.verb, ctx = "reference", sr.WithParams(ctx, sr.ShowDeleted)
	}
	return c.versions.get(ctx, q, lifetime, func() (sr.SubjectSchema, error) {
		return c.registry.SchemaByVersion(ctx, v.subject, v.number)
	})
}

func (c *Client) codec(ctx context.Context, id, version int, d Definition) (*Codec, error) {
	s, err := c.Parse(ctx, d)
	if err != nil {
		return nil, err
	}
	codec, err := NewCodec(id, s)
	if err != nil {
		return nil, err
	}
	codec.version, codec.definition = version, d
	return codec, nil
}

// ByID returns the codec of the schema with that id.
func (c *Client) ByID(ctx context.Context, id int) (*Codec, error) {
	return c.codecs.get(ctx, question{verb: "id", id: id}, forever, func() (*Codec, error) {
		s, err := c.registry.SchemaByID(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("cannot get schema %d: %w", id, err)
		}
		return c.codec(ctx, id, 0, definitionOf(s))
	})
}

// Version returns the codec of a subject's version, which may be Latest.
func (c *Client) Version(ctx context.Context, subject string, number int) (*Codec, error) {
	found, err := c.version(ctx, version{subject, number}, false)
	if err != nil {
		return nil, fmt.Errorf("cannot get the schema of subject %q: %w", subject, err)
	}
	return c.codecs.get(ctx, question{verb: "version", subject: subject, number: found.Version, id: found.ID}, forever, func() (*Codec, error) {
		return c.codec(ctx, found.ID, found.Version, definitionOf(found.Schema))
	})
}

func normalizing(ctx context.Context, normalize bool) context.Context {
	if normalize {
		return sr.WithParams(ctx, sr.Normalize)
	}
	return ctx
}

// Register adds a schema to a subject, unless the subject has it.
func (c *Client) Register(ctx context.Context, subject string, d Definition, normalize bool) (*Codec, error) {
	return c.codecs.get(ctx, d.question("register", subject, normalize), c.lifetimeOf(d), func() (*Codec, error) {
		// What could not be written with is not registered.
		if _, err := c.codec(ctx, 0, 0, d); err != nil {
			return nil, err
		}
		id, err := c.registry.RegisterSchema(normalizing(ctx, normalize), subject, d.request(), -1, -1)
		if err != nil {
			return nil, fmt.Errorf("cannot register the schema under subject %q: %w", subject, err)
		}
		return c.codec(ctx, id, 0, d)
	})
}

// Clashes reports whether the registry says that it would refuse a schema as
// incompatible with a subject's versions.
func (c *Client) Clashes(ctx context.Context, subject string, d Definition, normalize bool) bool {
	const allVersions = -2
	verdict, err := c.registry.CheckCompatibility(normalizing(ctx, normalize), subject, allVersions, d.request())
	return err == nil && !verdict.Is
}

// Lookup finds a schema among a subject's versions.
func (c *Client) Lookup(ctx context.Context, subject string, d Definition, normalize bool) (*Codec, error) {
	return c.codecs.get(ctx, d.question("lookup", subject, normalize), c.lifetimeOf(d), func() (*Codec, error) {
		if _, err := c.Parse(ctx, d); err != nil {
			return nil, err
		}
		found, err := c.registry.LookupSchema(normalizing(ctx, normalize), subject, d.request())
		if err != nil {
			return nil, fmt.Errorf("cannot find the schema under subject %q: %w", subject, err)
		}
		return c.codec(ctx, found.ID, found.Version, definitionOf(found.Schema))
	})
}

func (c *Client) codecOf(ctx context.Context, record []byte) (*Codec, error) {
	id, err := SchemaID(record)
	if err != nil {
		return nil, err
	}
	return c.ByID(ctx, id)
}

// DecodeJSON appends the JSON text of a record, whichever schema it names.
func (c *Client) DecodeJSON(ctx context.Context, dst, record []byte) ([]byte, *Codec, error) {
	codec, err := c.codecOf(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	return codec.DecodeJSON(dst, record)
}

// Decode returns the value of a record, whichever schema it names.
func (c *Client) Decode(ctx context.Context, record []byte) (Value, *Codec, error) {
	codec, err := c.codecOf(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	return codec.Decode(record)
}
