package units_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/config/units"
)

// spellings checks a parser. Those of one value are parted by |, and so are those that it must refuse.
func spellings[T comparable](t *testing.T, parse func(string) (T, error), taken map[string]T, refused string) {
	t.Helper()
	for texts, want := range taken {
		for text := range strings.SplitSeq(texts, "|") {
			if got, err := parse(text); got != want || err != nil {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for text := range strings.SplitSeq(refused, "|") {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gives %v; want an error", text, got)
		}
	}
}

func TestDurations(t *testing.T) {
	spellings(t, units.Duration, map[string]time.Duration{
		"1d|1D|24h|1 d|+1d|1440m|0.5d12h|1d0s": units.Day,
		"1d12h|1d 12h|1.5d":                    36 * time.Hour,
		"-1d12h|-36h":                          -36 * time.Hour,
		"90s| 90 S |1m30s|1.5m":                90 * time.Second,
		"250us|250µs|0.25ms":                   250 * time.Microsecond,
		"0|0s|0d":                              0,
		"106751d":                              106751 * units.Day,
	}, "|60|d|1dd|1d1|1d1d|1h1d|1d-1h|--1d|1.2.3d|1w|5 minutes|1,5s|106752d|106751d24h|99999999999d")
	spellings(t, units.Seconds, map[string]uint32{"1d": 86400, "0s": 0, "2000ms": 2}, "1.5s|-1s|60|50000d")
}

func TestDaysAreTwentyFourHours(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := time.Duration(rapid.Int64Min(0).Draw(t, "span"))
		for _, text := range []string{span.String(), fmt.Sprintf("%dd%v", span/units.Day, span%units.Day)} {
			if got, err := units.Duration(text); got != span || err != nil {
				t.Fatalf("%s gives %v, %v", text, got, err)
			}
		}
	})
}

func TestTimes(t *testing.T) {
	now := time.Date(2026, 5, 2, 9, 0, 0, 0, time.UTC)
	before := func(text string) (time.Duration, error) {
		moment, err := units.TimeOrAgo(text, now)
		return now.Sub(moment), err
	}
	spellings(t, before, map[string]time.Duration{
		"1d|-1d|24h ago|1D AGO": units.Day,
		"2026-05-01T09:00:00Z|2026-05-01t09:00z|2026-05-01 09:00:00 UTC":             units.Day,
		"2026-05-01T18:00+09:00|2026-05-01T18:00:00 09:00|2026-05-01 04:00:00 -0500": units.Day,
		"2026-05-02T08:59:59.5Z": time.Second / 2,
	}, "|now|--1h|1777626000|2026-05-01|2026-05-01 09:00|2026-05-01T09:00:00|2026-05-01 09:00 JST|01/05/2026 09:00Z")
}

func TestShares(t *testing.T) {
	percentages := map[string]float64{"0.7%| 0.7 % |7e-1%": 0.007, "100%": 1, "0%": 0, "150%": 1.5}
	spellings(t, units.Percent, percentages, "|%|1|0.3|2%%|0,5%|NaN%|inf%")
	spellings(t, units.Share, percentages, "|%|half|NaN")
	spellings(t, units.Share, map[string]float64{"0.3|30%": 0.3}, "0,3")
}

func TestAPercentageIsWrittenAsItWasTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typed := fmt.Sprintf("%g%%", float64(rapid.IntRange(0, 100_000).Draw(t, "thousandths"))/1000)
		share, err := units.Percent(typed)
		if got := units.FormatPercent(share); got != typed || err != nil {
			t.Fatalf("%s comes back as %s, %v", typed, got, err)
		}
	})
}

func TestSizesAndRates(t *testing.T) {
	spellings(t, units.Size, map[string]float64{
		"60MB|60 mb|0.06GB|60000kB|6e7B": 60e6, "4.1MB": 4_100_000, "1TB": 1e12,
	}, "|60|MB|60M|60MiB|60Mbit|60MB/s|1,5MB|infB")
	spellings(t, units.BitRate, map[string]float64{"8Mbit/s|8 MBIT/S|8Mbps|8000 kbit/s": 8e6}, "|8|8Mbit|8Mb/s|1MB/s")
	spellings(t, units.ByteRate, map[string]float64{"1MB/s|1000 kB/s|8Mbit/s|8Mbps": 1e6}, "|1|1MB")
}
