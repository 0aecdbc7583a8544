package registry

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/klamm-io/klamm/internal/schema"
)

const (
	// maxParsers bounds the requests' schemas that are parsed at once.
	maxParsers = 4
	// maxCachedBytes bounds the text of the stored schemas that are kept parsed, with
	// a share for each that stands for the rest of it.
	maxCachedBytes, bytesPerCached = 2 << 20, 256
)

// parser parses stored schemas when they are first needed.
type parser struct {
	state *state
	turns chan struct{}

	mu     sync.Mutex
	cached map[*definition]*schema.Schema
	bytes  int
	// removals is the state's count when the cache was begun. After a removal, a
	// reference may come to mean another schema.
	removals int64
}

func (p *parser) lookUp(d *definition) *schema.Schema {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := p.state.removals.Load(); now != p.removals {
		p.cached, p.bytes, p.removals = nil, 0, now
	}
	return p.cached[d]
}

func (p *parser) stored(d *definition) (*schema.Schema, error) {
	removals := p.state.removals.Load()
	if parsed := p.lookUp(d); parsed != nil {
		return parsed, nil
	}
	parsed, err := p.resolve(d.context, d.content())
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cached == nil || p.bytes > maxCachedBytes {
		p.cached, p.bytes = map[*definition]*schema.Schema{}, 0
	}
	if removals == p.removals {
		p.cached[d], p.bytes = parsed, p.bytes+parsed.Size()+bytesPerCached
	}
	return parsed, nil
}

// offered parses the schema of a request.
func (p *parser) offered(in schemaContext, c *content) (*schema.Schema, error) {
	p.turns <- struct{}{}
	defer func() { <-p.turns }()
	return p.resolve(in, c)
}

func (p *parser) resolve(in schemaContext, c *content) (*schema.Schema, error) {
	return schema.Resolve(source(in, c), func(at subjectVersion) (schema.Source[subjectVersion], error) {
		v := p.state.history(at.Subject).find(at.Version)
		if v == nil {
			return schema.Source[subjectVersion]{}, fmt.Errorf("there is no %v", at)
		}
		found := source(v.context, v.content())
		found.Parsed = p.lookUp(v.definition)
		return found, nil
	})
}

func source(in schemaContext, c *content) schema.Source[subjectVersion] {
	s := schema.Source[subjectVersion]{Format: c.Format, Text: c.Text}
	for _, r := range c.References {
		s.Links = append(s.Links, schema.Link[subjectVersion]{Name: r.Name, To: r.target(in)})
	}
	return s
}

// forms are hashes of the ways to write a schema. Another registry may have stored it
// in a layout of its own, so its text alone does not show whether it is the same.
type forms struct {
	plain, normalized [sha256.Size]byte
	// inlined has the references written out, as Java's Avro serializer sends them.
	inlined [sha256.Size]byte
}

func formsOf(s *schema.Schema) *forms {
	f := &forms{plain: sha256.Sum256([]byte(s.Text())), normalized: sha256.Sum256([]byte(s.Normalized()))}
	if s.Format() == schema.Avro && len(s.References()) > 0 {
		f.inlined = sha256.Sum256([]byte(s.Render("resolved")))
	}
	return f
}

// formsOf returns hashes that match nothing for a schema that cannot be parsed.
func (p *parser) formsOf(d *definition) *forms {
	if f := d.forms.Load(); f != nil {
		return f
	}
	parsed, err := p.stored(d)
	if err != nil {
		return &forms{}
	}
	d.forms.Store(formsOf(parsed))
	return d.forms.Load()
}
