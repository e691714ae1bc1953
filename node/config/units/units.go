// Package units reads durations, times, shares, sizes and rates as people type them. Every flag, file and HTTP
// parameter goes through it, so a spelling has one meaning everywhere; docs/reference/units.md lists them.
//
// It checks the spelling and leaves the range to the caller. Its errors say what to write and never repeat the
// text, which may be a secret typed in the wrong place. It reads no clock, and imports nothing of the project.
package units

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

var (
	errPercent  = errors.New("give a percentage with its sign, like 2% or 0.5%")
	errShare    = errors.New("give a share, like 30% or 0.3")
	errSize     = errors.New("give a size in bytes, like 200kB or 60MB")
	errByteRate = errors.New("give a rate, like 1MB/s or 8Mbit/s")
	errBitRate  = errors.New("give a rate in bits, like 8Mbit/s")
)

// IsPercent reports whether text is meant as a percentage, where a plain number could stand too.
func IsPercent(text string) bool { return strings.HasSuffix(tidy(text), "%") }

// Percent reads 2% as 0.02. It insists on the sign, since a bare 1 could mean 1% or all.
func Percent(text string) (float64, error) {
	percent, ok := numberBefore(text, "%")
	if !ok {
		return 0, errPercent
	}
	return shift(percent, -2), nil
}

// Share reads a percentage, or a fraction such as 0.3.
func Share(text string) (float64, error) {
	if IsPercent(text) {
		return Percent(text)
	}
	fraction, ok := numberBefore(text, "")
	if !ok {
		return 0, errShare
	}
	return fraction, nil
}

// FormatPercent writes a share as Percent takes it.
func FormatPercent(share float64) string {
	return strconv.FormatFloat(shift(share, 2), 'f', -1, 64) + "%"
}

// Size reads bytes, such as 60MB. The prefixes are powers of 1000.
func Size(text string) (float64, error) {
	bytes, ok := quantity(text, "b")
	if !ok {
		return 0, errSize
	}
	return bytes, nil
}

// BitRate reads bits a second, such as 8Mbit/s or 8Mbps. It refuses Mb/s, which cannot be told
// from MB/s where letter case means nothing.
func BitRate(text string) (float64, error) {
	bits, ok := quantity(text, "bit/s", "bps")
	if !ok {
		return 0, errBitRate
	}
	return bits, nil
}

// ByteRate reads bytes a second, given as 1MB/s or as a BitRate.
func ByteRate(text string) (float64, error) {
	if bytes, ok := quantity(text, "b/s"); ok {
		return bytes, nil
	}
	bits, err := BitRate(text)
	if err != nil {
		return 0, errByteRate
	}
	return bits / 8, nil
}

// quantity reads a number, a decimal prefix and one of the units.
func quantity(text string, units ...string) (float64, bool) {
	for _, unit := range units {
		for power, prefix := range []string{"", "k", "m", "g", "t"} {
			if number, ok := numberBefore(text, prefix+unit); ok {
				return shift(number, 3*power), true
			}
		}
	}
	return 0, false
}

// numberBefore reads a finite number that the unit follows.
func numberBefore(text, unit string) (float64, bool) {
	digits, found := strings.CutSuffix(tidy(text), unit)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	return number, found && err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// shift moves the decimal point to the right. That adds no error, as multiplying would: 0.7% is 0.007.
func shift(number float64, places int) float64 {
	shifted, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'f', -1, 64)+"e"+strconv.Itoa(places), 64)
	return shifted // infinite if too large, which is outside any caller's range
}

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
