package wire

import "time"

// deadline keeps a socket's deadline roughly a timeout ahead. Moving it costs
// far more than reading the clock, so it moves only when it is off by an eighth.
type deadline struct {
	set func(time.Time) error
	at  time.Time
}

// extend reports whether it moved the deadline. A timeout of 0 or less is none.
func (d *deadline) extend(timeout time.Duration) bool {
	const forever = 100 * 365 * 24 * time.Hour
	if timeout <= 0 || timeout > forever {
		timeout = forever
	}
	if left := time.Until(d.at); left >= timeout && left <= timeout+timeout/8 {
		return false
	}
	d.at = time.Now().Add(timeout + timeout/8)
	_ = d.set(d.at) // fails only on a closed socket, which the next call reports
	return true
}
