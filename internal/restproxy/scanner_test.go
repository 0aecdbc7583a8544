package restproxy

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klamm-io/klamm/internal/client"
)

func scan(text string) (string, error) {
	s, err := newScanner([]byte(text))
	if err != nil {
		return "", err
	}
	taken, err := s.take()
	return cmp.Or(string(taken), "null"), cmp.Or(err, s.end())
}

func TestEqualJSONGetsEqualBytes(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF { \"a b\" :\r\n[ 1.50 , -0e+7,\t18446744073709551615 ] }": `{"a b":[1.50,-0e+7,18446744073709551615]}`,
		`"\u00e9\/\u0041 \ud83d\ude00"`:                                   `"é/A 😀"`,
		`[ "\u0022 \\" , "\u000a\u001f\ud83d\u005c " ]`:                   `["\" \\","\n\u001F\uD83D\\ "]`,
	} {
		if got, err := scan(text); got != want || err != nil {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, open := range []string{"[", `{"a":`} {
		if _, err := scan(strings.Repeat(open, 1e6)); err == nil || !strings.Contains(err.Error(), "deeper") {
			t.Errorf("%s gives %v", open, err)
		}
	}
}

func FuzzScannerAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e3,true,false,null,"0123456789 é \" \u00e9\ud83d\ude00"],"b":{}}`, `[1,]`, `{"a":1,}`, `{,}`, `-`, `1.`, `01`, `1e`, `"\x"`, `"\u+123"`,
		"\"01234567\n\"", `"01234567\`, `nul`, "1\x00", `{"a" 1}`, ``, `{"records":[{"key":"a","value":"\/","partition":1}],"key_schema_id":"1"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(agreesWithTheLibrary)
}

func TestScannerAgreesWithTheLibraryOnEveryChangedByte(t *testing.T) {
	for _, text := range []string{
		`{"records":[{"key":[0,-2.5e3,true ,null,{}],"value":"01234567 é \" \\ \u00e9\ud83d\ude00\u001f"}]}`,
		`[{"":0,"a long name":12345678901,"b":"","c":"more than a word é","d":1.5,"e":7},{"f":10,"g":"the last of the text"}]`,
	} {
		for i := range len(text) {
			agreesWithTheLibrary(t, text[:i])
			agreesWithTheLibrary(t, text[:i]+text[i+1:])
			for c := range 256 {
				agreesWithTheLibrary(t, text[:i]+string([]byte{byte(c)})+text[i+1:])
			}
		}
	}
}

func agreesWithTheLibrary(t *testing.T, text string) {
	if strings.HasPrefix(text, "\uFEFF") || len(text) > maxDepth {
		return
	}
	valid := json.Valid([]byte(text)) && utf8.ValidString(text)
	if err := (&v2Request{workspace: &workspace{text: []byte(text)}}).parse(client.AnyPartition); err == nil && !valid {
		t.Fatalf("%q is taken as a request", text)
	}
	if record, _, err := parseV3Record([]byte(cmp.Or(text, " "))); err == nil && record == nil {
		t.Fatal("neither a record nor an error")
	}
	got, err := scan(text)
	if (err == nil) != valid {
		t.Fatalf("%q gives %v", text, err)
	}
	var values [2]any
	for i, each := range []string{text, got} {
		decoder := json.NewDecoder(strings.NewReader(each))
		if decoder.UseNumber(); valid {
			check(t, decoder.Decode(&values[i]))
		}
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Fatalf("%q has become %q", text, got)
	}
}
