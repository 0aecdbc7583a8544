package broker

import (
	"net"
	"testing"
)

func TestMemberHostIsSpelledAsInJava(t *testing.T) {
	for ip, want := range map[string]string{
		"10.1.2.3":        "/10.1.2.3",
		"::ffff:10.1.2.3": "/10.1.2.3",
		"::1":             "/0:0:0:0:0:0:0:1",
		"2001:db8::a00":   "/2001:db8:0:0:0:0:0:a00",
	} {
		if got := javaHost(&net.TCPAddr{IP: net.ParseIP(ip), Port: 5000}); got != want {
			t.Errorf("%s: got %s, want %s", ip, got, want)
		}
	}
}
