package explain

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/field"
)

// MaxCauses is the most that an explanation has.
const MaxCauses = 5

const (
	// A cause has risen by at least this share of the period's traffic, and to this multiple of what
	// the tide would have made of it.
	leastShare    = 0.01
	leastMultiple = 2
	// highestTide is the most that everything can grow, and still be no cause.
	highestTide = 10

	// smoothing is the share of the period's traffic that any predicate is taken to pick usually, so that
	// nothing is gained by shedding less than that.
	smoothing = 0.001
	// leastGain is how much a term must add to the score.
	leastGain = 1.02

	mostTries = 12 // for causes, some of which turn out to be chance
	mostSteps = 8  // in each
)

// A finding is a cause, by the draws.
type finding struct {
	where, site string
	filter      *treelinev1.FlowFilter
	share       float64
}

// A suspect is a predicate that took its draws out of the search.
type suspect struct {
	*predicate
	tally
	grain float64 // how much of its traffic is one stroke of chance
}

// A search looks among the draws that nothing has explained yet.
type search struct {
	*sample
	rest []*draw
	tide float64 // how much those have grown together
}

// causes gives the largest first. It changes the draws.
func (s *sample) causes() []finding {
	x := &search{sample: s, rest: slices.Clone(s.draws)}
	suspects := x.suspects()
	suspects = slices.DeleteFunc(suspects, func(c suspect) bool { return !x.hasRisen(c.tally) || !x.beyondChance(c) })
	slices.SortStableFunc(suspects, func(a, b suspect) int { return cmp.Compare(b.during-b.usual, a.during-a.usual) })

	var explained tally
	for _, c := range suspects {
		explained.add(c.tally)
	}
	rise := max(s.total.during-s.total.usual, explained.during-explained.usual) // other traffic may have fallen
	var findings []finding
	for _, c := range suspects[:min(len(suspects), MaxCauses)] {
		f := finding{where: c.where(), filter: c.filter(), share: (c.during - c.usual) / rise}
		if v := c.predicate[site]; v.told {
			f.site = string(s.sites[v.number])
		}
		findings = append(findings, f)
	}
	return findings
}

// suspects takes out one predicate after another. The tide is known only once all are out.
func (x *search) suspects() (all []suspect) {
	bursts := x.usualBursts()
	x.setTide()
	for range mostTries {
		p := x.climb()
		picked := pick(x.rest, p)
		t := sum(picked)
		if x.rise(t) < x.least()/2 || x.score(t) <= surprise/2*x.finest { // the luck of the draw gives as much
			break
		}
		if t.during < leastMultiple*t.usual {
			// A tide of its own. To expect that much of it lets a true cause within it show.
			for _, d := range picked {
				d.usual *= t.during / t.usual / x.tide
			}
			x.setTide()
			continue
		}
		p = x.narrow(p)
		picked = pick(x.rest, p)
		all = append(all, suspect{p, sum(picked), grainOf(picked, bursts)})
		x.rest = slices.DeleteFunc(x.rest, func(d *draw) bool { return p.holds(&d.values) == field.Yes })
		x.setTide()
	}
	return all
}

// setTide takes no tide from a handful of draws that a flood has left.
func (x *search) setTide() {
	t := sum(x.rest)
	x.tide = min(max(t.during/max(t.usual, x.least(), math.SmallestNonzeroFloat64), 1), x.highestTide)
}

func (x *search) least() float64 { return leastShare * x.total.during }

func (x *search) rise(t tally) float64 { return t.during - x.tide*t.usual }

func (x *search) hasRisen(t tally) bool {
	return x.rise(t) >= x.least() && t.during >= leastMultiple*x.tide*t.usual
}

// score is Poisson's log-likelihood ratio. It grows with the rise that a predicate holds, and as it sheds
// usual traffic.
func (x *search) score(t tally) float64 {
	expected := x.tide*t.usual + smoothing*x.total.during
	if t.during <= expected {
		return 0
	}
	return t.during*math.Log(t.during/expected) - (t.during - expected)
}

// climb makes the one change to a predicate that scores most, until none gains. A change may also widen it.
func (x *search) climb() *predicate {
	p := &predicate{}
	score := x.score(sum(x.rest))
	for range mostSteps {
		best, bar := p, score*leastGain
		picked := pick(x.rest, p)
		for d := range dimensions {
			others := picked
			if p[d].told {
				others = pick(x.rest, p.with(d, value{}))
			}
			for _, o := range append(options(others, d, x.least()), option{tally: sum(others)}) {
				if gained := x.score(o.tally); gained > bar && !o.isVague() {
					best, bar = p.with(d, o.value), gained
				}
			}
		}
		if best == p {
			break
		}
		p, score = best, bar
	}
	return p
}
