package registry

import (
	"bytes"
	"encoding/json"

	"github.com/klamm-io/klamm/internal/registry/store"
	"github.com/klamm-io/klamm/internal/schema"
)

// The records are Confluent's: a key and a value of JSON. The key's magic is the
// version of its type. Compaction goes by a key's bytes, so its fields keep their order.

type keyType string

const (
	schemaKey        keyType = "SCHEMA"
	configKey        keyType = "CONFIG"
	modeKey          keyType = "MODE"
	contextKey       keyType = "CONTEXT"
	deleteSubjectKey keyType = "DELETE_SUBJECT"
	clearSubjectKey  keyType = "CLEAR_SUBJECT"
	noopKey          keyType = "NOOP"

	defaultTenant = "default"
	// highestIDPrefix and a context make the subject of a NOOP, which other registries
	// pass over. Its value keeps the context's highest id when that schema is gone.
	highestIDPrefix = "klamm.highest.id"
)

type key struct {
	Type    keyType       `json:"keytype"`
	Subject subject       `json:"subject,omitempty"`
	Version int32         `json:"version,omitempty"`
	Tenant  string        `json:"tenant,omitempty"`
	Context schemaContext `json:"context,omitempty"`
}

func (k key) bytes() []byte {
	magic := 0
	if k.Type == schemaKey {
		magic = 1
	}
	return encode(struct {
		key
		Magic int `json:"magic"`
	}{k, magic})
}

type schemaValue struct {
	Subject subject  `json:"subject"`
	Version int32    `json:"version"`
	ID      schemaID `json:"id"`
	GUID    string   `json:"guid,omitempty"`
	content
	Deleted bool `json:"deleted"`
}

type modeValue struct {
	Subject subject `json:"subject,omitempty"`
	Mode    mode    `json:"mode"`
}

type deleteSubjectValue struct {
	Version int32 `json:"version"`
}

type contextValue struct {
	Tenant  string        `json:"tenant"`
	Context schemaContext `json:"context"`
}

type highestIDValue struct {
	Format int      `json:"format"`
	ID     schemaID `json:"id"`
}

// encode is for the types of this package, all of which can be encoded.
func encode[T any](value T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

func put[T any](k key, value T) store.Record {
	return store.Record{Key: k.bytes(), Value: encode(value)}
}

func (v *version) key() key { return key{Type: schemaKey, Subject: v.subject, Version: v.number} }

func (v *version) record(deleted bool) store.Record {
	value := schemaValue{Subject: v.subject, Version: v.number, ID: v.id, content: *v.content(), Deleted: deleted}
	if value.Format == schema.Avro {
		value.Format = ""
	}
	// Only then might another release, or another registry, work out a different one.
	if !v.isEmpty() || v.guid != value.guid() {
		value.GUID = v.guid.String()
	}
	return put(v.key(), value)
}

func keyOfContext(c schemaContext) key {
	return key{Type: contextKey, Tenant: defaultTenant, Context: c}
}

func highestIDRecord(c schemaContext, id schemaID) store.Record {
	return put(key{Type: noopKey, Subject: subject(highestIDPrefix + c)}, highestIDValue{Format: 1, ID: id})
}
