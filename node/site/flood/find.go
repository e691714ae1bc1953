package flood

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

const (
	// deviations is how many standard deviations a rise must be, to be no accident of sampling.
	// With no usual traffic that is 13 samples.
	deviations = 3.6
	// strayShare allows in a rate for the target's own traffic, where that is too light to be learnt.
	strayShare = 0.01
)

// A Rate is so much a second, above what is usual. It lies between Lo and Hi, most likely at Estimate.
type Rate struct{ Lo, Estimate, Hi float64 }

// Plus is the rate of two floods together.
func (r Rate) Plus(other Rate) Rate {
	return Rate{r.Lo + other.Lo, r.Estimate + other.Estimate, r.Hi + other.Hi}
}

// A Flood is a rise at one target, at one tick.
type Flood struct {
	Target netip.Prefix
	// Direction is In for an attack on a customer and Out for one by a customer. It is 0 without serves.
	Direction flowkey.Direction
	By        floodkey.Measure // in which it is furthest over the least rate
	Rates     [floodkey.Measures]Rate

	// Strength is its rate By that measure, as a multiple of the least.
	Strength float64
	// Sure says that it is over a least rate, and no accident of sampling.
	Sure bool
}

// Name is the target as events and notices have it: an address, or a prefix.
func (f Flood) Name() string { return floodkey.TargetText(f.Target) }

// Rises gives the targets in an answer of the metric of floods, the strongest first. Those that are Sure are floods.
func Rises(a *aggregate.Answer, settings *Settings) []Flood {
	parts := partsOf(a)
	targets := join(parts, settings)
	var floods []Flood
	for _, t := range targets {
		floods = append(floods, t.flood(a, parts, settings))
	}
	slices.SortStableFunc(floods, func(a, b Flood) int { return cmp.Compare(b.Strength, a.Strength) })
	return floods
}

// At gives all that an answer has within a target, however little, such as one site's share of a
// zone's flood. It reports false if that is nothing.
func At(a *aggregate.Answer, target netip.Prefix, settings *Settings) (Flood, bool) {
	parts := partsOf(a)
	t := group{prefix: target}
	for _, p := range parts {
		if holds(target, p.prefix) {
			t.parts = append(t.parts, p)
		}
	}
	return t.flood(a, parts, settings), len(t.parts) > 0
}

// A part is what the sites have listed for one prefix.
type part struct {
	prefix    netip.Prefix
	rates     [floodkey.Measures]Rate
	variances Rates
	heading   [flowkey.Transit + 1]float64 // its packets, by direction
}

// partsOf gives them in order, each prefix before those within it.
func partsOf(a *aggregate.Answer) []*part {
	var parts []*part
	byPrefix := map[netip.Prefix]*part{}
	for _, listed := range a.Top {
		key, ok := floodkey.Parse(listed.Key)
		if !ok {
			continue
		}
		p := byPrefix[key.Target]
		if p == nil {
			p = &part{prefix: key.Target}
			byPrefix[key.Target], parts = p, append(parts, p)
		}
		estimate, doubtful := a.Estimates[listed.Key]
		if !doubtful {
			estimate.Mean = (float64(listed.Lo) + float64(listed.Hi)) / 2
		}
		m, unit := key.Measure, key.Measure.Unit()
		p.rates[m] = p.rates[m].Plus(Rate{unit * float64(listed.Lo), unit * estimate.Mean, unit * float64(listed.Hi)})
		p.variances[m] += unit * unit * estimate.Variance
		if m == floodkey.Packets {
			p.heading[key.Direction] += estimate.Mean
		}
	}
	slices.SortFunc(parts, func(a, b *part) int { return a.prefix.Compare(b.prefix) })
	return parts
}

// holds reports whether inner is outer, or lies within it.
func holds(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// flood adds up a group, which is made of some of all the parts of an answer.
func (g group) flood(a *aggregate.Answer, all []*part, settings *Settings) Flood {
	sum := sumOf(g.parts, len(a.Overlapping) > 0)
	least := settings.Least(g.prefix)
	f := Flood{Target: g.prefix, Rates: sum.rates}
	f.Direction = flowkey.Direction(slices.Index(sum.heading[:], slices.Max(sum.heading[:])))
	var estimates Rates
	for m, rate := range f.Rates {
		estimates[m] = rate.Estimate
		f.Sure = f.Sure || rate.Estimate >= max(least[m], deviations*math.Sqrt(sum.variances[m]))
	}
	f.By, f.Strength = estimates.against(least)
	f.widen(a, g.around(all), least, sum.variances[floodkey.Packets])
	return f
}

// around gives the parts that hold the group's prefix, and that it did not take.
func (g group) around(all []*part) (around []*part) {
	for bits := range g.prefix.Bits() {
		wider := netip.PrefixFrom(g.prefix.Addr(), bits).Masked()
		i, found := slices.BinarySearchFunc(all, wider, func(p *part, to netip.Prefix) int { return p.prefix.Compare(to) })
		if found {
			around = append(around, all[i])
		}
	}
	return around
}

// widen allows for what the keys of the target leave out. The variance is that of its packets.
func (f *Flood) widen(a *aggregate.Answer, around []*part, least Rates, variance float64) {
	// A site lists no rise under its share of the least rate, and one that lists a wider prefix may have some here.
	sites := float64(max(a.Sites, 1))
	unlisted := least[floodkey.Packets] * listedShare * (sites - 1) / sites
	for _, p := range around {
		wider := p.rates[floodkey.Packets]
		if wider.Estimate >= least[floodkey.Packets] { // a carpet, with its even share here
			wider.Hi = math.Ldexp(wider.Hi, p.prefix.Bits()-f.Target.Bits())
		}
		unlisted += wider.Hi
	}
	// Nor does it list a few samples. The variance tells what one stands for at the sites that had more.
	packets := f.Rates[floodkey.Packets].Estimate
	sample, others := variance/max(packets, 1), float64(max(a.Sampled, 1)-1)
	unlisted += others * sample * (chanceSamples - 1) / seconds
	for m := range floodkey.Measures {
		r := &f.Rates[m]
		slack := strayShare*r.Estimate + sites*(m.Unit()-1)/2 // each site rounds to the unit
		r.Lo = math.Floor(max(r.Lo-slack, 0))
		r.Hi = math.Ceil(r.Hi + slack + unlisted*r.Estimate/max(packets, 1))
	}
}

// sumOf adds up parts that are in order. Where sites overlap, those that list a prefix may have
// seen the same packets as those that list one within it, so only the greater of the two is sure.
func sumOf(parts []*part, overlapping bool) (sum part) {
	for len(parts) > 0 {
		p := parts[0]
		end := 1
		for end < len(parts) && holds(p.prefix, parts[end].prefix) {
			end++
		}
		within := sumOf(parts[1:end], overlapping)
		for m, own := range p.rates {
			both := own.Plus(within.rates[m])
			if overlapping {
				both.Lo, both.Estimate = max(own.Lo, within.rates[m].Lo), max(own.Estimate, within.rates[m].Estimate)
			}
			sum.rates[m] = sum.rates[m].Plus(both)
		}
		sum.variances = sum.variances.plus(p.variances, 1).plus(within.variances, 1)
		for direction := range sum.heading {
			sum.heading[direction] += p.heading[direction] + within.heading[direction]
		}
		parts = parts[end:]
	}
	return sum
}
