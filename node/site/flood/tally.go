package flood

import (
	"slices"
	"sort"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// MaxDestinations is the most that a site tells apart in one second. Past it, the light ones are
// merged into their prefixes.
const MaxDestinations = 1 << placeBits

const placeBits = 14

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
	order  []uint64
	sorter summary.Sorter
	spare  entries
}

// digest rises with the order of entries, and has room for a place beneath it.
// Those of IPv6 may be equal for unequal entries.
func (e *entry) digest() uint64 {
	const digestBits = 64 - placeBits
	if !e.is4() {
		return 1<<(digestBits-1) | e.hi>>(placeBits+1)
	}
	return uint64(uint32(e.lo))<<17 | uint64(e.bits-ipv4Offset)<<11 | uint64(e.order())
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
	isLight := func(e *entry) bool {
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
			if e := &t.open[i]; e.bits > l.widest(e.block) && isLight(e) {
				e.block, cut = e.cut(l.above(e.block)), true
			}
		}
		if !cut { // they are scattered over more networks than any flood is
			t.open = slices.DeleteFunc(t.open, func(e entry) bool { return isLight(&e) })
		}
		t.compact()
	}
}

// compact sorts the open second, and leaves one entry for each block and lane.
func (t *tally) compact() {
	t.order = t.order[:0]
	for i := range t.open {
		t.order = append(t.order, t.open[i].digest()<<placeBits|uint64(i))
	}
	t.order = t.sorter.Sort(t.order, placeBits)
	at := func(rank uint64) *entry { return &t.open[rank%MaxDestinations] }
	sorted := t.spare[:0]
	for rest := t.order; len(rest) > 0; {
		prefetch.Of(at(rest[min(2*summary.Lead, len(rest)-1)]))
		alike := 1
		for alike < len(rest) && rest[alike]>>placeBits == rest[0]>>placeBits {
			alike++
		}
		if !at(rest[0]).is4() {
			slices.SortFunc(rest[:alike], func(a, b uint64) int { return compareEntries(at(a), at(b)) })
		}
		sorted = append(sorted, *at(rest[0]))
		for _, rank := range rest[1:alike] {
			if e, last := at(rank), &sorted[len(sorted)-1]; e.block == last.block && e.lane == last.lane {
				last.add(&e.load)
			} else {
				sorted = append(sorted, *e)
			}
		}
		rest = rest[alike:]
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
