package registry

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/registry/store"
)

// maxRecordBytes leaves a record room in a batch of Kafka's usual limit.
const maxRecordBytes = 990_000

func (g *registry) register(r request, body schemaBody) (schemaReply, []store.Record, error) {
	v, records, err := g.decideVersion(r, body)
	if err != nil {
		return schemaReply{}, nil, err
	}
	reply, err := g.versionReply(r, v)
	return reply, records, err
}

// decideVersion returns no records for a version that is there already.
func (g *registry) decideVersion(r request, body schemaBody) (*version, []store.Record, error) {
	to := g.aliased(r.subject())
	if err := to.check(); err != nil {
		return nil, nil, err
	}
	if to.name() == "" || to.context() == allContexts.context() {
		return nil, nil, refuse(invalidSubject, "%q is no subject: it names a scope of settings", to)
	}
	if body.Version < latestVersion {
		return nil, nil, refuse(invalidVersion, "%d is not a version", body.Version)
	}
	o, err := g.readOffer(r, to, body)
	if err != nil {
		return nil, nil, err
	}
	all, hasID := g.state.history(to), body.ID != nil && *body.ID >= 0
	var v *version
	if hasID {
		v, err = g.imported(o, all, *body.ID, body.Version)
	} else {
		v, err = g.evolved(o, all, body.Version)
	}
	if err != nil || slices.Contains(all, v) {
		return v, nil, err
	}
	for _, ref := range v.References {
		at := ref.target(v.context)
		if target := g.state.history(at.Subject).find(at.Version); !hasID && (target == nil || target.deleted) {
			return nil, nil, refuse(invalidSchema, "Invalid schema: it refers to %v, which is deleted", at)
		}
	}
	records := []store.Record{v.record(false)}
	if size := len(records[0].Value); size > maxRecordBytes {
		return nil, nil, refuse(schemaTooLarge, "the schema's record would have %d bytes, and may have %d", size, maxRecordBytes)
	}
	if !slices.Contains(g.state.contextNames(), v.context) {
		records = append(records, put(keyOfContext(v.context), contextValue{defaultTenant, v.context}))
	}
	// The new version keeps the id alive, so a soft-deleted one that has it can go.
	for _, old := range all {
		if old.deleted && old.id == v.id && old.number < v.number && !g.state.isReferredTo(old) {
			records = slices.Concat(g.state.dropRivals(old.definition), records, g.state.tombstones(old.key()))
		}
	}
	return v, records, nil
}

func nextNumber(all history) (int32, error) {
	switch last := all.last(); {
	case last == nil:
		return 1, nil
	case last.number == math.MaxInt32:
		return 0, refuse(notPermitted, "the subject %q has used up its version numbers", last.subject)
	default:
		return last.number + 1, nil
	}
}

// evolved returns the version that an offer is, or would become. A wanted version
// other than 0 is the only one that will do.
func (g *registry) evolved(o *offer, all history, wanted int32) (*version, error) {
	live := all.live()
	o.inherit(live.last())
	// A producer that registers its own schema goes on working while nothing may change.
	if v := g.match(o, live.where(func(v *version) bool {
		return wanted == 0 || v.number == wanted || wanted == latestVersion && v == live.last()
	})); v != nil {
		return v, nil
	}
	if m := g.modeIn(o.subject); m != readWrite {
		return nil, refuse(notPermitted, "the subject %q is in %s mode, and takes a new schema without an id only in %s mode", o.subject, m, readWrite)
	}
	number, err := nextNumber(all)
	if err != nil {
		return nil, err
	}
	if wanted > 0 && wanted != number {
		return nil, refuse(invalidSchema, "the next version of %q is %d, and not %d", o.subject, number, wanted)
	}
	if wanted != 0 || o.property(versionProperty) != "" {
		o.contract = o.withVersion(number)
	}
	if reasons := g.incompatibilities(o, live); len(reasons) > 0 {
		return nil, refuse(incompatibleSchema, "the schema is incompatible with an earlier one of the subject %q: %s", o.subject, strings.Join(reasons, "; "))
	}
	in := o.subject.context()
	for _, d := range g.state.definitionsOf(o.guid()) {
		if d.context == in && d.content().equal(&o.content) {
			return &version{definition: d, subject: o.subject, number: number}, nil
		}
	}
	highest := g.state.highestID(in)
	if highest == math.MaxInt32 {
		return nil, refuse(notPermitted, "the context %q has used up its ids", in)
	}
	return &version{definition: o.definedAs(highest + 1), subject: o.subject, number: number}, nil
}

func (o *offer) definedAs(id schemaID) *definition {
	return newDefinition(&o.content, o.subject.context(), id)
}

// imported is evolved for an offer that brings its id. Nothing is checked but that no
// id and no version comes to mean another schema.
func (g *registry) imported(o *offer, all history, id schemaID, wanted int32) (*version, error) {
	if m := g.modeIn(o.subject); m != importing {
		return nil, refuse(notPermitted, "the subject %q is in %s mode, and takes a schema with an id only in %s mode", o.subject, m, importing)
	}
	o.contract = o.tidy()
	d := g.state.definition(o.subject.context(), id)
	if d == nil {
		d = o.definedAs(id)
	} else if g.match(o, history{{definition: d}}) == nil {
		return nil, refuse(notPermitted, "the id %d belongs to another schema (it is free once all of that schema's versions are deleted permanently)", id)
	}
	if same := all.live().where(func(v *version) bool { return v.id == id && (wanted <= 0 || v.number == wanted) }).last(); same != nil {
		return same, nil
	}
	if taken := all.find(wanted); taken != nil && taken.id != id {
		return nil, refuse(notPermitted, "%v is the schema with the id %d (it is free once it is deleted permanently)", taken.place(), taken.id)
	}
	number, err := nextNumber(all)
	if wanted > 0 {
		err = nil
	}
	return &version{definition: d, subject: o.subject, number: cmp.Or(max(wanted, 0), number)}, err
}
