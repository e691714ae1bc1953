package flood

import (
	"slices"
	"sort"

	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// MaxDestinations is the most that a site tells apart in one second. Past it, the light ones are
// merged into their prefixes.
const MaxDestinations = 1 << 14

// A load is unwanted traffic.
type load struct {
	amounts                    Rates
	variance                   flow.Variance // of sampling
	flows                      float64       // each counts in every second that it has packets in
	loose, streamed, amplified float64       // the packets of those classes
}

func (l *load) add(other *load) {
	for m := range l.amounts {
		l.amounts[m] += other.amounts[m]
	}
	l.variance.Packets += other.variance.Packets
	l.variance.Bytes += other.variance.Bytes
	l.flows += other.flows
	l.loose += other.loose
	l.streamed += other.streamed
	l.amplified += other.amplified
}

func (l *load) packets() float64 { return l.amounts[floodkey.Packets] }

// weight is the packets that one sample stands for; 1 where all are seen.
func (l *load) weight() float64 { return 1 + l.variance.Packets/max(l.packets(), 1) }

// grain is how much of a measure one sample brings.
func (l *load) grain(m floodkey.Measure) float64 {
	if m == floodkey.Bytes {
		return l.weight() * l.amounts[m] / max(l.packets(), 1)
	}
	return l.weight()
}

// sampling is the variance that sampling gives a measure.
func (l *load) sampling(m floodkey.Measure) float64 {
	if m == floodkey.Bytes {
		return l.variance.Bytes
	}
	return l.variance.Packets * l.amounts[m] / max(l.packets(), 1)
}

// A lane keeps apart traffic to one destination that is listed under different keys.
type lane struct {
	direction flowkey.Direction
	left      flow.Left
}

func (l lane) order() int { return int(l.direction)<<8 | int(l.left) }

// An entry is the load of one destination in one second.
type entry struct {
	block
	lane
	old bool // of the second before the last
	load
}

func compareEntries(a, b *entry) int {
	if order := a.compare(b.block); order != 0 {
		return order
	}
	return a.order() - b.order()
}

// entries are in order, once their second has closed.
type entries []entry

// within gives those that lie in a block.
func (es entries) within(b block) entries {
	es = es[sort.Search(len(es), func(i int) bool { return es[i].compare(b) >= 0 }):]
	return es[:sort.Search(len(es), func(i int) bool { return !b.holds(es[i].block) })]
}

func (es entries) sum() (sum load) {
	for i := range es {
		sum.add(&es[i].load)
	}
	return sum
}

// A tally adds up the unwanted traffic of the last two seconds by destination, never by source.
type tally struct {
	open, last, both entries

	// Memory for the next sort.
	order []rank
	spare entries
}

// A rank stands for an entry in a sort, since it is cheaper to move.
type rank struct {
	digest uint64 // rises with the entry's address
	place  int32
}

func (t *tally) add(e *entry, l levels) {
	if n := len(t.open); n > 0 && t.open[n-1].block == e.block && t.open[n-1].lane == e.lane {
		t.open[n-1].add(&e.load)
		return
	}
	if len(t.open) == MaxDestinations {
		t.makeRoom(l)
	}
	t.open = append(t.open, *e)
}

// makeRoom frees half of the entries. No more than a quarter can be heavy, and those stay as they are.
func (t *tally) makeRoom(l levels) {
	t.compact()
	all := t.open.sum()
	heavy := all.amounts.times(4 * float64(len(all.amounts)) / MaxDestinations)
	isLight := func(e entry) bool {
		for m, amount := range e.amounts {
			if amount > heavy[m] {
				return false
			}
		}
		return true
	}
	for len(t.open) > MaxDestinations/2 {
		cut := false
		for i := range t.open {
			if e := &t.open[i]; e.bits > l.widest(e.block) && isLight(*e) {
				e.block, cut = e.cut(l.above(e.block)), true
			}
		}
		if !cut { // they are scattered over more networks than any flood is
			t.open = slices.DeleteFunc(t.open, isLight)
		}
		t.compact()
	}
}

// compact sorts the open second, and leaves one entry for each block and lane.
func (t *tally) compact() {
	t.order = t.order[:0]
	for i := range t.open {
		e := &t.open[i]
		digest := e.hi
		if e.is4() {
			digest = e.lo & (1<<32 - 1)
		}
		t.order = append(t.order, rank{digest, int32(i)})
	}
	slices.SortFunc(t.order, func(a, b rank) int {
		switch {
		case a.digest < b.digest:
			return -1
		case a.digest > b.digest:
			return 1
		}
		return compareEntries(&t.open[a.place], &t.open[b.place])
	})
	sorted := t.spare[:0]
	for _, r := range t.order {
		e := &t.open[r.place]
		if n := len(sorted); n > 0 && compareEntries(&sorted[n-1], e) == 0 {
			sorted[n-1].add(&e.load)
		} else {
			sorted = append(sorted, *e)
		}
	}
	t.open, t.spare = sorted, t.open
}

// close ends a second, and gives its entries among those of the one before.
func (t *tally) close() entries {
	t.compact()
	both, old := t.both[:0], t.last
	for i := range old {
		old[i].old = true
	}
	for i := range t.open {
		for len(old) > 0 && old[0].compare(t.open[i].block) <= 0 {
			both, old = append(both, old[0]), old[1:]
		}
		both = append(both, t.open[i])
	}
	both = append(both, old...)
	t.both = both
	t.open, t.last = t.last[:0], t.open
	return t.both
}
