package flood

import (
	"math"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/node/metric/floodkey"
)

const (
	// evenCover is how much of a prefix its parts must cover, and how evenly, to be one target.
	// One half alone gives 0.5, and with a fifth as much in the other, 0.7.
	evenCover = 0.7
	// apartBits is how much longer than a carpet a flood within it must be, to be another attack.
	apartBits = 4
)

// A group is the parts that make one target, in order.
type group struct {
	prefix netip.Prefix
	parts  []*part
	rates  Rates
}

func groupOf(p *part) group {
	g := group{prefix: p.prefix, parts: []*part{p}}
	for m, rate := range p.rates {
		g.rates[m] = rate.Estimate
	}
	return g
}

func (g group) packets() float64 { return g.rates[floodkey.Packets] }

// merge makes one target of some groups within a prefix.
func merge(prefix netip.Prefix, groups []group) group {
	all := group{prefix: prefix}
	for _, g := range groups {
		all.parts, all.rates = append(all.parts, g.parts...), all.rates.plus(g.rates, 1)
	}
	slices.SortFunc(all.parts, func(a, b *part) int { return a.prefix.Compare(b.prefix) })
	return all
}

// join makes targets of parts that are in order. Sites name one carpet differently: each may have
// its own stretch of it, or too few packets to see its extent. But rises that merely lie in one
// prefix are never added up, since no site has judged that prefix against its usual rate.
func join(parts []*part, settings *Settings) []group {
	if len(parts) == 0 {
		return nil
	}
	prefix, inOneFamily := commonPrefix(parts)
	if !inOneFamily {
		first6 := slices.IndexFunc(parts, func(p *part) bool { return p.prefix.Addr().Is6() })
		return append(join(parts[:first6], settings), join(parts[first6:], settings)...)
	}
	var own []group
	if parts[0].prefix == prefix {
		own, parts = []group{groupOf(parts[0])}, parts[1:]
	}
	lower := netip.PrefixFrom(prefix.Addr(), prefix.Bits()+1)
	half := 0
	for half < len(parts) && lower.Contains(parts[half].prefix.Addr()) {
		half++
	}
	within := append(join(parts[:half], settings), join(parts[half:], settings)...)

	var apart, near []group
	for _, g := range within {
		_, strength := g.rates.against(settings.Least(g.prefix))
		if own != nil && strength >= 1 && g.prefix.Bits() >= prefix.Bits()+apartBits && g.denserThan(own[0]) {
			apart = append(apart, g)
		} else {
			near = append(near, g)
		}
	}
	// Two neighbouring addresses are two targets.
	roomy := prefix.Addr().BitLen()-prefix.Bits() >= 2
	if all := slices.Concat(own, near); roomy && cover(prefix, all) >= evenCover {
		return append(apart, merge(prefix, all))
	}
	if own == nil {
		return within
	}
	for _, g := range near {
		if g.packets() > own[0].packets() {
			apart = append(apart, g)
		} else {
			own = append(own, g)
		}
	}
	return append(apart, merge(prefix, own))
}

// denserThan reports whether each address of g gets many times as much as one of a wider group.
func (g group) denserThan(wider group) bool {
	return math.Ldexp(g.packets(), g.prefix.Bits()-wider.prefix.Bits()-apartBits) > wider.packets()
}

// commonPrefix is the longest that holds some parts, which are in order.
func commonPrefix(parts []*part) (prefix netip.Prefix, inOneFamily bool) {
	prefix, last := parts[0].prefix, parts[len(parts)-1].prefix
	if prefix.Addr().Is4() != last.Addr().Is4() {
		return prefix, false
	}
	for !holds(prefix, last) {
		prefix = netip.PrefixFrom(prefix.Addr(), prefix.Bits()-1).Masked()
	}
	return prefix, true
}

// cover is the share of a prefix over which groups are spread, in effect: the square of the mean
// density over the mean of its square. It is 1 if every address gets the same.
func cover(prefix netip.Prefix, groups []group) float64 {
	var whole, within, squares float64
	for _, g := range groups {
		if g.prefix == prefix {
			whole += g.packets()
			continue
		}
		within += g.packets()
		squares += math.Ldexp(g.packets()*g.packets(), g.prefix.Bits()-prefix.Bits())
	}
	return (whole + within) * (whole + within) / max(whole*whole+2*whole*within+squares, 1)
}
