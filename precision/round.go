package precision

import "math/bits"

// Padding is a matter of choice, so padded ranges are made round. Those take half the bytes to send,
// and give up under 1% of their width on average.

// sizeBits is how many significant bits the width of a round range has.
const sizeBits = 7

// A Size numbers the widths that a round range can have, rising from 0.
type Size uint64

// LargestSize is that of the widest range.
const LargestSize Size = (64-sizeBits)<<(sizeBits-1) + 1<<sizeBits - 1

// SizeOf is the greatest Size that is no wider than a width.
func SizeOf(width uint64) Size {
	shift := max(bits.Len64(width)-sizeBits, 0)
	return Size(shift<<(sizeBits-1)) + Size(width>>shift)
}

func (s Size) shift() Size { return max(s>>(sizeBits-1), 1) - 1 }

// Width undoes SizeOf.
func (s Size) Width() uint64 { return uint64(s-s.shift()<<(sizeBits-1)) << s.shift() }

// Step is what the Lo of a round range of this size is a multiple of.
func (s Size) Step() uint64 {
	if s.shift() == 0 {
		return 1
	}
	return 4 << s.shift()
}

// IsRound reports whether r has the width of a Size, and begins at a multiple of its Step.
func (r Range) IsRound() bool {
	size := SizeOf(r.Width())
	return size.Width() == r.Width() && r.Lo%size.Step() == 0
}

// rounded returns a round range that is nearly padded, if one contains actual. It is no
// wider and begins no lower, so any tolerance that allows padded allows it too.
func rounded(padded, actual Range) Range {
	size := SizeOf(padded.Width())
	lo := Sum(padded.Lo, size.Step()-1) / size.Step() * size.Step()
	if round := (Range{lo, Sum(lo, size.Width())}); round.Contains(actual) && round.IsRound() {
		return round
	}
	return padded
}
