package tools

import "testing"

func TestPercentilesAreExact(t *testing.T) {
	var l latencies
	for millis := range int64(1000) {
		l.add(999-millis, 0)
	}
	for share, want := range map[float64]int{0.5: 500, 0.95: 950, 0.999: 999} {
		if got := l.percentile(share); got != want {
			t.Errorf("percentile %v is %d", share, got)
		}
	}
}
