package metadata

import (
	"fmt"
	"slices"
)

// RememberedEras is how many eras an image keeps.
const RememberedEras = 256

// Era names the records of one active controller. It is drawn at random, so a log
// that goes on from a backup shares none with the log that was lost.
type Era uint64

// Position names an image among those of all histories that a cluster has had.
type Position struct {
	Era Era // 0 before the first
	// Records counts all that were applied since the log began.
	Records uint64
}

// Descent says whether an image has come from an earlier one.
type Descent int

// An image has come from a position, has not, or has forgotten so far back.
const (
	Descended Descent = iota
	Diverged
	Forgotten
)

type (
	// EraBegan precedes the first change that a newly active controller makes.
	EraBegan struct {
		Era   Era
		After Position
	}

	// historyRemembered ends a snapshot, whose own records so do not count.
	historyRemembered struct {
		ended []Position
		now   Position
	}
)

// Position returns the image's place in its history.
func (im *Image) Position() Position { return im.position }

// DescentFrom says whether the image has all the records of the one at p.
func (im *Image) DescentFrom(p Position) Descent {
	ends := append(slices.Clip(im.endedEras), im.position)
	switch i := slices.IndexFunc(ends, func(end Position) bool { return end.Era == p.Era }); {
	case i >= 0 && p.Records <= ends[i].Records:
		return Descended
	case i < 0 && ends[0].Era != 0 && p.Records < ends[0].Records:
		return Forgotten
	}
	return Diverged
}

func (r EraBegan) apply(im *Image) error {
	if r.After != im.position {
		return fmt.Errorf("it follows record %d of era %x, not record %d of era %x", r.After.Records, r.After.Era, im.position.Records, im.position.Era)
	}
	kept := im.endedEras[max(0, len(im.endedEras)+1-RememberedEras):]
	im.endedEras, im.position.Era = append(slices.Clip(kept), im.position), r.Era
	return nil
}

func (r historyRemembered) apply(im *Image) error {
	im.endedEras, im.position = r.ended, r.now
	return nil
}

func (EraBegan) recordType() recordType          { return typeEraBegan }
func (historyRemembered) recordType() recordType { return typeHistoryRemembered }

func (r EraBegan) encode(e *encoder) {
	e.uint(uint64(r.Era))
	e.position(r.After)
}

func (r historyRemembered) encode(e *encoder) {
	encodeList(e, r.ended, e.position)
	e.position(r.now)
}

func (e *encoder) position(p Position) {
	e.uint(uint64(p.Era))
	e.uint(p.Records)
}

func (d *decoder) position() Position { return Position{Era: Era(d.uint()), Records: d.uint()} }
