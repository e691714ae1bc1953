package precision

const (
	// headroom is the part of a share that a new range or floor takes up. The
	// total can then fall by the rest before it has to be narrowed.
	headroom = 0.96
	// staleFloor is the part of its allowance under which a floor is raised.
	staleFloor = 0.7
	// widest keeps the conversion of a width to an integer defined.
	widest = 1 << 62
)

// Revise is the suppression filter. It returns the range to promise now that
// the cell is known to lie in actual: promised itself while that is still true
// and narrow enough, so that nothing need be sent.
func (t Tolerance) Revise(promised, actual Range, total uint64) Range {
	if !promised.Contains(actual) {
		return t.Pad(actual, total)
	}
	if t.Allows(promised, total) {
		return promised
	}
	// Where the tolerance is out of reach, only a real gain is worth an update.
	if !t.Allows(actual, total) && actual.Width() > promised.Width()-promised.Width()/8 {
		return promised
	}
	return t.Pad(actual, total)
}

// Pad widens actual evenly, as far as t allows. It rounds inward, so small
// counts stay exact.
func (t Tolerance) Pad(actual Range, total uint64) Range {
	t.Share *= headroom
	spare := t.Width(total, actual.Lo) - float64(actual.Width())
	if spare < 1 {
		return actual
	}
	// Padding lowers Lo, and with it the width that Relative allows.
	padding := uint64(min(spare/(1+t.Relative/2), widest))
	below := min(padding/2, actual.Lo)
	return rounded(Range{actual.Lo - below, Sum(actual.Hi, padding-below)}, actual)
}

// Hug narrows a promise until no more of it is padding than the part that a vertex
// keeps, however little of their allowance its children have used.
func Hug(promise, actual Range) Range {
	width := float64(actual.Width())
	if (1-Kept)*float64(promise.Width()) <= width {
		return promise
	}
	return Tolerance{Absolute: (1 + Kept) * width}.Pad(actual, 0)
}

// ReviseFloor is Revise for the floor of a keyed metric. A floor that has
// fallen far under its allowance is raised, since a higher one hides more keys.
func (a Allowance) ReviseFloor(promised, actual, total uint64) uint64 {
	allowed := a.Coarse * float64(total)
	if promised >= actual && promised >= a.LowestFloor(total) && float64(promised) <= allowed {
		return promised
	}
	return max(actual, uint64(min(headroom*allowed, widest)))
}

// LowestFloor is the least that ReviseFloor returns. Keys at or under it need
// never be looked at one by one.
func (a Allowance) LowestFloor(total uint64) uint64 {
	return uint64(min(staleFloor*a.Coarse*float64(total), widest))
}
