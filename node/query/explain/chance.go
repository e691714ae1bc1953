package explain

import (
	"math"
	"slices"
)

const (
	// surprise is the log-likelihood ratio that a cause must reach. The search tries about a million
	// predicates, which takes 14 of that, and the rest makes a false one rare.
	surprise = 20
	// doubts is how many draws the time before is given more than it had, and how many standard
	// deviations of a burst are put down to the drawing.
	doubts = 3
	// The time before is cut into stretches as long as the period, if that gives from so few to so many.
	fewestStretches, mostStretches = 4, 16
)

// ends are the dimensions by which traffic comes in bursts.
var ends = [2]dimension{src, dst}

// beyondChance compares a suspect's traffic in the two periods by the binomial test, with each grain as one trial.
func (x *search) beyondChance(c suspect) bool {
	longer := float64(x.before.seconds()) / float64(x.during.seconds())
	during, before := c.during/c.grain, (c.usual+doubts*x.unseen)*longer/c.grain
	chance := x.tide / (x.tide + longer) // that a trial falls in the period
	all := during + before
	ratio := during * math.Log(during/(all*chance))
	if before > 0 {
		ratio += before * math.Log(before/(all*(1-chance)))
	}
	return during > all*chance && ratio >= surprise
}

// grainOf is how much of some traffic is one stroke of chance. Packets are not independent: what one
// host adds is one stroke, up to the size of the usual burst.
func grainOf(draws []*draw, bursts [2]float64) float64 {
	var grain float64
	all := sum(draws).during
	for _, d := range draws {
		grain += d.grain * d.during / all
	}
	for i, end := range ends {
		rises := map[value]float64{}
		for _, d := range draws {
			rises[d.values[end]] += d.during - d.usual
		}
		var weighted, risen float64
		for _, rise := range rises {
			weighted += max(rise, 0) * min(rise, bursts[i])
			risen += max(rise, 0)
		}
		if risen > 0 {
			grain = max(grain, weighted/risen)
		}
	}
	return grain
}

// usualBursts is how far the burstiest source, and destination, of a stretch is over its own mean.
// It takes the median stretch of the time before.
func (s *sample) usualBursts() (bursts [2]float64) {
	stretches := int(min(max(s.before.seconds()/s.during.seconds(), fewestStretches), mostStretches))
	// A draw's usual is its part of a mean over the period's length. This makes it one of a stretch, or of
	// the period if that is shorter.
	scale := min(float64(s.before.seconds())/float64(s.during.seconds()), float64(stretches))
	for i, end := range ends {
		hosts := map[value][]float64{}
		for _, d := range s.draws {
			if d.usual == 0 {
				continue
			}
			if hosts[d.values[end]] == nil {
				hosts[d.values[end]] = make([]float64, stretches)
			}
			s.spread(d.usual*scale, d.span, hosts[d.values[end]])
		}
		largest := make([]float64, stretches)
		for _, amounts := range hosts {
			noteBursts(largest, amounts, s.unseen*scale)
		}
		slices.Sort(largest)
		bursts[i] = largest[(stretches-1)/2]
	}
	return bursts
}

// spread adds an amount to the stretches of the time before that its span meets.
func (s *sample) spread(amount float64, span period, stretches []float64) {
	length := float64(s.before.seconds()) / float64(len(stretches))
	from, until := float64(span.since-s.before.since), float64(span.until-s.before.since)
	for i := range stretches {
		if shared := min(until, float64(i+1)*length) - max(from, float64(i)*length); shared > 0 {
			stretches[i] += amount * shared / (until - from)
		}
	}
}

// noteBursts raises the largest burst of each stretch to one host's. A draw stands for at least unit.
func noteBursts(largest, amounts []float64, unit float64) {
	var mean float64
	for _, amount := range amounts {
		mean += amount / float64(len(amounts))
	}
	for i, amount := range amounts {
		largest[i] = max(largest[i], amount-mean-doubts*math.Sqrt(amount*unit))
	}
}
