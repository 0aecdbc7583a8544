package tools

import (
	"testing"
	"time"
)

func TestDatePatterns(t *testing.T) {
	at := time.Date(2024, time.March, 5, 17, 4, 9, 7e6, time.FixedZone("CET", 3600))
	for pattern, want := range map[string]string{
		"yyyy-MM-dd HH:mm:ss:SSS":     "2024-03-05 17:04:09:007",
		"yy/M/d'T'h 'o''clock' a XXX": "24/3/5T5 o'clock PM +01:00",
		"EEE, MMMM d · z Z":           "Tue, March 5 · CET +0100",
	} {
		if p, err := parseDatePattern(pattern); err != nil || p.format(at) != want {
			t.Errorf("%s gives %q, %v", pattern, p.format(at), err)
		}
	}
	if _, err := parseDatePattern("yyyy-ww"); err == nil {
		t.Error("an unknown letter is accepted")
	}
}
