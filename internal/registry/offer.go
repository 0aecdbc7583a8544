package registry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/schema"
)

// schemaBody is the body of a request that registers, looks up or tests a schema.
type schemaBody struct {
	Schema     string          `json:"schema"`
	SchemaType string          `json:"schemaType"`
	References []reference     `json:"references"`
	Metadata   json.RawMessage `json:"metadata"`
	RuleSet    json.RawMessage `json:"ruleSet"`
	ID         *schemaID       `json:"id"`
	Version    int32           `json:"version"`

	TagsToAdd     []json.RawMessage `json:"schemaTagsToAdd"`
	TagsToRemove  []json.RawMessage `json:"schemaTagsToRemove"`
	PropagateTags bool              `json:"propagateSchemaTags"`
}

// offer is a request's schema, parsed, with its text as it would be stored.
type offer struct {
	content
	subject subject
	config  effectiveConfig
	parsed  *schema.Schema
	forms   *forms
}

func (g *registry) readOffer(r request, to subject, body schemaBody) (*offer, error) {
	o := &offer{subject: to, config: g.configIn(to)}
	o.config.Normalize = o.config.Normalize || r.flag("normalize")
	switch {
	case len(body.TagsToAdd)+len(body.TagsToRemove) > 0 || body.PropagateTags:
		return nil, refuse(invalidSchema, "the registry does not edit a schema's tags (write them in the schema, or in metadata.tags)")
	case len(body.Schema) > schema.MaxBytes:
		return nil, refuse(schemaTooLarge, "the schema has %d bytes, and may have %d", len(body.Schema), schema.MaxBytes)
	}
	err := cmp.Or(readStrictly(invalidSchema, "metadata", body.Metadata, &o.Metadata), readStrictly(invalidRuleSet, "ruleSet", body.RuleSet, &o.RuleSet))
	if err = cmp.Or(err, g.checkContract(o.contract)); err != nil {
		return nil, err
	}
	if o.Format, err = schema.ParseFormat(body.SchemaType); err != nil {
		return nil, refuse(invalidSchema, "Invalid schema: %v", err)
	}
	o.Text, o.References = body.Schema, slices.Clone(body.References)
	if strings.TrimSpace(o.Text) == "" {
		// A contract alone is for the text of the latest version.
		latest := g.state.history(to).live().last()
		if latest == nil || o.isEmpty() {
			return nil, refuse(invalidSchema, `Invalid schema: the request has no text in "schema"`)
		}
		o.Format, o.Text, o.References = latest.Format, latest.text.unpack(), slices.Clone(latest.References)
	}
	for i, ref := range o.References {
		// The latest is pinned, as an id must keep its meaning.
		if ref.Version == latestVersion {
			if latest := g.state.history(ref.target(to.context()).Subject).live().last(); latest != nil {
				o.References[i].Version = latest.number
			}
		}
	}
	if o.config.Normalize {
		o.References = sortedReferences(o.References)
	}
	if o.parsed, err = g.parser.offered(to.context(), &o.content); err != nil {
		return nil, refuse(invalidSchema, "Invalid schema: %v", err)
	}
	if o.Text, o.forms = o.parsed.Text(), formsOf(o.parsed); o.config.Normalize {
		o.Text = o.parsed.Normalized()
	}
	return o, nil
}

func (g *registry) checkContract(c contract) error {
	if g.mustEncrypt && c.Metadata != nil && len(c.Metadata.Sensitive) > 0 {
		return refuse(invalidSchema, "%s asks for sensitive metadata to be encrypted, which this registry does not do", encoderSecretKey)
	}
	return c.RuleSet.check()
}

func sortedReferences(references []reference) []reference {
	return slices.Compact(slices.SortedFunc(slices.Values(references), func(a, b reference) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	}))
}

// inherit fills in the contract from the latest version and the subject's config.
func (o *offer) inherit(latest *version) {
	if latest != nil {
		o.contract = contract{cmp.Or(o.Metadata, latest.Metadata), cmp.Or(o.RuleSet, latest.RuleSet)}
	}
	c := o.config
	o.contract = contract{c.DefaultMetadata, c.DefaultRuleSet}.under(o.contract).under(contract{c.OverrideMetadata, c.OverrideRuleSet}).tidy()
}

// match returns the newest of the versions that is the offer, contract and all.
func (g *registry) match(o *offer, among history) *version {
	own := o.withoutVersion()
	return g.matchText(o, among.where(func(v *version) bool { return own.equal(v.withoutVersion()) }))
}

// matchText is match without regard to contracts.
func (g *registry) matchText(o *offer, among history) *version {
	among = among.where(func(v *version) bool { return v.Format == o.Format })
	sameReferences := func(v *version) bool {
		return slices.Equal(v.References, o.References) || o.config.Normalize && slices.Equal(sortedReferences(v.References), o.References)
	}
	text := pack(o.Text)
	if v := among.where(func(v *version) bool { return v.text == text && sameReferences(v) }).last(); v != nil {
		return v
	}
	for _, v := range slices.Backward(among) {
		if same := sameReferences(v); same || len(o.References) == 0 {
			f := g.parser.formsOf(v.definition)
			if f.inlined == o.forms.plain || same && (f.plain == o.forms.plain || o.config.Normalize && f.normalized == o.forms.normalized) {
				return v
			}
		}
	}
	return nil
}

// lookUp answers which version of a subject a schema is.
func (g *registry) lookUp(r request, body schemaBody) (schemaReply, error) {
	of := g.aliased(r.subject())
	versions := r.visible(g.state.history(of))
	if len(versions) == 0 {
		return schemaReply{}, noSubject(of)
	}
	o, err := g.readOffer(r, of, body)
	if err != nil {
		return schemaReply{}, err
	}
	v, bare := g.match(o, versions), o.isEmpty()
	if v == nil {
		o.inherit(versions.live().last())
		v = g.match(o, versions)
	}
	if v == nil && bare {
		v = g.matchText(o, versions)
	}
	if v == nil {
		return schemaReply{}, noSchema("")
	}
	return g.versionReply(r, v)
}
