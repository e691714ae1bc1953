package flood

import (
	"slices"

	"github.com/treeline-net/treeline/node/metric/floodkey"
)

const (
	// A block has risen if it has timesUsual its usual rate, and chanceSamples more. Traffic that
	// comes at random does that about once in 100,000 tries, whatever its rate.
	timesUsual, chanceSamples = 3, 4
	// The rise must also be leastPackets a second, and the site's part of listedShare of a least rate.
	leastPackets, listedShare = 4, 0.25

	// A prefix is narrowed to one half if the other has under this share of its rise.
	narrowAt = 1.0 / 16
	// A rise is a carpet if it is spread as if over so many of the 16 parts of its prefix.
	carpetParts = 5
	// A single address with this share of a carpet is a target of its own.
	ownShare = 1.0 / 8
)

// A target is a block that has risen.
type target struct {
	block
	flows float64
	rise  Rates // over the seconds that it is judged over, but for that of other targets within it
}

// A view is a block's traffic, with that of some targets left out.
type view struct {
	block
	load
	expected, rise Rates
}

func (d *Detector) viewOf(b block, traffic load, usual Rates, without []target) view {
	v := view{block: b, load: traffic}
	v.expected = usual.times(d.tide.at(b, traffic.packets()/seconds, usual[floodkey.Packets]))
	v.rise = traffic.amounts.times(1.0/seconds).plus(v.expected, -1)
	for _, t := range without {
		if b.holds(t.block) {
			v.rise = v.rise.plus(t.rise, -1)
		}
	}
	return v
}

func (d *Detector) look(b block, without []target) view {
	return d.viewOf(b, d.window.within(b).sum(), d.usuals.of(b, d.levels), without)
}

// risen reports whether a view is far above its usual rate, and in which measure most.
func (d *Detector) risen(v *view) (by floodkey.Measure, risen bool) {
	if v.rise[floodkey.Packets] < leastPackets && v.rise[floodkey.SYNs] < leastPackets {
		return 0, false
	}
	if v.beyondChance(0) == (Rates{}) { // as nearly all are, whose crowds need not be looked up
		return 0, false
	}
	crowd := d.crowds.at(v.block, d.levels)
	by, strength := v.beyondChance(crowd.explains(&v.load)).against(d.settings.Least(v.prefix()))
	return by, strength >= listedShare/float64(d.sites)
}

// beyondChance gives the rise less some packets a second, in the measures in which that is far above the usual.
func (v *view) beyondChance(explained float64) (beyond Rates) {
	for m := range floodkey.Measures {
		rise := v.rise[m] - explained*v.grain(m)/v.weight()
		if rise >= (timesUsual-1)*v.expected[m]+chanceSamples*v.grain(m)/seconds {
			beyond[m] = rise
		}
	}
	return beyond
}

// judge follows the judging of the nodes within n, whose targets are the last ones. If n has risen
// as a whole, they may be parts of one carpet, or leave a rest that is a target too.
func (d *Detector) judge(n *node) {
	whole := d.viewOf(n.block, n.both, n.usual, nil)
	by, risen := d.risen(&whole)
	if !risen {
		return
	}
	first := len(d.targets)
	for first > 0 && n.holds(d.targets[first-1].block) {
		first--
	}
	within := d.targets[first:]
	own := slices.DeleteFunc(slices.Clone(within), func(t target) bool {
		return t.bits != d.levels.finest(t.block) || t.rise[by] < ownShare*whole.rise[by]
	})
	if len(own) < len(within) {
		carpet := d.narrow(d.viewOf(n.block, n.both, n.usual, own), by, own)
		if _, risen := d.risen(&carpet); risen && d.isEven(&carpet, own) {
			isPart := func(t target) bool { return carpet.holds(t.block) && !slices.Contains(own, t) }
			d.targets = append(d.targets[:first], slices.DeleteFunc(within, isPart)...)
			d.targets = append(d.targets, target{carpet.block, carpet.flows, carpet.rise})
			return
		}
	}
	rest := d.viewOf(n.block, n.both, n.usual, within)
	if by, risen := d.risen(&rest); risen {
		d.carve(rest, by, slices.Clone(within), ownShare*rest.rise[by])
	}
}

// carve makes targets of a rise that is beyond chance only as a whole. It may be one thin carpet,
// or a few samples each of several attacks. Pieces under least are dropped.
func (d *Detector) carve(v view, by floodkey.Measure, without []target, least float64) {
	v = d.narrow(v, by, without)
	if v.rise[by] < least || slices.ContainsFunc(without, func(t target) bool { return t.holds(v.block) }) {
		return
	}
	// A piece may be innocent, and only lie beside what made the whole rise.
	crowd := d.crowds.at(v.block, d.levels)
	explained := crowd.explains(&v.load) >= v.rise[floodkey.Packets]
	if v.bits < d.levels.finest(v.block) && !d.isEven(&v, without) {
		heavier, lighter := d.halves(&v, by, without)
		if heavier.rise[by]+lighter.rise[by] >= v.rise[by]/2 {
			d.carve(heavier, by, without, least)
			d.carve(lighter, by, without, least)
			return
		}
	}
	if !explained {
		d.targets = append(d.targets, target{v.block, v.flows, v.rise})
	}
}

// halves may lack some of a rise: that of light destinations which were merged into their prefix.
func (d *Detector) halves(v *view, by floodkey.Measure, without []target) (heavier, lighter view) {
	lower, upper := d.look(v.child(v.bits+1, 0), without), d.look(v.child(v.bits+1, 1), without)
	if upper.rise[by] > lower.rise[by] {
		return upper, lower
	}
	return lower, upper
}

// narrow gives the longest prefix that holds a rise, with some targets left out.
func (d *Detector) narrow(v view, by floodkey.Measure, without []target) view {
	for v.rise[by] > 0 && v.bits < d.levels.finest(v.block) {
		heavier, lighter := d.halves(&v, by, without)
		if lighter.rise[by] >= narrowAt*v.rise[by] || heavier.rise[by] < v.rise[by]/2 {
			break
		}
		v = heavier
	}
	return v
}

// isEven reports whether a rise is spread over its prefix. A few samples of several targets can
// pass for that, and so can a dozen attacks in a wide prefix, but not at a finer scale too.
func (d *Detector) isEven(v *view, without []target) bool {
	room := d.levels.finest(v.block) - v.bits
	few := v.rise[floodkey.Packets]*seconds < enoughSamples*v.weight()
	doubtful := few && room >= 2*stride || room >= 4*stride
	return d.spreads(v, min(stride, room), carpetParts, without) &&
		(!doubtful || d.spreads(v, 2*stride, carpetParts*carpetParts, without))
}

// spreads reports whether at most one pair of samples in parts falls in the same block of so many more bits.
func (d *Detector) spreads(v *view, bits uint8, parts float64, without []target) bool {
	whole, sample := v.rise[floodkey.Packets], v.weight()/seconds
	var alike float64
	for rest := d.window.within(v.block); len(rest) > 0; {
		b := rest[0].cut(v.bits + bits)
		if b.bits < v.bits+bits { // it has been merged, for being spread
			rest = rest[1:]
			continue
		}
		rest = rest[len(rest.within(b)):]
		rise := d.look(b, without).rise[floodkey.Packets]
		alike += max(rise, 0) * max(rise-sample, 0)
	}
	return whole > sample && parts*alike <= whole*(whole-sample)
}
