package show

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// A Unit writes the values that are in it, for a person.
type Unit aggregate.Unit

// The units that have a notation of their own.
const (
	inCounts  = Unit(aggregate.Count)
	InBytes   = Unit(aggregate.Bytes)
	inMillis  = Unit(aggregate.Milliseconds)
	inPercent = Unit(aggregate.Fraction)
	inStates  = Unit(aggregate.Severity)

	inBitRate    = Unit(aggregate.BitsPerSecond)
	inPacketRate = Unit(aggregate.PacketsPerSecond)
)

// A Notation chooses the unit in which to write a value, given the one that it came in.
type Notation func(given string) Unit

// AsGiven writes each value in the unit that it came in.
func AsGiven(given string) Unit { return Unit(given) }

// InFull keeps every digit of a count of bytes.
func InFull(given string) Unit {
	if Unit(given) == InBytes {
		return inCounts
	}
	return Unit(given)
}

// One writes a single value, rounded to the nearest.
func (u Unit) One(value float64) string {
	switch u {
	case InBytes:
		return Bytes(uint64(value))
	case inMillis:
		return Millis(value)
	case inPercent:
		return Percent(value)
	}
	s := u.scaleFor(value, value)
	return s.round(value, nearest) + s.suffix
}

// Span writes a range: "0.99 to 1.01 GB". It rounds lo down and hi up, so that
// the printed range holds all that the real one does.
func (u Unit) Span(lo, hi float64) string {
	if math.IsInf(hi, 1) {
		s := u.scaleFor(lo, lo)
		return s.round(lo, down) + s.suffix + " or more"
	}
	s := u.scaleFor(lo, hi)
	from, to := s.round(lo, down), s.round(hi, up)
	if from == to {
		return to + s.suffix
	}
	return from + " to " + to + s.suffix
}

// Bound writes the upper end of a range.
func (u Unit) Bound(hi float64) string {
	s := u.scaleFor(hi, hi)
	return s.round(hi, up) + s.suffix
}

// valueText writes one of an answer's values.
func valueText(v *treelinev1.Value) string { return Notation(AsGiven).valueText(v) }

func (in Notation) valueText(v *treelinev1.Value) string {
	if v.GetRange() == nil {
		return Absent
	}
	return in(v.GetUnit()).Span(v.GetRange().GetLo(), v.GetRange().GetHi())
}

// A scale writes values in units of 10^power, with so many decimals.
type scale struct {
	power, decimals int
	suffix          string
}

// scaleFor gives hi three figures, or keeps every digit of whole numbers.
func (u Unit) scaleFor(lo, hi float64) scale {
	var s scale
	switch u {
	case inMillis:
		s.suffix = " ms"
	case inPercent:
		s.power, s.suffix = -2, "%"
	case InBytes:
		s = prefixed("B", hi)
		if hi < 1000 {
			return s
		}
	case inBitRate:
		s = prefixed("bit/s", hi)
		if hi < 1000 {
			return s
		}
	case inPacketRate:
		s = prefixed("pps", hi)
	default:
		if strings.HasSuffix(string(u), "/s") {
			s.suffix = " " + string(u)
			break
		}
		if u != "" && u != inCounts && u != inStates {
			s.suffix = " " + string(u)
		}
		if lo == math.Trunc(lo) && hi == math.Trunc(hi) {
			return s
		}
	}
	const mostDecimals = 4
	for hi > 0 && s.decimals < mostDecimals && hi < math.Pow10(s.power+2-s.decimals) {
		s.decimals++
	}
	return s
}

// prefixed is the scale with the largest decimal prefix that hi reaches.
func prefixed(symbol string, hi float64) scale {
	s := scale{suffix: " " + symbol}
	for _, prefix := range "kMGTPE" {
		if hi >= math.Pow10(s.power+3) {
			s.power, s.suffix = s.power+3, " "+string(prefix)+symbol
		}
	}
	return s
}

// The directions of rounding.
const down, nearest, up = -1, 0, 1

func (s scale) round(value, direction float64) string {
	// The division is inexact, so the nearest step is read back as a person would
	// read it, and moved on if that is on the wrong side.
	exponent := s.power - s.decimals
	steps := math.Round(value / math.Pow10(exponent))
	read, _ := strconv.ParseFloat(fmt.Sprintf("%.0fe%d", steps, exponent), 64) // it is a number
	if (read-value)*direction < 0 {
		steps += direction
	}
	if s.decimals == 0 && steps < math.MaxUint64 {
		return Count(uint64(steps))
	}
	return strconv.FormatFloat(steps/math.Pow10(s.decimals), 'f', s.decimals, 64)
}
