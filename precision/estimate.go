package precision

import "math"

// An Estimate is of a sum of amounts that were not all seen, such as those in lost exports or
// behind samples. It is drawn from others like them. The zero Estimate is of nothing.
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
	return Ceil(e.Mean + math.Sqrt(2*Tail*e.Variance) + Tail/3*e.Largest)
}
