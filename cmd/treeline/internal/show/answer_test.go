package show_test

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestAnswerText(t *testing.T) {
	a := showtest.KeyedAnswer("top_dst", "bytes", &treelinev1.Key{Key: "198.51.100.1", Lo: 30_190_000, Hi: 30_610_000})
	a.Floor, a.Coverage = new(uint64(640_001)), &treelinev1.Coverage{Sites: 11, Expected: 12, Missing: []string{"jp/chubu/nagaoka"}}
	const want = `top_dst in jp, over the 60 s to 2012-08-02T10:31:05Z
11 of 12 sites, computed at jp/kanto/tokyo
PARTIAL: 11 of 12 sites; missing jp/chubu/nagaoka
"treeline sites --metric top_dst" says why a site is missing.

VALUE  RANGE
bytes  0.99 to 1.01 GB

KEY                     BYTES          SHARE
198.51.100.1  30.1 to 30.7 MB  2.99 to 3.10%
Any other key has at most 641 kB.
`
	if got := showtest.Unstyled(show.Answer(a, showtest.SampleTick)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAFlawedAnswerNeverLooksWhole(t *testing.T) {
	flaws := map[string]func(*treelinev1.Answer){
		"whole":   func(*treelinev1.Answer) {},
		"OLD":     func(a *treelinev1.Answer) { a.Time.Seconds -= 11 },
		"EMPTY":   func(a *treelinev1.Answer) { a.Coverage.Sites, a.WithinTolerance = 0, false },
		"PARTIAL": func(a *treelinev1.Answer) { a.Coverage.Sites-- },
		"WARMING": func(a *treelinev1.Answer) { a.Coverage.Warming = 1 },
		"WIDE":    func(a *treelinev1.Answer) { a.WithinTolerance = false },
		"LATE":    func(a *treelinev1.Answer) { a.Coverage.LatePackets = 1 },
	}
	for flaw, spoil := range flaws {
		a := showtest.KeyedAnswer("top_dst", "bytes")
		spoil(a)
		for _, text := range []string{show.Answer(a, showtest.SampleTick), show.AnswerLine(a, showtest.SampleTick)} {
			for mark := range flaws {
				if mark != "whole" && strings.Contains(showtest.Unstyled(text), mark) != (mark == flaw) {
					t.Errorf("%s is wrong about %s:\n%s", flaw, mark, text)
				}
			}
			if flaw == "EMPTY" && strings.Contains(text, "at most") {
				t.Errorf("an answer over no site has a floor:\n%s", text)
			}
		}
	}
}

func TestPercentilesByKeyInPrint(t *testing.T) {
	of := func(key string, p99, p99Hi, samples float64) *treelinev1.Distribution {
		return &treelinev1.Distribution{Key: key, Values: []*treelinev1.Value{
			{Name: "p99_ms", Unit: "ms", Range: &treelinev1.Range{Lo: p99, Hi: p99Hi}}, {Name: "samples", Range: &treelinev1.Range{Lo: samples, Hi: samples}},
		}}
	}
	answer := &treelinev1.Answer{
		Coverage: &treelinev1.Coverage{Sites: 1, Expected: 1}, Keyed: true, Floor: new(uint64(3)),
		Distributions: []*treelinev1.Distribution{of("a", 200, math.Inf(1), 40), of("b", 10, 50, 1200)},
	}
	want := regexp.MustCompile(`KEY.*P99_MS.*SAMPLES.*\nb +10.0 to 50.0 ms +1,200\na +200 ms or more +40\n.*Any other key has at most 3 samples in each band`)
	if text := show.Answer(answer, time.Unix(0, 0)); !want.MatchString(text) {
		t.Error(text)
	}
}

func TestRatesStandBesideTotals(t *testing.T) {
	a := showtest.KeyedAnswer("top_dst", "bytes", &treelinev1.Key{Key: "198.51.100.1", Lo: 30_190_000, Hi: 30_610_000})
	a.Floor, a.Confidence, a.Values[0].Total = new(uint64(640_001)), new(0.999), true
	for _, name := range []string{"packets", "sessions"} {
		a.Values = append(a.Values, &treelinev1.Value{Name: name, Unit: "count", Total: true, Range: &treelinev1.Range{Lo: 59_000, Hi: 61_000}})
	}
	const want = `top_dst in jp, over the 60 s to 2012-08-02T10:31:05Z
12 of 12 sites, computed at jp/kanto/tokyo, with 99.9% confidence

VALUE     RANGE             RATE
bytes     0.99 to 1.01 GB   132 to 135 Mbit/s
packets   59,000 to 61,000  0.98 to 1.02 kpps
sessions  59,000 to 61,000  983 to 1,017 sessions/s

KEY                     BYTES                 RATE          SHARE
198.51.100.1  30.1 to 30.7 MB  4.02 to 4.09 Mbit/s  2.99 to 3.10%
Any other key has at most 641 kB (85.4 kbit/s).
`
	if got := showtest.Unstyled(show.Answer(a, showtest.SampleTick)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := showtest.Unstyled(show.KeyTable(show.AsGiven, a, 60)); !strings.Contains(got, "4.09 Mbit/s\n") {
		t.Errorf("in 60 columns:\n%s", got)
	}

	a.Coverage.Warming = 1
	line := showtest.Unstyled(show.AnswerLine(a, showtest.SampleTick))
	if !strings.Contains(line, "GB (132 Mbit/s or more)") || !strings.HasSuffix(line, "(4.02 Mbit/s or more)  any other at most 641 kB") {
		t.Errorf("while warming: %s", line)
	}
}
