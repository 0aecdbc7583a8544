package record

import "golang.org/x/sys/cpu"

// xxhStepBytes is what the assembly takes at a time.
const xxhStepBytes = 4 * xxhStripeBytes

// mixWide takes in a part at the start of p, and returns the rest. A processor starts
// one ordinary multiplication a cycle, and a stripe has eight. Four go to the vector unit.
func (x *xxh32) mixWide(p []byte) []byte {
	whole := len(p) / xxhStepBytes * xxhStepBytes
	if whole == 0 || !cpu.X86.HasSSE41 {
		return p
	}
	mixSteps(&x.lanes, p[:whole])
	return p[whole:]
}

// mixSteps takes in one or more whole steps.
//
//go:noescape
func mixSteps(lanes *[4]uint32, p []byte)
