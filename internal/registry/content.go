package registry

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/schema"
)

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// target returns what a schema of the context refers to.
func (r reference) target(from schemaContext) subjectVersion {
	return subjectVersion{from.subject(r.Subject), r.Version}
}

type subjectVersion struct {
	Subject subject `json:"subject"`
	Version int32   `json:"version"`
}

func (v subjectVersion) String() string {
	return fmt.Sprintf("version %d of %.200q", v.Version, v.Subject)
}

// content is all that an id stands for. It never changes.
type content struct {
	traits
	Text string `json:"schema"`
}

// traits are a content less its text.
type traits struct {
	Format     schema.Format `json:"schemaType,omitempty"`
	References []reference   `json:"references,omitempty"`
	contract
}

func (c *content) equal(other *content) bool {
	return c.Format == other.Format && c.Text == other.Text && slices.Equal(c.References, other.References) && c.contract.equal(other.contract)
}

// guid names a content in every context. Two contents can be made to share one, so
// it finds a content, and never shows that two are equal.
type guid [md5.Size]byte

// guid is as Confluent's for a schema that has no contract.
func (c *content) guid() guid {
	data := []byte(c.Text)
	for _, r := range c.References {
		data = binary.BigEndian.AppendUint32(append(append(data, r.Name...), r.Subject...), uint32(r.Version))
	}
	if tidy := c.tidy(); !tidy.isEmpty() {
		data = append(data, encode(tidy)...)
	}
	return md5.Sum(data)
}

func (g guid) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

func parseGUID(text string) (g guid, ok bool) {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(raw) != len(g) {
		return g, false
	}
	return guid(raw), true
}
