package scan

import (
	"bytes"

	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A shape says how much a row tells of each part of its key: 0 for all of it, and
// else one more than the number of its leading bytes.
type shape [field.MaxParts]uint8

var whole shape

// A keyer gives the key of a row. For a remainder that stands for several keys it gives an
// outline, which is a shape and then what all those keys share: a prefix, say, or a protocol.
type keyer struct {
	key     *field.Key
	singles []*field.Key
	uses    field.Uses

	buffer, lo, hi []byte
}

func newKeyer(key *field.Key) *keyer {
	return &keyer{key: key, singles: key.Singles(), uses: key.Uses()}
}

// of gives bytes that are good until its next call.
func (k *keyer) of(box *rows.Box) ([]byte, shape) {
	var s shape
	if !box.Single {
		differ := flowkey.Differences(&box.Lo, &box.Hi)
		k.buffer = append(k.buffer[:0], s[:]...)
		for i := range k.singles {
			s[i] = k.told(i, box, differ)
			k.buffer = appendOutline(k.buffer, k.lo, s[i])
		}
		copy(k.buffer, s[:])
	}
	if s == whole {
		k.buffer = k.key.Append(k.buffer[:0], &box.Lo)
	}
	return k.buffer, s
}

// told is the shape of one part, whose least key it leaves in lo.
func (k *keyer) told(part int, box *rows.Box, differ flowkey.Columns) uint8 {
	k.lo = k.singles[part].Append(k.lo[:0], &box.Lo)
	differ &= k.uses[part].Columns
	if differ == 0 {
		return 0
	}
	if differ&flowkey.Optional != 0 || k.uses[part].Lookup != 0 {
		return 1
	}
	// The bytes of addresses and ports are in order, so every key between two has their common start.
	k.hi = k.singles[part].Append(k.hi[:0], &box.Hi)
	if bytes.Equal(k.lo, k.hi) {
		return 0
	}
	shared := 0
	for shared < min(len(k.lo), len(k.hi)) && k.lo[shared] == k.hi[shared] {
		shared++
	}
	return uint8(shared + 1)
}

// outline gives a key's outline of a shape.
func (k *keyer) outline(key string, s shape) string {
	outline := bytes.Clone(s[:])
	for i, part := range k.key.Cut(key) {
		outline = appendOutline(outline, []byte(part), s[i])
	}
	return string(outline)
}

// appendOutline keeps a part's length with its leading bytes, since it tells IPv4 from IPv6.
func appendOutline(to, part []byte, told uint8) []byte {
	switch told {
	case 0:
		return append(append(to, byte(len(part))), part...)
	case 1:
		return to
	}
	return append(append(to, byte(len(part))), part[:min(int(told)-1, len(part))]...)
}

// knownIn reports whether the input told every part of a path's key.
func (k *keyer) knownIn(p *flowkey.Path) bool {
	for i, f := range k.uses {
		if !p.Knows(f.Columns) && string(k.singles[i].Append(k.lo[:0], p)) == flowkey.Unknown {
			return false
		}
	}
	return true
}
