package flow

import "github.com/treeline-net/treeline/precision"

// A Doubt is how far the records of some stretch of time may lie from the traffic that
// passed, besides the variances that they carry themselves.
type Doubt struct {
	Bytes, Packets Bound
	// Unbounded says why traffic of an unknown amount is lacking, or is empty.
	Unbounded string
}

// A Bound is the doubt about one value.
type Bound struct {
	Weight   uint64             // the most that one sample can stand for; 0 if no exporter samples
	Spurious uint64             // what may have been counted twice
	Unseen   precision.Estimate // what was lost, or left out
}

// Add returns the bound for two stretches of time together.
func (b Bound) Add(other Bound) Bound {
	return Bound{max(b.Weight, other.Weight), precision.Sum(b.Spurious, other.Spurious), b.Unseen.Add(other.Unseen)}
}

// Traffic widens a count, whose samples have the given variance, to what passed.
func (b Bound) Traffic(counted precision.Range, variance float64) precision.Range {
	return precision.Sampled(counted, variance, b.Weight).Widen(b.Spurious, b.Unseen.Most())
}
