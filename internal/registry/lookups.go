package registry

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/schema"
)

const latestVersion = -1

type schemaReply struct {
	Subject subject   `json:"subject,omitempty"`
	Version int32     `json:"version,omitempty"`
	ID      *schemaID `json:"id,omitempty"`
	GUID    string    `json:"guid"`
	content
	Deleted bool     `json:"deleted,omitempty"`
	MaxID   schemaID `json:"maxId,omitempty"`
}

func (g *registry) definitionReply(r request, d *definition) (schemaReply, error) {
	reply := schemaReply{GUID: d.guid.String(), content: *d.content()}
	// Another format gives the stored text, which then need not be parsed.
	if format := r.query.Get("format"); format == "serialized" && d.Format == schema.Protobuf || format == "resolved" && d.Format == schema.Avro {
		parsed, err := g.parser.stored(d)
		if err != nil {
			return reply, refuse(invalidSchema, "the stored schema %d cannot be given as %s: %v", d.id, format, err)
		}
		reply.Text = parsed.Render(format)
	}
	if cmp.Or(r.query.Get("referenceFormat"), r.query.Get("reference_format")) == "qualified" {
		reply.References = slices.Clone(reply.References)
		for i, ref := range reply.References {
			reply.References[i].Subject = string(ref.target(d.context).Subject)
		}
	}
	return reply, nil
}

func (g *registry) versionReply(r request, v *version) (schemaReply, error) {
	reply, err := g.definitionReply(r, v.definition)
	reply.Subject, reply.Version, reply.ID, reply.Deleted = v.subject, v.number, &v.id, v.deleted
	return reply, err
}

// textOf turns a lookup into one for the schema's text alone.
func textOf(lookup func(request) (schemaReply, error)) func(request) (plainText, error) {
	return func(r request) (plainText, error) {
		reply, err := lookup(r)
		return plainText(reply.Text), err
	}
}

// definitionOf finds the id of a request. A deserializer names its subject and knows
// of no contexts, so a context in which that subject has the id is preferred.
func (g *registry) definitionOf(r request) (*definition, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 32)
	if err != nil {
		return nil, noSchema(clipped(r.PathValue("id")) + " ")
	}
	hint := r.context.subject(r.query.Get("subject"))
	own := g.state.definition(hint.context(), schemaID(id))
	if hint != "" && hint.context() == "" {
		for _, in := range g.state.contextNames() {
			if d := g.state.definition(in, schemaID(id)); d != nil && slices.ContainsFunc(g.state.history(in.subject(hint.name())), func(v *version) bool { return v.definition == d }) {
				return d, nil
			}
		}
	}
	if own == nil {
		return nil, noSchema(strconv.FormatInt(id, 10) + " ")
	}
	return own, nil
}

func (g *registry) schemaByID(r request) (schemaReply, error) {
	d, err := g.definitionOf(r)
	if err != nil {
		return schemaReply{}, err
	}
	reply, err := g.definitionReply(r, d)
	if r.flag("fetchMaxId") {
		reply.MaxID = g.state.highestID(d.context)
	}
	return reply, err
}

func (g *registry) versionsByID(r request) ([]subjectVersion, error) {
	d, err := g.definitionOf(r)
	if err != nil {
		return nil, err
	}
	return page(r, each(r.visible(g.state.usesOf(d)), (*version).place))
}

func (g *registry) subjectsByID(r request) ([]subject, error) {
	d, err := g.definitionOf(r)
	if err != nil {
		return nil, err
	}
	return page(r, slices.Compact(each(r.visible(g.state.usesOf(d)), func(v *version) subject { return v.subject })))
}

func (g *registry) definitionsByGUID(r request) ([]*definition, error) {
	wanted, ok := parseGUID(r.PathValue("guid"))
	if found := g.state.definitionsOf(wanted); ok && len(found) > 0 {
		return found, nil
	}
	return nil, noSchema(clipped(r.PathValue("guid")) + " ")
}

func (g *registry) schemaByGUID(r request) (schemaReply, error) {
	found, err := g.definitionsByGUID(r)
	if err != nil {
		return schemaReply{}, err
	}
	// Whoever asks by guid does not know the context, in which the references are meant.
	r.query.Set("referenceFormat", "qualified")
	return g.definitionReply(r, found[0])
}

type contextID struct {
	Context string   `json:"context"`
	ID      schemaID `json:"id"`
}

func (g *registry) idsByGUID(r request) ([]contextID, error) {
	found, err := g.definitionsByGUID(r)
	return each(found, func(d *definition) contextID { return contextID{d.context.String(), d.id} }), err
}

// numbered returns a version, which may be latestVersion, or the refusal.
func (h history) numbered(of subject, number int32) (*version, error) {
	switch v := h.find(number); {
	case len(h) == 0:
		return nil, noSubject(of)
	case number == latestVersion:
		return h.last(), nil
	case v == nil:
		return nil, noVersion(number)
	default:
		return v, nil
	}
}

func (g *registry) versionOf(r request) (*version, error) {
	number, err := r.versionNumber()
	if err != nil {
		return nil, err
	}
	of := g.aliased(r.subject())
	return r.visible(g.state.history(of)).numbered(of, number)
}

func (g *registry) schemaByVersion(r request) (schemaReply, error) {
	v, err := g.versionOf(r)
	if err != nil {
		return schemaReply{}, err
	}
	return g.versionReply(r, v)
}

func (g *registry) referencedBy(r request) ([]schemaID, error) {
	r.query.Set("deleted", "true")
	v, err := g.versionOf(r)
	if err != nil {
		return nil, err
	}
	ids := each(g.state.referrersOf(v), func(referrer *version) schemaID { return referrer.id })
	slices.Sort(ids)
	return page(r, slices.Compact(ids))
}

func (g *registry) latestWithMetadata(r request) (schemaReply, error) {
	keys, values := r.query["key"], r.query["value"]
	if len(keys) != len(values) {
		return schemaReply{}, refuse(badRequest, "each key needs a value")
	}
	found := r.visible(g.state.history(g.aliased(r.subject())))
	for i, name := range keys {
		found = found.where(func(v *version) bool { return v.property(name) == values[i] })
	}
	if len(found) == 0 {
		return schemaReply{}, noSchema("")
	}
	return g.versionReply(r, found.last())
}
