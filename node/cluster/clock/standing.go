package clock

import "time"

// Standing is what a node's comparisons with its peers have shown of its clock.
// The zero value is that of a clock that nobody has confirmed.
type Standing struct {
	// Skewed says that the node must take no part.
	Skewed bool

	judged   bool
	steps    time.Duration // of the clock, when it was judged
	outvoted bool          // several peers found it wrong
}

// Weigh takes the samples that came back from some peers, and the clock's Steps
// from before it asked them. It reports whether the clock is now known to be right.
func (s *Standing) Weigh(peers int, samples []Sample, steps time.Duration) bool {
	unconfirmed := !s.judged || isStep(steps-s.steps)
	wrong := false
	if len(samples) > 0 {
		_, wrong = Judge(samples)
	}
	switch {
	case peers == 0:
		// A node alone has only its own clock, but losing its peers mends no wrong one.
		s.outvoted = s.outvoted && !unconfirmed
		s.Skewed = s.outvoted
	case 2*len(samples) >= peers:
		s.Skewed, s.outvoted = wrong, wrong && (len(samples) > 1 || s.outvoted)
	case !unconfirmed:
		return false // too few to overturn the last verdict
	case wrong || len(samples) == 0:
		s.Skewed = true // silence confirms nothing
		return false
	default:
		s.Skewed, s.outvoted = false, false
	}
	s.judged, s.steps = true, steps
	return !s.Skewed
}
