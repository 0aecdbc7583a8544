package registry

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAPackedTextComesBackAndEqualOnesPackAlike(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var text strings.Builder
		for size := r.IntN(1 << r.IntN(19)); text.Len() < size; {
			// Pieces of the phrases, of the text itself, and of neither.
			source := []string{commonPhrases, text.String() + "é", string(rune(r.IntN(0x3000)))}[r.IntN(3)]
			source = source[r.IntN(len(source)):]
			text.WriteString(source[:min(len(source), r.IntN(80))])
		}
		if packed := pack(text.String()); packed.unpack() != text.String() || packed != pack(strings.Clone(text.String())) {
			t.Fatalf("%q has become %q", text.String(), packed.unpack())
		}
	}
}

func FuzzPackedText(f *testing.F) {
	f.Add(commonPhrases)
	f.Add(`{"type":"record","name":"User","fields":[{"name":"id","type":"long"},{"name":"email","type":["null","string"],"default":null}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := pack(text).unpack(); got != text {
			t.Errorf("%q has become %q", text, got)
		}
	})
}
