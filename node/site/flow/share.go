package flow

import "math/bits"

// largestPacket is the most bytes that an IP packet has.
const largestPacket = 1<<16 - 1

// Between returns the part of c that falls from one time to another, if c is even over the
// times from 0 to span. The parts of stretches that adjoin add up exactly.
//
// Bytes go with their packets, so that a sparse flow has few parts.
func (c Counts) Between(from, to, span int64) Counts {
	before, after := c.by(from, span), c.by(to, span)
	return Counts{Bytes: after.Bytes - before.Bytes, Packets: after.Packets - before.Packets}
}

// by returns the part of c before a time.
func (c Counts) by(at, span int64) Counts {
	if at <= 0 {
		return Counts{}
	}
	if at >= span {
		return c
	}
	packets := share(c.Packets, uint64(at), uint64(span))
	if c.Packets == 0 || c.Bytes/largestPacket > c.Packets { // packets do not account for the bytes
		return Counts{Bytes: share(c.Bytes, uint64(at), uint64(span)), Packets: packets}
	}
	return Counts{Bytes: share(c.Bytes, packets, c.Packets), Packets: packets}
}

// share is n * part / whole, rounded up. The part is no more than the whole.
func share(n, part, whole uint64) uint64 {
	hi, lo := bits.Mul64(n, part)
	quotient, rest := bits.Div64(hi, lo, whole)
	return quotient + min(rest, 1)
}
