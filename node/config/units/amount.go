package units

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// The units of an Amount. The rate of any other count has its name before PerSecond.
const (
	Bytes            = "bytes"
	Milliseconds     = "ms"
	BitsPerSecond    = "bit/s"
	PacketsPerSecond = "packets/s"
	PerSecond        = "/s"
)

var (
	errAmount = errors.New("give a number like 1500 or 5e9, a size like 60MB, a time like 250ms, " +
		"or a rate like 800Mbit/s, 50kpps or 15000/s")
	errBitsOrBytes = errors.New("that could be bits or bytes; write it like 800Mbit/s, 100MB/s or 60MB")

	// Operators write Mb/s and Gb for bits, and MBps for bytes, which letter case alone tells from their twins.
	bitsOrBytes = regexp.MustCompile(`(b/[sS]|[KMGT]b|Bps)$`)
	namedRate   = regexp.MustCompile(`^(\S+) +([a-z]\w{0,63}/s)$`)
)

// An Amount is a number in one of the units above, or in none.
type Amount struct {
	Number float64
	Unit   string
}

// ParseAmount reads a plain number, a size, a time or a rate, for a setting that takes any of them.
func ParseAmount(text string) (Amount, error) {
	if bitsOrBytes.MatchString(strings.TrimSpace(text)) {
		return Amount{}, errBitsOrBytes
	}
	for _, form := range []struct {
		spellings []string
		unit      string
		factor    float64
	}{
		{[]string{"b", "bytes"}, Bytes, 1},
		{[]string{"bit/s", "bps"}, BitsPerSecond, 1},
		{[]string{"b/s", "bytes/s"}, BitsPerSecond, 8},
		{[]string{"pps", "packets/s"}, PacketsPerSecond, 1},
		{[]string{"/s"}, PerSecond, 1},
	} {
		if number, ok := quantity(text, form.spellings...); ok {
			return Amount{number * form.factor, form.unit}, nil
		}
	}
	for i, spelling := range []string{"us", "ms", "s"} {
		if number, ok := numberBefore(text, spelling); ok {
			return Amount{shift(number, 3*(i-1)), Milliseconds}, nil
		}
	}
	unit := ""
	if parts := namedRate.FindStringSubmatch(tidy(text)); parts != nil {
		text, unit = parts[1], parts[2]
	}
	number, ok := numberBefore(text, "")
	if !ok {
		return Amount{}, errAmount
	}
	return Amount{number, unit}, nil
}

// String writes the amount with every digit, as ParseAmount takes it: "800 Mbit/s".
func (a Amount) String() string {
	symbol, takesPrefix := map[string]string{Bytes: "B", BitsPerSecond: "bit/s", PacketsPerSecond: "pps"}[a.Unit]
	number, unit := a.Number, a.Unit
	if takesPrefix {
		unit = symbol
		for _, prefix := range "kMGT" {
			if number >= 1000 {
				number, unit = shift(number, -3), string(prefix)+symbol
			}
		}
	}
	digits := strconv.FormatFloat(number, 'f', -1, 64)
	if unit == "" || unit == PerSecond {
		return digits + unit
	}
	return digits + " " + unit
}
