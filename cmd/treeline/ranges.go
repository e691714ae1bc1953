package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// A unit is how a value is written for a person.
type unit int

const (
	inCounts unit = iota
	inBytes
	inMillis
	inPercent
	inFigures // of a unit that only an operator's own spec knows
)

var derivedFromSamples = regexp.MustCompile(`^(mean|min|max|p\d\d)(_|$)`)

// unitOf goes by the name of a value or a sign.
func unitOf(name string) unit {
	switch {
	case name == "bytes":
		return inBytes
	case name == "rtt" || strings.HasSuffix(name, "_ms"):
		return inMillis
	case name == "ratio" || name == "fin_no_ack" || name == "retransmits":
		return inPercent
	case derivedFromSamples.MatchString(name):
		return inFigures
	}
	return inCounts
}

// units choose the unit of each value, by its name.
type units func(name string) unit

// inFull is unitOf with every digit of a count of bytes.
func inFull(name string) unit {
	if u := unitOf(name); u != inBytes {
		return u
	}
	return inCounts
}

// one writes a single value, rounded to the nearest.
func (u unit) one(value float64) string {
	switch u {
	case inBytes:
		return humanBytes(uint64(value))
	case inMillis:
		return humanMillis(value)
	case inPercent:
		return humanPercent(value)
	}
	return humanCount(uint64(value))
}

// span writes a range: "0.99 to 1.01 GB". It rounds lo down and hi up, so that
// the printed range holds all that the real one does.
func (u unit) span(lo, hi float64) string {
	if math.IsInf(hi, 1) {
		s := u.scaleFor(lo)
		return s.round(lo, down) + s.suffix + " or more"
	}
	s := u.scaleFor(hi)
	from, to := s.round(lo, down), s.round(hi, up)
	if from == to {
		return to + s.suffix
	}
	return from + " to " + to + s.suffix
}

// bound writes the upper end of a range.
func (u unit) bound(hi float64) string {
	s := u.scaleFor(hi)
	return s.round(hi, up) + s.suffix
}

// valueText writes one of an answer's values.
func valueText(v *treelinev1.Value) string { return units(unitOf).valueText(v) }

func (in units) valueText(v *treelinev1.Value) string {
	if v.GetRange() == nil {
		return absent
	}
	return in(v.GetName()).span(v.GetRange().GetLo(), v.GetRange().GetHi())
}

// A scale writes values in units of 10^power, with so many decimals.
type scale struct {
	power, decimals int
	suffix          string
}

// scaleFor gives value three figures, or keeps every digit of a count.
func (u unit) scaleFor(value float64) scale {
	var s scale
	switch u {
	case inCounts:
		return s
	case inMillis:
		s.suffix = " ms"
	case inPercent:
		s.power, s.suffix = -2, "%"
	case inBytes:
		if s.suffix = " B"; value < 1000 {
			return s
		}
		for _, prefix := range "kMGTPE" {
			if value >= math.Pow10(s.power+3) {
				s.power, s.suffix = s.power+3, " "+string(prefix)+"B"
			}
		}
	}
	const mostDecimals = 4
	for value > 0 && s.decimals < mostDecimals && value < math.Pow10(s.power+2-s.decimals) {
		s.decimals++
	}
	return s
}

// The directions of rounding.
const down, up = -1, 1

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
		return humanCount(uint64(steps))
	}
	return strconv.FormatFloat(steps/math.Pow10(s.decimals), 'f', s.decimals, 64)
}
