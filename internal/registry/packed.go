package registry

import (
	"sync"

	"github.com/klauspost/compress/s2"
)

// packedText is a schema's text as it is held in memory: compressed. Equal texts pack
// alike. It is never stored, so the phrases may change.
type packedText string

// commonPhrases lets even a short text be mostly references.
const commonPhrases = `syntax = "proto3";` + "\npackage \n\nimport \"google/protobuf/timestamp.proto\";\n\nmessage  {\n  string ;\n  int64 ;\n  repeated ;\n  optional " +
	`{"$schema":"http://json-schema.org/draft-07/schema#","title":"","description":"","type":"object","properties":{"":{"type":"integer"},` +
	`"":{"type":"number"}},"required":[""],"additionalProperties":false}` +
	`{"type":"record","name":"","namespace":"","doc":"","fields":[{"name":"","type":{"type":"array","items":{"type":"enum","name":"","symbols":["` +
	`","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"","type":"boolean"},{"name":"","type":"string"},{"name":"` +
	`","type":["null","long"],"default":null},{"name":"","type":["null","string"],"default":null},{"name":"`

var phrases = sync.OnceValue(func() *s2.Dict { return s2.MakeDict([]byte(commonPhrases), nil) })

func pack(text string) packedText { return packedText(phrases().Encode(nil, []byte(text))) }

func (p packedText) unpack() string {
	text, err := phrases().Decode(nil, []byte(p))
	if err != nil {
		panic("registry: a schema's text has changed in memory: " + err.Error())
	}
	return string(text)
}
