package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

const (
	barWidth = 20
	// meterInterval is the pause between two lines where there is no terminal.
	meterInterval = 5 * time.Second
)

// meter shows a run's progress on standard error: as a bar on a terminal, and
// otherwise as a line now and then.
type meter struct {
	w        io.Writer
	terminal bool
	shown    ops.RunProgress
	shownAt  time.Time
}

func newMeter(cmd *cobra.Command) *meter {
	file, ok := cmd.ErrOrStderr().(io.Reader)
	return &meter{w: cmd.ErrOrStderr(), terminal: ok && isTerminal(file)}
}

func (m *meter) show(p ops.RunProgress) {
	if !m.terminal && time.Since(m.shownAt) < meterInterval && p.MovesDone < p.Moves && p.Stalled == m.shown.Stalled {
		return
	}
	m.shown, m.shownAt = p, time.Now()
	text := fmt.Sprintf("%d of %s, %s of %s", p.MovesDone, ops.Count(p.Moves, "move"), ops.Size(p.BytesCopied), ops.Size(p.Bytes))
	if p.Stalled != "" {
		text += "; waiting: " + p.Stalled
	}
	if !m.terminal {
		fmt.Fprintln(m.w, text)
		return
	}
	// A move costs some time even if it copies nothing.
	const bytesPerMove = 64 << 10
	filled := int(barWidth * float64(p.BytesCopied+int64(p.MovesDone)*bytesPerMove) / float64(p.Bytes+int64(p.Moves)*bytesPerMove))
	const eraseRest = "\x1b[K"
	fmt.Fprintf(m.w, "\r[%-*s] %s%s", barWidth, strings.Repeat("#", filled), text, eraseRest)
}

// end leaves the bar's line.
func (m *meter) end() {
	if m.terminal && !m.shownAt.IsZero() {
		fmt.Fprintln(m.w)
	}
}
