package precision

import "math"

// An Estimate is of a sum of amounts that nobody saw, such as those in lost exports.
// It is drawn from others like them. The zero Estimate is of nothing.
type Estimate struct {
	Mean, Variance float64
	Largest        float64 // of any one of the amounts
}

// Add returns the estimate of both sums together.
func (e Estimate) Add(other Estimate) Estimate {
	return Estimate{e.Mean + other.Mean, e.Variance + other.Variance, max(e.Largest, other.Largest)}
}

// Most is what the sum stays under with Confidence, by Bernstein's inequality.
func (e Estimate) Most() uint64 {
	return Ceil(e.Mean + math.Sqrt(2*tail*e.Variance) + tail/3*e.Largest)
}
