package tools

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var isoDurationPattern = regexp.MustCompile(`(?i)^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

// parseISODuration reads the like of P1DT2H3M4.5S.
func parseISODuration(text string) (time.Duration, error) {
	const longestMillis = 1 << 62
	millis, seen := 0.0, false
	if parts := isoDurationPattern.FindStringSubmatch(text); parts != nil {
		for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
			if n, err := strconv.ParseFloat(parts[i+1], 64); err == nil {
				millis, seen = millis+n*float64(unit.Milliseconds()), true
			}
		}
	}
	if !seen {
		return 0, fmt.Errorf("%q is not a duration such as PT1H30M or P2D", text)
	}
	return saturatedMillis(int64(min(millis, longestMillis))), nil
}
