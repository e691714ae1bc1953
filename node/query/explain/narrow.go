package explain

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/node/metric/field"
)

const (
	// nearlyAll is how much of a rise its predicate holds.
	nearlyAll = 0.99
	// A rise is several causes if MaxCauses values hold most of it. Prefixes must then be some bits
	// longer than the one that holds it all, or any prefix would be its own quarters.
	mostOfIt    = 0.9
	bitsApart   = 6
	leastOfPart = 0.02

	// Ports from here up are those that clients pick, so several of them are not several causes.
	firstClientPort = 32768
	// No cause names a prefix that is shorter than these.
	shortestIPv4, shortestIPv6 = 8, 16

	tcp, udp, sctp = 6, 17, 132
	ack            = 0x10
)

// narrow words the rise that a predicate picks, or the largest of the causes in it. The search stops at
// what tells a rise from the usual traffic. This names all else that the rise has in common.
func (x *search) narrow(found *predicate) *predicate {
	members := x.members(found)
	for _, d := range []dimension{version, dst, protocol, srcPort, dstPort, src} {
		if d == src && isTarget(x.narrowest(members, dst, nearlyAll*x.rise(sum(members)))) {
			break // a few reflectors are one attack
		}
		members = pick(members, new(predicate).with(d, x.largestPart(members, d)))
	}

	p, needed := &predicate{}, nearlyAll*x.rise(sum(members))
	for d := range dimensions {
		if v := x.narrowest(members, d, needed); !v.isVague() {
			p[d] = v
		}
		members = pick(members, p)
	}
	for d := dimensions - 1; d >= 0; d-- {
		without := p.with(d, value{})
		if p.isDetail(d) && leastGain*x.score(sum(pick(x.rest, without))) >= x.score(sum(pick(x.rest, p))) {
			p = without
		}
	}
	return p
}

// members are the draws that a predicate picks. Merged rows that it may pick are among them if they
// have risen too, as when only some of a flood's rows were merged.
func (x *search) members(p *predicate) []*draw {
	var sure, merged []*draw
	for _, d := range x.rest {
		switch p.holds(&d.values) {
		case field.Yes:
			sure = append(sure, d)
		case field.Maybe:
			merged = append(merged, d)
		case field.No:
		}
	}
	if x.hasRisen(sum(merged)) {
		return append(sure, merged...)
	}
	return sure
}

// narrowest is the value that holds so much of a rise, or any if there is none.
func (x *search) narrowest(draws []*draw, d dimension, needed float64) (found value) {
	for _, o := range options(draws, d, needed) {
		if x.rise(o.tally) >= needed {
			found = o.value
		}
	}
	return found
}

// largestPart is the value of the largest cause, if a dimension splits a rise into a few. Otherwise it is any.
func (x *search) largestPart(draws []*draw, d dimension) value {
	rise := x.rise(sum(draws))
	all := options(draws, d, leastOfPart*rise)
	slices.SortStableFunc(all, func(a, b option) int { return cmp.Compare(x.rise(b.tally), x.rise(a.tally)) })
	if !d.isAddress() {
		return x.largestOfFew(all, d, rise)
	}
	shared := x.narrowest(draws, d, nearlyAll*rise).prefix.Bits()
	var byLength [128 + 1][]option
	for _, o := range all {
		byLength[o.prefix.Bits()] = append(byLength[o.prefix.Bits()], o)
	}
	for bits := len(byLength) - 1; bits >= shared+bitsApart; bits-- {
		if largest := x.largestOfFew(byLength[bits], d, rise); largest.told {
			return largest
		}
	}
	return value{}
}

// largestOfFew takes parts by falling size.
func (x *search) largestOfFew(parts []option, d dimension, rise float64) value {
	var few tally
	for _, part := range parts[:min(len(parts), MaxCauses)] {
		if d.isPort() && part.number >= firstClientPort {
			break
		}
		few.add(part.tally)
		if x.rise(few) >= mostOfIt*rise {
			return parts[0].value
		}
	}
	return value{}
}

// isVague reports whether it is a prefix so short that it can only tell how sources were forged so far.
func (v value) isVague() bool {
	if v.prefix.Addr().Is6() {
		return v.prefix.Bits() < shortestIPv6
	}
	return v.prefix.IsValid() && v.prefix.Bits() < shortestIPv4
}

func isTarget(v value) bool {
	if v.prefix.Addr().Is6() {
		return v.prefix.Bits() >= field.DefaultMask.IPv6
	}
	return v.prefix.Bits() >= field.DefaultMask.IPv4
}

// isDetail reports whether a term is named only where it tells the rise from the usual traffic.
func (p *predicate) isDetail(d dimension) bool {
	switch {
	case d.isPort():
		return !slices.Contains([]int32{tcp, udp, sctp}, p[protocol].number)
	case d == tcpFlags:
		return p[protocol].number != tcp || p[d].number&ack != 0
	case d == version:
		return !p[src].told && !p[dst].told // and is otherwise implied
	}
	return d != protocol && !d.isAddress()
}
