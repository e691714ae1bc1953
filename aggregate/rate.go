package aggregate

import (
	"math"
	"slices"
	"time"
)

// The units of rates. That of any other count is its own unit or name, and "/s".
const (
	BitsPerSecond    Unit = "bit/s"
	PacketsPerSecond Unit = "packets/s"
)

// IsTotal reports whether one of the values of the spec's answers is added up over the window.
func (s *Spec) IsTotal(value string) bool {
	adds := s.Kind == Sum || s.Kind == Ratio || s.Kind == Keyed && s.Bands == nil
	return adds && !s.Gauge && slices.Contains(s.Values, value)
}

// RateUnit is the unit of the value's rate. It is empty if the value has none.
func (v Value) RateUnit() Unit {
	switch {
	case !v.Total, v.Unit == Milliseconds, v.Unit == Fraction, v.Unit == Severity:
		return ""
	case v.Unit == Bytes:
		return BitsPerSecond
	case v.Unit == Count, v.Unit == "":
		return Unit(v.Name) + "/s"
	}
	return v.Unit + "/s"
}

// A Pace turns one value's totals over a window into mean rates, and so its keys and floor too.
// The zero Pace is that of a value with no rate.
type Pace struct {
	Unit    Unit    `json:"unit"` // of the rates
	Seconds float64 `json:"seconds"`
	// Warming means that some site has not seen the whole window. What it missed may
	// have been any amount, so a rate has a lower bound only.
	Warming bool `json:"warming,omitempty"`
}

// PaceOf gives the pace of a value in an answer with that window, and so many warming sites.
func PaceOf(v Value, window time.Duration, warming uint64) Pace {
	unit := v.RateUnit()
	if unit == "" || window <= 0 {
		return Pace{}
	}
	return Pace{Unit: unit, Seconds: window.Seconds(), Warming: warming > 0}
}

// HasRate reports whether the pace is that of a value with a rate.
func (p Pace) HasRate() bool { return p.Unit != "" }

// Rate gives the range of the mean rate, from that of a total. It rounds outward, to
// whole bits or to thousandths of anything else. While the pace is Warming, hi is infinite.
func (p Pace) Rate(totalLo, totalHi float64) (lo, hi float64) {
	perTotal, perUnit := 1000.0, 1000.0 // how many steps of rounding make one of each
	if p.Unit == BitsPerSecond {
		perTotal, perUnit = 8, 1
	}
	lo = math.Floor(totalLo*perTotal/p.Seconds) / perUnit
	if p.Warming {
		return lo, math.Inf(1)
	}
	return lo, math.Ceil(totalHi*perTotal/p.Seconds) / perUnit
}

// Total is what a steady rate adds up to over the window.
func (p Pace) Total(rate float64) float64 {
	if p.Unit == BitsPerSecond {
		return rate * p.Seconds / 8
	}
	return rate * p.Seconds
}
