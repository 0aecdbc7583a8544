package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/registry/store"
	"github.com/klamm-io/klamm/internal/schema"
)

// maxSkipWarnings keeps the wrong topic from flooding the log.
const maxSkipWarnings = 100

// apply takes in one change. A record that makes no sense is passed over, as by
// Confluent's registry: refusing to start would mend nothing.
func (s *state) apply(records []store.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		if err := s.applyRecord(r); err != nil && s.skipped.Add(1) <= maxSkipWarnings {
			s.logger.Warn("passing over a record of the topic", "offset", r.Offset, "cause", err)
		}
	}
}

// burn keeps the ids of an aborted change out of use, so that a reader who does not
// mind transactions never sees one id for two schemas.
func (s *state) burn(records []store.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		var value schemaValue
		if json.Unmarshal(r.Value, &value) == nil && value.Text != "" {
			s.noteID(value.Subject.context(), value.ID)
		}
	}
}

func (s *state) applyRecord(r store.Record) error {
	var k key
	if err := json.Unmarshal(r.Key, &k); err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	switch k.Type {
	case schemaKey:
		s.noteSpelling(k, r)
		return s.applySchema(k, r.Value)
	case configKey:
		s.noteSpelling(k, r)
		return applySetting(s.configs, k.Subject, r.Value, readStoredConfig)
	case modeKey:
		s.noteSpelling(k, r)
		return applySetting(s.modes, k.Subject, r.Value, readStoredMode)
	case contextKey:
		s.noteSpelling(keyOfContext(k.Context), r)
		s.space(contextNamed(string(k.Context))).listed = r.Value != nil
		return nil
	case deleteSubjectKey:
		return s.applyDeleteSubject(k.Subject, r.Value)
	case clearSubjectKey:
		if r.Value != nil {
			s.clearDeleted(k.Subject)
		}
		return nil
	case noopKey:
		return s.applyHighestID(k.Subject, r.Value)
	}
	return fmt.Errorf("its key has the unknown type %.40q", k.Type)
}

func (s *state) noteSpelling(k key, r store.Record) {
	if bytes.Equal(r.Key, k.bytes()) {
		return
	}
	if drop(s.spellings, k, string(r.Key)); r.Value != nil {
		s.spellings[k] = append(s.spellings[k], string(r.Key))
	}
}

// drop takes an item out of an index.
func drop[K, V comparable](index map[K][]V, k K, item V) {
	if index[k] = slices.DeleteFunc(index[k], func(v V) bool { return v == item }); len(index[k]) == 0 {
		delete(index, k)
	}
}

func applySetting[T any](settings map[subject]T, of subject, value []byte, read func([]byte) (T, error)) error {
	if value == nil {
		delete(settings, of)
		return nil
	}
	setting, err := read(value)
	if err == nil {
		settings[of] = setting
	}
	return err
}

func (s *state) space(c schemaContext) *idSpace {
	if s.contexts[c] == nil {
		s.contexts[c] = &idSpace{definitions: map[schemaID]*definition{}}
	}
	return s.contexts[c]
}

func (s *state) noteID(in schemaContext, id schemaID) {
	space := s.space(in)
	space.highest = max(space.highest, id)
}

func (s *state) applyHighestID(of subject, raw []byte) error {
	context, ours := strings.CutPrefix(string(of), highestIDPrefix)
	if !ours || raw == nil {
		return nil
	}
	var value highestIDValue
	err := json.Unmarshal(raw, &value)
	s.noteID(schemaContext(context), value.ID)
	return err
}

func (s *state) applySchema(k key, raw []byte) error {
	delete(s.rivals, k)
	old := s.subjects[k.Subject].find(k.Version)
	if raw == nil {
		s.remove(old)
		return nil
	}
	value := schemaValue{ID: -1}
	err := json.Unmarshal(raw, &value)
	s.noteID(k.Subject.context(), value.ID)
	if err != nil {
		return fmt.Errorf("its value: %w", err)
	}
	if k.Subject.name() == "" || k.Version < 1 || value.ID < 0 || value.Text == "" {
		return errors.New("it lacks a subject, a version, an id or a schema")
	}
	value.Format = cmp.Or(value.Format, schema.Avro)
	fresh := newDefinition(&value.content, k.Subject.context(), value.ID)
	if old != nil && old.id == value.ID && old.text == fresh.text {
		s.mark(old, value.Deleted)
		return nil
	}
	s.remove(old)
	d := s.space(k.Subject.context()).definitions[value.ID]
	if d == nil {
		d = fresh
		s.define(d, value.GUID)
	} else if d.text != fresh.text {
		s.rivals[k] = d
		return fmt.Errorf("it gives the id %d to %v, and %v has that for another schema", value.ID, subjectVersion{k.Subject, k.Version}, d.uses[0].place())
	}
	v, h := &version{d, k.Subject, k.Version, value.Deleted}, s.subjects[k.Subject]
	if len(h) > 0 {
		v.subject = h[0].subject // one string serves them all
	}
	d.uses = append(d.uses, v)
	if i, _ := h.index(v.number); i < len(h) {
		s.subjects[v.subject] = slices.Insert(slices.Clone(h), i, v)
	} else {
		s.subjects[v.subject] = append(h, v) // those who hold h do not see past its end
	}
	return nil
}

func (s *state) define(d *definition, storedGUID string) {
	if len(d.References) == 0 && d.contract == (contract{}) {
		if s.lastPlain == nil || s.lastPlain.Format != d.Format {
			s.lastPlain = d.traits
		}
		d.traits = s.lastPlain
	}
	s.space(d.context).definitions[d.id] = d
	s.byGUID.add(d.guid, d)
	if stored, ok := parseGUID(storedGUID); ok && stored != d.guid {
		d.guid = stored
		s.byGUID.add(stored, d)
	}
	for _, r := range d.References {
		s.referrers[r.target(d.context)] = append(s.referrers[r.target(d.context)], d)
	}
}

// mark soft-deletes a version, or brings it back.
func (s *state) mark(old *version, deleted bool) {
	if old.deleted == deleted {
		return
	}
	v, h := &version{old.definition, old.subject, old.number, deleted}, slices.Clone(s.subjects[old.subject])
	i, _ := h.index(v.number)
	h[i], s.subjects[v.subject] = v, h
	v.uses[slices.Index(v.uses, old)] = v
}

func (s *state) remove(v *version) {
	if v == nil {
		return
	}
	s.removals.Add(1)
	if s.subjects[v.subject] = s.subjects[v.subject].where(func(other *version) bool { return other != v }); len(s.subjects[v.subject]) == 0 {
		delete(s.subjects, v.subject)
	}
	d := v.definition
	if d.uses = slices.DeleteFunc(d.uses, func(other *version) bool { return other == v }); len(d.uses) > 0 {
		return
	}
	delete(s.contexts[d.context].definitions, d.id)
	s.byGUID.drop(d.guid, d)
	s.byGUID.drop(d.content().guid(), d)
	for _, r := range d.References {
		drop(s.referrers, r.target(d.context), d)
	}
}

func (s *state) applyDeleteSubject(of subject, raw []byte) error {
	if raw == nil {
		return nil
	}
	var upTo deleteSubjectValue
	if err := json.Unmarshal(raw, &upTo); err != nil {
		return fmt.Errorf("its value: %w", err)
	}
	for _, v := range s.subjects[of] {
		if v.number <= upTo.Version {
			s.mark(v, true)
		}
	}
	return nil
}

// clearDeleted forgets what is soft-deleted in a subject or a context.
func (s *state) clearDeleted(scope subject) {
	for name, h := range s.subjects {
		for _, v := range h {
			if v.deleted && name.isIn(scope) {
				s.remove(v)
			}
		}
	}
}
