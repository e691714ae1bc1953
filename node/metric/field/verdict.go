package field

import "github.com/treeline-net/treeline/node/metric/flowkey"

// A Verdict says whether a predicate picks a path.
type Verdict uint8

// The verdicts, in an order in which "and" is the least of two, and "or" the greatest.
const (
	No    Verdict = iota
	Maybe         // it depends on something that is not known
	Yes
)

func verdict(picked bool) Verdict { return either(picked, Yes, No) }

// A test is a part of a predicate. It judges all the paths from lo to hi, which differ in some columns.
type test func(lo, hi *path, differ flowkey.Columns) Verdict

// A check is a comparison, for paths that know its field.
type check struct {
	picks func(*path) bool
	// between judges paths whose values differ. It is nil if they have no order.
	between func(lo, hi *path) Verdict
}

func not(inner test) test {
	return func(lo, hi *path, differ flowkey.Columns) Verdict { return Yes - inner(lo, hi, differ) }
}

func and(left, right test) test {
	return func(lo, hi *path, differ flowkey.Columns) Verdict {
		first := left(lo, hi, differ)
		if first == No {
			return No
		}
		return min(first, right(lo, hi, differ))
	}
}

func or(left, right test) test {
	return func(lo, hi *path, differ flowkey.Columns) Verdict {
		first := left(lo, hi, differ)
		if first == Yes {
			return Yes
		}
		return max(first, right(lo, hi, differ))
	}
}
