package congestion

import (
	"math"

	"github.com/treeline-net/treeline/aggregate"
)

// A rule turns one sign's samples into scores, and scores into multiples of a baseline.
//
// The score of a time is the logarithm of its milliseconds, so that a mean of scores is a
// typical client's and not the slowest one's. The score of a ratio is its share of the ceiling.
type rule struct {
	name         string
	unit         aggregate.Unit
	raise, lower float64 // multiples of the baseline
	floor        float64 // a baseline under this counts as this: nobody suffers from a rise within it
	cushion      float64 // is added to a time that is near 0 in calm
	ceiling      float64 // the most that a client's ratio counts for; 0 for a time
}

// In the carrier study behind the first three signs, each ratio rose by about half and
// RTT about 20 times. The thresholds lie well inside both.
var rules = [signs]rule{
	RTT:             {name: "rtt", unit: aggregate.Milliseconds, raise: 1.5, lower: 1.25, floor: 5},
	FINNoACK:        {name: "fin_no_ack", unit: aggregate.Fraction, raise: 1.3, lower: 1.15, floor: 0.01, ceiling: 1},
	Retransmits:     {name: "retransmits", unit: aggregate.Fraction, raise: 1.3, lower: 1.15, floor: 0.005, ceiling: 0.15},
	Delay:           {name: "delay", unit: aggregate.Milliseconds, raise: 1.5, lower: 1.25, floor: 20, cushion: 20},
	QUICRTT:         {name: "quic_rtt", unit: aggregate.Milliseconds, raise: 1.5, lower: 1.25, floor: 5},
	UtilisationDown: {name: "utilisation_down", unit: aggregate.Fraction},
	UtilisationUp:   {name: "utilisation_up", unit: aggregate.Fraction},
}

const (
	// One sign means congestion from this multiple of its baseline, until it
	// falls under the next.
	severeFrom, severeUntil = 3, 2.5
	// longestTime bounds a score, in milliseconds.
	longestTime = 60_000
	// timeReach is the most that a time counts for above its baseline: ten times, as a score.
	timeReach = math.Ln10 / math.Ln2
)

// A level is how far a sign, or a client's vote, is raised.
type level uint8

const (
	calm level = iota
	raised
	severe
)

func (r *rule) isTime() bool { return r.ceiling == 0 }

// score takes a value in the sign's unit.
func (r *rule) score(value float64) float64 {
	if r.isTime() {
		return math.Log(min(max(value+r.cushion, r.floor), longestTime)) * math.Log2E
	}
	return value / r.ceiling
}

// value undoes score.
func (r *rule) value(score float64) float64 {
	if r.isTime() {
		return max(math.Exp2(score)-r.cushion, 0)
	}
	return score * r.ceiling
}

// reach is the most that a vote counts for above the usual score.
func (r *rule) reach(usual float32) float32 {
	if r.isTime() {
		return timeReach
	}
	return 1 - usual
}

// multiple says how many times the usual a score is that lies excess above it.
func (r *rule) multiple(usual, excess float64) float64 {
	if r.isTime() {
		return math.Exp2(excess)
	}
	return max(usual+excess, 0) / max(usual, r.floor/r.ceiling)
}

// voteLevel is level(calm, multiple(usual, excess)), made quick for the many votes that are calm.
func (r *rule) voteLevel(usual, excess float32) level {
	if excess <= 0 || r.isTime() && excess < float32(r.raise-1) { // log2(x) >= x-1 from 1 to 2
		return calm
	}
	return r.level(calm, r.multiple(float64(usual), float64(excess)))
}

// level goes by size alone, with hysteresis.
func (r *rule) level(was level, multiple float64) level {
	raise, severeAt := r.raise, float64(severeFrom)
	if was >= raised {
		raise = r.lower
	}
	if was == severe {
		severeAt = severeUntil
	}
	switch {
	case multiple < raise:
		return calm
	case multiple < severeAt:
		return raised
	}
	return severe
}
