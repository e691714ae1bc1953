package wire

import (
	"encoding/binary"
	"math/bits"

	"github.com/treeline-net/treeline/aggregate"
)

// The keys of one edge have much in common, such as a prefix, a port or the zeros of IPv6. So a
// new one travels as its length, a bit for each byte that differs from the last key of that length,
// and those bytes.

// A speller has the last key of each length. The zero value has all zeros.
type speller struct{ last map[int][]byte }

func (s *speller) lastOf(length int) []byte {
	if s.last == nil {
		s.last = map[int][]byte{}
	}
	if s.last[length] == nil {
		s.last[length] = make([]byte, length)
	}
	return s.last[length]
}

func maskSize(length int) int { return (length + 7) / 8 }

func (s *speller) spell(text []byte, key string) []byte {
	text = binary.AppendUvarint(text, uint64(len(key)))
	last, mask := s.lastOf(len(key)), len(text)
	text = append(text, make([]byte, maskSize(len(key)))...)
	for i := range len(key) {
		if key[i] != last[i] {
			text[mask+i/8] |= 1 << (i % 8)
			text, last[i] = append(text, key[i]), key[i]
		}
	}
	return text
}

// read undoes spell, for all the keys of a text.
func (s *speller) read(text []byte) (keys []string, err error) {
	for len(text) > 0 {
		stated, n := binary.Uvarint(text)
		length := int(stated)
		if n <= 0 || stated > aggregate.MaxKeyLength || len(text) < n+maskSize(length) || len(keys) == maxEdgeKeys {
			return nil, errMalformed
		}
		key, mask := s.lastOf(length), text[n:n+maskSize(length)]
		text = text[n+len(mask):]
		for at, differing := range mask {
			for ; differing != 0; differing &= differing - 1 {
				i := 8*at + bits.TrailingZeros8(differing)
				if i >= length || len(text) == 0 {
					return nil, errMalformed
				}
				key[i], text = text[0], text[1:]
			}
		}
		keys = append(keys, string(key))
	}
	return keys, nil
}
