package explain

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/query/ask"
)

// A tally is how much traffic the period had, and how much it would have had at the rate of the time before.
type tally struct{ during, usual float64 }

func (t *tally) add(other tally) {
	t.during += other.during
	t.usual += other.usual
}

// A draw stands for some traffic of one of the two periods, so half of its tally is 0.
type draw struct {
	values predicate
	tally
	span  period
	grain float64 // how much of its weight is one stroke of chance
}

// A sample is the draws of the sites that can be compared.
type sample struct {
	draws      []*draw
	sites      []dht.Site
	uncompared []string

	during, before period
	total          tally
	finest         float64 // the traffic that one draw of the period stands for, at least
	unseen         float64 // the usual traffic that one draw of the time before stands for, at least
	highestTide    float64
}

// newSample leaves out the sites that cover less than enough of the time before, or none of the period.
func newSample(during, before *ask.Drawing, p, earlier period, enough int64) *sample {
	s := &sample{during: p, before: earlier, finest: during.Threshold, highestTide: highestTide}
	s.unseen = before.Threshold * float64(p.seconds()) / float64(earlier.seconds())
	either := slices.AppendSeq(slices.Collect(maps.Keys(during.Covered)), maps.Keys(before.Covered))
	for _, name := range dht.NewSet(either...) {
		_, present := during.Covered[name]
		switch {
		case present && before.Covered[name] >= enough:
			s.sites = append(s.sites, name)
		case name != "" && len(s.uncompared) < aggregate.MaxMissing:
			s.uncompared = append(s.uncompared, string(name))
		}
	}
	s.take(during, func(weight float64, _ dht.Site) tally { return tally{during: weight} })
	s.take(before, func(weight float64, name dht.Site) tally {
		return tally{usual: weight * float64(p.seconds()) / float64(before.Covered[name])}
	})
	s.total = sum(s.draws)
	return s
}

func (s *sample) take(from *ask.Drawing, weigh func(float64, dht.Site) tally) {
	for _, row := range from.Rows {
		place, compared := slices.BinarySearch(s.sites, dht.Site(row.Site))
		if !compared {
			continue
		}
		weight := from.Weight(&row)
		s.draws = append(s.draws, &draw{
			values: valuesOf(&row, place), tally: weigh(weight, s.sites[place]),
			span: period{row.From, row.Until}, grain: row.Grain + weight - row.Amount,
		})
	}
}

func valuesOf(row *partial.Draw, place int) predicate {
	mark := func(m partial.Mark) value { return numbered(row.Marks[m]) }
	values := predicate{
		dst: prefixed(row.Dst), src: prefixed(row.Src), site: numbered(int32(place)),
		protocol: mark(partial.Protocol), srcPort: mark(partial.SrcPort), dstPort: mark(partial.DstPort),
		tcpFlags: mark(partial.TCPFlags), dscp: mark(partial.DSCP), vlan: mark(partial.VLAN),
	}
	switch address := row.Dst.Addr(); {
	case address.Is4():
		values[version] = numbered(4)
	case address.Is6():
		values[version] = numbered(6)
	}
	return values
}

func sum(draws []*draw) (t tally) {
	for _, d := range draws {
		t.add(d.tally)
	}
	return t
}

// countsIn gives the doubt to the time before, so that rows which were merged make no rise.
func (d *draw) countsIn(verdict field.Verdict) bool {
	return verdict == field.Yes || verdict == field.Maybe && d.during == 0
}

// pick gives the draws that count for a predicate.
func pick(draws []*draw, p *predicate) (picked []*draw) {
	for _, d := range draws {
		if d.countsIn(p.holds(&d.values)) {
			picked = append(picked, d)
		}
	}
	return picked
}

// An option is a value that a predicate could have, and what it would then pick.
type option struct {
	value
	tally
}

// options gives the values of a dimension that had at least so much in the period. A prefix comes
// before those within it.
func options(draws []*draw, of dimension, least float64) []option {
	var untold tally
	var all []option
	var families [2][]*draw // IPv4 and IPv6
	places := map[int32]int{}
	for _, d := range draws {
		switch v := d.values[of]; {
		case !v.told:
			untold.usual += d.usual
		case v.prefix.Addr().Is4():
			families[0] = append(families[0], d)
		case v.prefix.Addr().Is6():
			families[1] = append(families[1], d)
		default:
			if _, met := places[v.number]; !met {
				places[v.number] = len(all)
				all = append(all, option{value: v})
			}
			all[places[v.number]].add(d.tally)
		}
	}
	for _, family := range families {
		all = appendPrefixes(all, family, of, 0, 0, least)
	}
	for i := range all {
		all[i].add(untold)
	}
	return slices.DeleteFunc(all, func(o option) bool { return o.during < least })
}

// appendPrefixes walks the tree of prefixes down from the one of so many bits that the draws share.
// Above is the usual traffic of the rows whose own prefixes are shorter. It reorders the draws.
func appendPrefixes(all []option, draws []*draw, of dimension, bits int, above, least float64) []option {
	t := sum(draws)
	if len(draws) == 0 || t.during < least {
		return all
	}
	t.usual += above
	all = append(all, option{prefixed(netip.PrefixFrom(draws[0].values[of].prefix.Addr(), bits).Masked()), t})

	ended := partition(draws, func(d *draw) bool { return d.values[of].prefix.Bits() <= bits })
	above += sum(draws[:ended]).usual
	draws = draws[ended:]
	lower := partition(draws, func(d *draw) bool { return !bitAt(d.values[of].prefix.Addr(), bits) })
	all = appendPrefixes(all, draws[:lower], of, bits+1, above, least)
	return appendPrefixes(all, draws[lower:], of, bits+1, above, least)
}

// partition moves some draws to the front, and says how many they are.
func partition(draws []*draw, first func(*draw) bool) (n int) {
	for i, d := range draws {
		if first(d) {
			draws[i], draws[n] = draws[n], d
			n++
		}
	}
	return n
}

func bitAt(address netip.Addr, place int) bool {
	place += 128 - address.BitLen()
	return address.As16()[place/8]&(0x80>>(place%8)) != 0
}
