package show

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestSpans(t *testing.T) {
	for _, c := range []struct {
		unit   Unit
		lo, hi float64
		want   string
	}{
		{InBytes, 0, 0, "0 B"},
		{InBytes, 12, 999, "12 to 999 B"},
		{InBytes, 1000, 1000, "1.00 kB"},
		{InBytes, 999_999_999, 1_000_000_001, "0.99 to 1.01 GB"},
		{InBytes, 999_001, 999_999, "999 to 1,000 kB"},
		{inCounts, 1234, 1_234_567, "1,234 to 1,234,567"},
		{inMillis, 0.0109, 0.0119, "0.0109 to 0.0119 ms"},
		{inMillis, 81.29, 81.31, "81.2 to 81.4 ms"},
		{inPercent, 0.07, 0.07, "7.00%"},
		{"", 0.051, 2.5, "0.05 to 2.50"},
		{"", 5, 5, "5"},
		{"requests", 1200, 1234, "1,200 to 1,234 requests"},
		{"s", 0.25, 0.25, "0.250 s"},
		{inPercent, 0, 0, "0%"},
		{inPercent, 1e-9, 2e-9, "0.0000 to 0.0001%"},
	} {
		if got := c.unit.Span(c.lo, c.hi); got != c.want {
			t.Errorf("%g to %g is %q, want %q", c.lo, c.hi, got, c.want)
		}
	}
}

func TestAPrintedRangeHoldsTheRealOneAndLittleMore(t *testing.T) {
	form := regexp.MustCompile(`^(?:([\d.]+) to )?([\d.]+) ?(.*)$`)
	powers := map[string]string{"": "0", "B": "0", "ms": "0", "s": "0", "%": "-2", "kB": "3", "MB": "6", "GB": "9", "TB": "12", "PB": "15"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		u := [...]Unit{inCounts, InBytes, inMillis, inPercent, "", "s"}[random.IntN(6)]
		// Values on a step, or just beside one, are where rounding goes wrong.
		lo := float64(random.IntN(2000)) * math.Pow10(random.IntN(14)-4)
		lo = [...]float64{lo, math.Nextafter(lo, 0), math.Nextafter(lo, math.Inf(1))}[random.IntN(3)]
		hi := lo * (1 + float64(random.IntN(2))*random.Float64())
		text := u.Span(lo, hi)
		parts := form.FindStringSubmatch(strings.ReplaceAll(text, ",", ""))
		read := func(number string) float64 {
			if number == "" {
				number = parts[2]
			}
			value, err := strconv.ParseFloat(number+"e"+powers[parts[3]], 64)
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			return value
		}
		slack := 0.0101*hi + 1
		if from, to := read(parts[1]), read(parts[2]); from > lo || to < hi || lo-from > slack || to-hi > slack {
			t.Fatalf("%v to %v is printed as %q", lo, hi, text)
		}
	}
}

func TestAValueIsPrintedInItsUnitWhateverItsName(t *testing.T) {
	for _, name := range []string{"retransmits", "bytes", "ratio", "rtt", "wait_ms", "mean"} {
		for given, want := range map[string]string{"count": "5", "": "5", "ratio": "500%", "ms": "5.00 ms", "bytes": "5 B"} {
			v := &treelinev1.Value{Name: name, Unit: given, Range: &treelinev1.Range{Lo: 5, Hi: 5}}
			if got := valueText(v); got != want {
				t.Errorf("%s in %q is %q, want %q", name, given, got, want)
			}
		}
	}
}
