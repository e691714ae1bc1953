package rules

import (
	"math/bits"

	"github.com/treeline-net/treeline/node/rules/lang"
)

const maxBits = lang.MaxRules

// A bitset is a set of rules or of operators.
type bitset [maxBits / 64]uint64

func (s *bitset) add(i int)    { s[i/64] |= 1 << (i % 64) }
func (s *bitset) remove(i int) { s[i/64] &^= 1 << (i % 64) }

func (s *bitset) include(other *bitset) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *bitset) and(other *bitset) (both bitset) {
	for i := range s {
		both[i] = s[i] & other[i]
	}
	return both
}

func (s *bitset) meets(other *bitset) bool {
	var both uint64
	for i := range s {
		both |= s[i] & other[i]
	}
	return both != 0
}

// next is the least member from i on, or maxBits.
func (s *bitset) next(i int) int {
	for at := uint(i); at < maxBits; at = at&^63 + 64 {
		if rest := s[at/64] >> (at % 64); rest != 0 {
			return int(at) + bits.TrailingZeros64(rest)
		}
	}
	return maxBits
}
