package flood

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	// MaxTargets is the most that a site lists, the strongest first.
	MaxTargets = 64
	// MaxSmallTargets is the most addresses, and the most prefixes, that are under the share small
	// of a least rate and part of no known flood.
	MaxSmallTargets, small = 2, 0.25
	// Calls and games begin all the time. A rise in so few flows a second is listed only from the share fewFrom.
	fewFlows, fewFrom = 3, 0.05

	// Where small rises come and go all the time, listing them would cost more than all else. Each
	// new one raises the bar for the next by a factor, and the bar falls by another each second.
	barRises, barFalls = 1.5, 0.97

	// With fewer samples in the last second, a rate is the mean of the last two.
	enoughSamples = 32
	// usualSpread is the standard deviation of a target's own traffic, as a share of what is expected.
	usualSpread = 0.25
)

// A Rise is what one key of the metric counts at a site: so many of its units a second.
type Rise struct {
	floodkey.Key
	Left     flow.Left
	Amount   uint64
	Variance float64
}

// listing is what keeps the metric cheap in calm.
type listing struct {
	addresses, prefixes shelf   // apart, so that a site's noise in one hides nothing in the other
	listed              []block // in the last second
	rises               []Rise
}

// A shelf has room for some small targets.
type shelf struct {
	bar  float64 // the strength that a new one needs
	room int     // in the second at hand
}

func (s *shelf) nextSecond() { s.bar, s.room = barFalls*s.bar, MaxSmallTargets }

// take reports whether a target, which may have been listed in the last second, gets a place.
func (s *shelf) take(strength float64, listed bool) bool {
	if s.room == 0 || !listed && strength < s.bar {
		return false
	}
	s.room--
	if !listed {
		s.bar = barRises * max(s.bar, strength/2)
	}
	return true
}

func (d *Detector) list() []Rise {
	l := &d.listing
	l.rises = l.rises[:0]
	chosen := d.choose()
	for _, b := range chosen {
		d.listTarget(b, chosen)
	}
	l.listed = chosen
	return l.rises
}

// choose gives the targets that are worth listing.
func (d *Detector) choose() (chosen []block) {
	type candidate struct {
		block
		strength float64
	}
	var candidates []candidate
	for _, t := range d.targets {
		_, strength := t.rise.against(d.settings.Least(t.prefix()))
		if t.flows > fewFlows*seconds || strength >= fewFrom || d.isFlooded(t.block) {
			candidates = append(candidates, candidate{t.block, strength})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.strength, a.strength) })

	l := &d.listing
	l.addresses.nextSecond()
	l.prefixes.nextSecond()
	for _, c := range candidates[:min(len(candidates), MaxTargets)] {
		overlaps := func(b block) bool { return b.holds(c.block) || c.holds(b) }
		on := &l.prefixes
		if c.bits == d.levels.finest(c.block) {
			on = &l.addresses
		}
		wanted := c.strength >= small || slices.ContainsFunc(d.flooded, overlaps)
		if !wanted {
			wanted = on.take(c.strength, slices.ContainsFunc(l.listed, overlaps))
		}
		if wanted {
			chosen = append(chosen, c.block)
		}
	}
	return chosen
}

// listTarget lists the rise of a block, but for that of the other chosen ones within it.
func (d *Detector) listTarget(b block, chosen []block) {
	inner := slices.DeleteFunc(slices.Clone(chosen), func(other block) bool { return other == b || !b.holds(other) })
	isInner := func(e block) bool {
		return slices.ContainsFunc(inner, func(other block) bool { return other.holds(e) })
	}
	expected := d.look(b, nil).expected
	for _, other := range inner {
		if !slices.ContainsFunc(inner, func(wider block) bool { return wider != other && wider.holds(other) }) {
			expected = expected.plus(d.look(other, nil).expected, -1)
		}
	}
	traffic := slices.DeleteFunc(slices.Clone(d.window.within(b)), func(e entry) bool { return isInner(e.block) })
	last := slices.DeleteFunc(slices.Clone(traffic), func(e entry) bool { return e.old })
	span := float64(seconds)
	if all, sum := traffic.sum(), last.sum(); all.weight() == 1 || sum.packets() >= enoughSamples*sum.weight() {
		traffic, span = last, 1
	}

	whole := traffic.sum()
	slices.SortStableFunc(traffic, func(a, b entry) int { return a.order() - b.order() })
	for len(traffic) > 0 {
		in, end := traffic[0].lane, 1
		for end < len(traffic) && traffic[end].lane == in {
			end++
		}
		sum := traffic[:end].sum()
		d.listLane(b, in, &sum, span, expected.times(sum.packets()/whole.packets()))
		traffic = traffic[end:]
	}
}

func (d *Detector) listLane(b block, in lane, traffic *load, span float64, expected Rates) {
	for m := range floodkey.Measures {
		usual, unit := max(expected[m], 0), m.Unit()
		amount := (traffic.amounts[m]/span-usual)/unit + 0.5
		if amount < 1 {
			continue
		}
		ofUsual := usual * (usual*usualSpread*usualSpread + traffic.grain(m)/traffic.weight())
		d.listing.rises = append(d.listing.rises, Rise{
			Key:  floodkey.Key{Target: b.prefix(), Measure: m, Direction: in.direction},
			Left: in.left, Amount: uint64(amount),
			Variance: (traffic.sampling(m)/(span*span) + ofUsual) / (unit * unit),
		})
	}
}
