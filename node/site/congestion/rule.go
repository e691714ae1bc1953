package congestion

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
)

// A rule says when one sign is raised.
type rule struct {
	name         string
	unit         aggregate.Unit
	enough       float64 // samples, to judge a window or to have a baseline
	raise, lower float64 // multiples of the baseline
	noise        float64 // a rise under this is none, in the sign's own unit
}

// In the carrier study behind these signs, each ratio rose by about half and
// RTT about 20 times. The thresholds lie well inside both.
var rules = [signs]rule{
	RTT:         {name: "rtt", unit: aggregate.Milliseconds, enough: 30, raise: 1.5, lower: 1.25, noise: 1},
	FINNoACK:    {name: "fin_no_ack", unit: aggregate.Fraction, enough: 30, raise: 1.3, lower: 1.15, noise: 0.001},
	Retransmits: {name: "retransmits", unit: aggregate.Fraction, enough: 100, raise: 1.3, lower: 1.15, noise: 0.001},
}

const (
	// One sign means congestion from this multiple of its baseline, until it
	// falls under the next.
	severeFrom, severeUntil = 3, 2.5
	// certainty is the standard errors by which a sign must exceed its baseline.
	// Chance does so in about 3 of a million windows.
	certainty = 4.5
)

// A level is how far a sign is raised.
type level uint8

const (
	calm level = iota
	raised
	severe
)

// level gives a sign's level by its size alone, with hysteresis.
func (r *rule) level(was level, value, baseline float64) level {
	raise, severeAt, noise := r.raise, float64(severeFrom), r.noise
	if was >= raised {
		raise = r.lower
	}
	if was == severe {
		severeAt = severeUntil
	}
	switch {
	case value < raise*baseline || value-baseline < noise:
		return calm
	case value < severeAt*baseline:
		return raised
	}
	return severe
}

// meansDiffer is Welch's test.
func meansDiffer(now, baseline Evidence) bool {
	variance := now.Scatter/(now.Samples*now.Samples) + baseline.Scatter/(baseline.Samples*baseline.Samples)
	return now.mean()-baseline.mean() > certainty*math.Sqrt(variance)
}

// ratiosDiffer is the likelihood-ratio test, which holds for small counts too,
// weakened by as much as either side is burstier than chance.
func ratiosDiffer(now, baseline Evidence) bool {
	pooled := now.plus(baseline).mean()
	deviance, burstiness := 0.0, 1.0
	for _, e := range []Evidence{now, baseline} {
		deviance += surprise(e.Sum, pooled*e.Samples) + surprise(e.Samples-e.Sum, (1-pooled)*e.Samples)
		if chance := e.Sum * (1 - e.mean()); chance > 0 {
			burstiness = max(burstiness, e.Scatter/chance)
		}
	}
	return deviance > certainty*certainty*burstiness
}

func surprise(seen, expected float64) float64 {
	if seen <= 0 {
		return 0
	}
	return 2 * seen * math.Log(seen/expected)
}

// lasts reports whether RTT is still high without its worst seconds: a tenth
// of the window, but at least two and under half. One client far away that
// opens many sessions at once is no congestion.
func lasts(seconds []second, windowSeconds int, baseline float64) bool {
	excess := func(s second) float64 { return s.Sum - baseline*s.Samples }
	byExcess := func(a, b second) int { return cmp.Compare(excess(b), excess(a)) }
	worstFirst := slices.SortedFunc(slices.Values(seconds), byExcess)
	var rest Evidence
	for _, s := range worstFirst[min(max(windowSeconds/10, 2), (windowSeconds-1)/2, len(seconds)):] {
		rest = rest.plus(s.Evidence)
	}
	return rules[RTT].level(calm, rest.mean(), baseline) > calm
}
