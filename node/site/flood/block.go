package flood

import (
	"cmp"
	"encoding/binary"
	"net/netip"

	"github.com/treeline-net/treeline/node/config/mask"
)

// A block is a prefix with no pointer in it. Those of IPv4 lie in ::ffff:0:0/96.
type block struct {
	hi, lo uint64
	bits   uint8
}

const (
	ipv4Offset = 96
	// Usual rates are kept for every stride-th length from the widest, but for none between
	// an IPv6 subnet and its addresses.
	stride           = 4
	widest4, widest6 = ipv4Offset + 8, 24
	subnet6          = 64
	// A block longer than these is narrow: it is a few customers, and no whole network.
	network4, network6 = ipv4Offset + 16, 32
)

func blockAt(address netip.Addr) block {
	if address.Is4() { // As16 is several times slower
		b := address.As4()
		return block{0, 0xffff<<32 | uint64(binary.BigEndian.Uint32(b[:])), 128}
	}
	b := address.As16()
	return block{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:]), 128}
}

func blockOf(prefix netip.Prefix) block {
	return blockAt(prefix.Addr()).cut(uint8(128 - prefix.Addr().BitLen() + prefix.Bits()))
}

func (b block) is4() bool { return b.hi == 0 && b.lo>>32 == 0xffff }

func (b block) prefix() netip.Prefix {
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:8], b.hi)
	binary.BigEndian.PutUint64(bytes[8:], b.lo)
	address := netip.AddrFrom16(bytes).Unmap()
	return netip.PrefixFrom(address, int(b.bits)-128+address.BitLen())
}

// cut gives the block of at most so many bits that holds b.
func (b block) cut(bits uint8) block {
	const all = ^uint64(0)
	switch {
	case bits >= b.bits:
		return b
	case bits <= 64:
		return block{b.hi &^ (all >> bits), 0, bits}
	}
	return block{b.hi, b.lo &^ (all >> (bits - 64)), bits}
}

func (b block) holds(inner block) bool { return inner.cut(b.bits) == b }

// child gives the i-th of the blocks of a greater length within b.
func (b block) child(bits uint8, i uint64) block {
	if bits <= 64 {
		return block{b.hi | i<<(64-bits), 0, bits}
	}
	return block{b.hi | i>>(bits-64), b.lo | i<<(128-bits), bits}
}

// compare puts each block before those within it.
func (b block) compare(other block) int {
	switch {
	case b.hi != other.hi:
		return cmp.Compare(b.hi, other.hi)
	case b.lo != other.lo:
		return cmp.Compare(b.lo, other.lo)
	}
	return cmp.Compare(b.bits, other.bits)
}

// choose gives the length that is for b's version of IP.
func (b block) choose(ipv4, ipv6 uint8) uint8 {
	if b.is4() {
		return ipv4
	}
	return ipv6
}

// appendKey adds the bytes that tell b from all others. Those of IPv4 are few, which tables prefer.
func (b block) appendKey(key []byte) []byte {
	key = append(key, b.bits)
	if b.is4() {
		return binary.BigEndian.AppendUint32(key, uint32(b.lo))
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, b.hi), b.lo)
}

// levels are the lengths at which usual rates are kept, down to the finest that the mask leaves.
type levels struct{ finest4, finest6 uint8 }

func levelsUnder(m mask.Mask) levels {
	ipv4, ipv6 := m.Bits()
	return levels{uint8(ipv4Offset + ipv4), uint8(ipv6)}
}

func (l levels) finest(b block) uint8 { return b.choose(l.finest4, l.finest6) }

// leaf is all that the mask leaves of an address.
func (l levels) leaf(address netip.Addr) block {
	b := blockAt(address)
	return b.cut(l.finest(b))
}

func (l levels) widest(b block) uint8 { return min(b.choose(widest4, widest6), l.finest(b)) }

// below is the first level that is longer than b, which must not be of the finest.
func (l levels) below(b block) uint8 {
	if !b.is4() && b.bits >= subnet6 {
		return l.finest6
	}
	return min(b.bits/stride*stride+stride, l.finest(b))
}

// above is the last level that is shorter than b, or else the widest.
func (l levels) above(b block) uint8 {
	bits := (max(b.bits, 1) - 1) / stride * stride
	return max(min(bits, b.choose(128, subnet6)), l.widest(b))
}
