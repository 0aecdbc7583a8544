package config

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestJavaSyntax(t *testing.T) {
	for content, want := range map[string][]property{
		"a=1\nb:2\nc 3\nd\n":         {{"a", "1", "f:1"}, {"b", "2", "f:2"}, {"c", "3", "f:3"}, {"d", "", "f:4"}},
		" \ta \t= = 1  ":             {{"a", "= 1", "f:1"}},
		"# x\\\n! y\n\na=1":          {{"a", "1", "f:4"}},
		"a=1,\\\r\n   2,\\\n#3\nb=4": {{"a", "1,2,#3", "f:1"}, {"b", "4", "f:4"}},
		"a\\\n b=1\\":                {{"ab", "1", "f:1"}},
		"a=1\\\n\nb=2":               {{"a", "1", "f:1"}, {"b", "2", "f:3"}},
		"a=x\\\\\nb=2":               {{"a", `x\`, "f:1"}, {"b", "2", "f:2"}},
		`a\=\ b=\u00e9\:\q\tz`:       {{"a= b", "é:q\tz", "f:1"}},
		`a=\ud83d\ude00`:             {{"a", "😀", "f:1"}},
		"\\\n# x\na=1":               {{"a", "1", "f:3"}},
		"a=${b}":                     {{"a", "${b}", "f:1"}},
	} {
		got, err := parseProperties("f", []byte(content))
		if err != nil {
			t.Errorf("%q: %v", content, err)
		}
		expect(t, content, got, want)
	}
}

func encodeUTF16(s string, order binary.AppendByteOrder) string {
	var data []byte
	for _, u := range utf16.Encode([]rune(s)) {
		data = order.AppendUint16(data, u)
	}
	return string(data)
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "node.id=3\n# für später\nlog.dirs=/données\n"
	want := []property{{"node.id", "3", "f:1"}, {"log.dirs", "/données", "f:3"}}
	for how, content := range map[string]string{
		"clean":             clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":               "\ufeff" + clean,
		"UTF-16LE":          encodeUTF16("\ufeff"+clean, binary.LittleEndian),
		"UTF-16BE":          encodeUTF16("\ufeff"+clean, binary.BigEndian),
		"UTF-16LE, no mark": encodeUTF16(clean, binary.LittleEndian),
		"UTF-16BE, no mark": encodeUTF16(clean, binary.BigEndian),
		"Latin-1":           strings.NewReplacer("é", "\xe9", "ü", "\xfc", "ä", "\xe4").Replace(clean),
		"Latin-1 comment":   strings.ReplaceAll(clean, "ü", "\xfc"),
		"spaces":            strings.NewReplacer("=", " = ", "\n", " \t\n  ").Replace(clean),
		"no-break spaces":   strings.NewReplacer("=", "\u00a0=\u00a0", "\n", "\u00a0\n").Replace(clean),
		"no last newline":   strings.TrimSuffix(clean, "\n"),
	} {
		got, err := parseProperties("f", []byte(content))
		if err != nil {
			t.Errorf("%s: %v", how, err)
		}
		expect(t, how, got, want)
	}
}

func TestBinaryFileIsRefused(t *testing.T) {
	if _, err := parseProperties("f", []byte("PK\x03\x04\x00\x00")); err == nil || !strings.Contains(err.Error(), "not a text file") {
		t.Errorf("got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	stock, err := os.ReadFile("testdata/single-node.properties")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(stock))
	f.Add(encodeUTF16("\ufeffnode.id=2 # x\r\n", binary.BigEndian))
	f.Add("log.dirs=\\u0061,\\\n b\nport=0\nmin.insync.replicas.per.topic=a:2\nlog.retention.hours=7d")
	f.Add("listener.name.a.ssl.x=\ncontroller.quorum.voters=1@[::1]:1\nlog.cleaner.min.cleanable.ratio=1e-9")
	f.Fuzz(func(t *testing.T, content string) {
		n, lines, err := loadText(content)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "server.properties:") {
				t.Errorf("the error names no place: %v", err)
			}
			lines = []string{err.Error()}
		}
		for _, line := range lines {
			if strings.ContainsAny(line, "\r\n") {
				t.Errorf("more than one line: %q", line)
			}
		}
		if err != nil {
			return
		}
		if len(n.Listeners) == 0 || n.MetadataDir == "" || n.NodeID < 0 || n.CleanerBackoff <= 0 || n.IdleTimeout <= 0 {
			t.Errorf("a node cannot start from %+v", n)
		}
		described := map[string]string{}
		for _, e := range n.DescribeTopic("a", nil, Dynamic{}) {
			described[e.Name] = *e.Value
		}
		expect(t, "a topic given its own description", n.Topic("a", described, Dynamic{}), n.Topic("a", nil, Dynamic{}))
	})
}
