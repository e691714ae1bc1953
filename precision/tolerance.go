package precision

// A Tolerance is the width that a cell's range should have:
//
//	Absolute + Share x total + Relative x value
//
// It is always measured from the lower ends of the total's and the value's
// ranges, so a range that it allows is within tolerance of the exact value too.
// The zero Tolerance allows only exact values.
type Tolerance struct{ Absolute, Share, Relative float64 }

// Width is the most that a range may span around value.
func (t Tolerance) Width(total, value uint64) float64 {
	return t.Absolute + t.Share*float64(total) + t.Relative*float64(value)
}

// Allows reports whether r is narrow enough.
func (t Tolerance) Allows(r Range, total uint64) bool {
	// Widths that were each allowed must still be allowed once added up.
	const rounding = 1 + 1e-9
	return float64(r.Width()) <= t.Width(total, r.Lo)*rounding
}

// OfTotal is t for a cell that is its own total.
func (t Tolerance) OfTotal() Tolerance {
	return Tolerance{Absolute: t.Absolute, Relative: t.Share + t.Relative}
}

// An Allowance is how wide the ranges of one subtree may be. All but its
// Absolute part is relative to that subtree's own total, so a tide of traffic
// needs no new grants.
type Allowance struct {
	Tolerance
	// Coarse replaces Share for floors and for keys that are not in focus.
	Coarse float64
}

// Unfocused is the tolerance of a key that is not in focus.
func (a Allowance) Unfocused() Tolerance {
	return Tolerance{a.Absolute, max(a.Coarse, a.Share), a.Relative}
}

// Scale multiplies every part of a by factor.
func (a Allowance) Scale(factor float64) Allowance {
	return Allowance{Tolerance{a.Absolute * factor, a.Share * factor, a.Relative * factor}, a.Coarse * factor}
}

// Min is the widest allowance that satisfies both a and other.
func (a Allowance) Min(other Allowance) Allowance {
	return Allowance{
		Tolerance{min(a.Absolute, other.Absolute), min(a.Share, other.Share), min(a.Relative, other.Relative)},
		min(a.Coarse, other.Coarse),
	}
}

// Refine takes a as a grant out of whole, and gives the like grant out of finer.
func (a Allowance) Refine(whole, finer Allowance) Allowance {
	part := func(granted, whole, finer float64) float64 {
		if whole == 0 {
			return finer
		}
		return granted / whole * finer
	}
	tolerance := Tolerance{
		Absolute: part(a.Absolute, whole.Absolute, finer.Absolute),
		Share:    part(a.Share, whole.Share, finer.Share),
		Relative: part(a.Relative, whole.Relative, finer.Relative),
	}
	return Allowance{Tolerance: tolerance, Coarse: part(a.Coarse, whole.Coarse, finer.Coarse)}
}
