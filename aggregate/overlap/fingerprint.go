package overlap

import (
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"

	"github.com/cespare/xxhash/v2"
)

// A Fingerprint stands for one direction of a flow. Its bits must look random, and it
// must be the same at every site.
type Fingerprint uint64

// ofSession is the one bit that is not random: it is set for TCP.
const ofSession Fingerprint = 1 << 61

const tcp = 6

// A Hasher makes fingerprints under a key. Without the key, nobody can try a guess at the
// addresses behind one, or choose flows that stay out of a sample.
type Hasher struct{ secret [6]uint64 }

// NewHasher returns the same Hasher for the same key, on any machine.
func NewHasher(key uint64) Hasher {
	var h Hasher
	for i := range h.secret {
		h.secret[i] = xxhash.Sum64(binary.BigEndian.AppendUint64([]byte{byte(i)}, key)) | 1
	}
	return h
}

// Flow gives the fingerprints of both directions, so it does not matter which end a site
// takes for the client.
func (h *Hasher) Flow(src, dst netip.AddrPort, protocol uint8) (forth, back Fingerprint) {
	a, b := h.end(src, protocol), h.end(dst, protocol)
	forth, back = h.join(a, b), h.join(b, a)
	if protocol == tcp {
		return forth | ofSession, back | ofSession
	}
	return forth &^ ofSession, back &^ ofSession
}

func (h *Hasher) end(end netip.AddrPort, protocol uint8) uint64 {
	address := end.Addr().As16()
	hi, lo := binary.BigEndian.Uint64(address[:8]), binary.BigEndian.Uint64(address[8:])
	return fold(hi^h.secret[0], lo^h.secret[1]) + (uint64(end.Port())<<8|uint64(protocol))*h.secret[2]
}

func (h *Hasher) join(from, to uint64) Fingerprint {
	return Fingerprint(fold(fold(from^h.secret[3], to^h.secret[4]), h.secret[5]))
}

// fold multiplies, and lays the two halves of the product over each other.
func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// Routable reports whether a router may forward a flow between two addresses. Other flows, such
// as those of DHCP, OSPF and neighbour discovery, look alike on links that share nothing.
func Routable(a, b netip.Addr) bool { return !staysOnLink(a) && !staysOnLink(b) }

// staysOnLink picks unspecified, broadcast and link-local addresses. IPv4 takes a quicker way than netip's.
func staysOnLink(address netip.Addr) bool {
	if address.Is4() {
		b := address.As4()
		n := binary.BigEndian.Uint32(b[:])
		return n == 0 || n == math.MaxUint32 || n>>16 == 169<<8|254 || n>>8 == 224<<16
	}
	return address.IsUnspecified() || address.IsLinkLocalUnicast() || address.IsLinkLocalMulticast()
}
