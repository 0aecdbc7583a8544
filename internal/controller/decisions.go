package controller

import (
	"math/rand/v2"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// decisions is what the rules keep beside the image. The functions in this file
// are all that the loop in decide.go knows of them.
type decisions struct {
	cfg *config.Node
	rng *rand.Rand
}

// initDecisions runs in Open, before any other function here.
func (c *Controller) initDecisions(opts Options, rng *rand.Rand) {
	c.decisions = decisions{cfg: opts.Config, rng: rng}
}

func (c *Controller) newDraft(image *metadata.Image) *draft {
	return &draft{image: image, cfg: c.cfg, rng: c.rng}
}

// activeChanged is told when this controller starts or stops deciding.
func (c *Controller) activeChanged(_ bool, _ time.Time) {}

// tend decides what nobody asked for, and returns when it wants to run next, or
// the zero time. While the controller is active it also runs at the start, after
// every commit and after every call to wake.
func (c *Controller) tend(_ *draft, _ time.Time) (next time.Time) { return time.Time{} }
