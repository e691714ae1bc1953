package flood

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/metric/floodkey"
)

// MaxUsual is the most addresses and prefixes whose usual rates a site keeps. Past it, the lighter half is forgotten.
const MaxUsual = 1 << 15

// A usualRate is that of one block, divided by its table's scale.
type usualRate struct {
	block block // the zero block in a free place
	rates Rates
}

// usuals are exponential means. They all fade by one scale, so a block with no traffic costs nothing.
type usuals struct {
	table summary.Table[usualRate]
	scale float64
	gain  float64 // the weight of the second at hand
	key   []byte
}

func (u *usuals) keyOf(b block) summary.Key {
	u.key = b.appendKey(u.key[:0])
	return summary.KeyOf(u.key)
}

// at is the usual rate of a block of one of the levels.
func (u *usuals) at(b block) Rates {
	if place, known := u.table.Find(u.keyOf(b)); known {
		return u.table.At(place).rates.times(u.scale)
	}
	return Rates{}
}

// of is the usual rate of a block of any length.
func (u *usuals) of(b block, l levels) (sum Rates) {
	switch {
	case b.bits == l.finest(b):
		return u.at(b)
	case !b.is4() && b.bits > subnet6:
		return u.at(b.cut(subnet6))
	case b.bits%stride == 0:
		return u.at(b)
	}
	below := l.below(b)
	for i := range uint64(1) << (below - b.bits) {
		sum = sum.plus(u.at(b.child(below, i)), 1)
	}
	return sum
}

// fade begins a second that has the given weight. With 1, all before it is forgotten.
func (u *usuals) fade(gain float64) {
	u.gain, u.scale = gain, u.scale*(1-gain)
	if u.scale == 0 {
		u.table.Reset()
		u.scale = 1
	}
	// A sweep also keeps the scale from running out.
	const sweepAt, faded = 0.5, 0.05
	if u.scale < sweepAt {
		u.forget(faded)
	}
}

// learn gives a block its rates of the second at hand.
func (u *usuals) learn(b block, rates Rates) {
	key := u.keyOf(b)
	place, known := u.table.Find(key)
	if !known {
		if u.table.Len() >= MaxUsual {
			u.forget(u.median())
		}
		place = u.table.Insert(key, usualRate{block: b})
	}
	kept := u.table.At(place)
	kept.rates = kept.rates.plus(rates, u.gain/u.scale)
}

// all yields the usual rates, and their places.
func (u *usuals) all(yield func(summary.Place, usualRate) bool) {
	for place := range u.table.End() {
		kept := *u.table.At(place)
		if kept != (usualRate{}) && !yield(place, usualRate{kept.block, kept.rates.times(u.scale)}) {
			return
		}
	}
}

func (u *usuals) median() float64 {
	packets := make([]float64, 0, u.table.Len())
	for _, usual := range u.all {
		packets = append(packets, usual.rates[floodkey.Packets])
	}
	slices.Sort(packets)
	return packets[len(packets)/2]
}

// forget drops the blocks with at most so many packets a second, and sets the scale to 1.
func (u *usuals) forget(packets float64) {
	var gone []summary.Place
	for place, usual := range u.all {
		*u.table.At(place) = usual
		if usual.rates[floodkey.Packets] <= packets {
			gone = append(gone, place)
		}
	}
	u.table.DeleteAll(gone)
	u.scale = 1
}
