package packet

import (
	"math/bits"
	"math/rand/v2"
)

// A Hasher hashes packets under a secret, so that nobody who sends traffic can
// choose packets that collide.
type Hasher struct{ secret [4]uint64 }

// NewHasher derives its secret from seed.
func NewHasher(seed uint64) Hasher {
	var h Hasher
	source := rand.NewPCG(seed, seed)
	for i := range h.secret {
		h.secret[i] = source.Uint64() | 1
	}
	return h
}

// Flow is the same for both directions of a flow. Each packet is hashed once,
// and all the tables that it passes share the result.
func (h *Hasher) Flow(p *Packet) uint64 {
	src := h.mix(p.Src.Hi+uint64(p.SrcPort)*h.secret[2], p.Src.Lo)
	dst := h.mix(p.Dst.Hi+uint64(p.DstPort)*h.secret[2], p.Dst.Lo)
	return fold((src+dst)^h.secret[2], uint64(p.Protocol)^h.secret[3])
}

// Datagram is the same for all fragments between two addresses.
func (h *Hasher) Datagram(d Datagram) uint64 { return h.Flow(&Packet{Src: d.Src, Dst: d.Dst}) }

func (h *Hasher) mix(a, b uint64) uint64 { return fold(a^h.secret[0], b^h.secret[1]) }

// fold multiplies, and lays the two halves of the product over each other.
func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}
