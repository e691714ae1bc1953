package demo

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet/traffic"
)

var start = time.Date(2012, 8, 2, 10, 30, 0, 0, time.UTC)

// exactAnswer lists every key of site a, exactly, with site b missing.
func exactAnswer(t *testing.T, a *traffic.Generator, end time.Time) *treelinev1.Answer {
	t.Helper()
	totals, err := traffic.Sum(end.Add(-2*time.Second), end, a)
	if err != nil {
		t.Fatal(err)
	}
	answer := &treelinev1.Answer{
		Metric: "top_dst", Time: timestamppb.New(end), WindowS: 2, Keyed: true, Floor: new(uint64(0)),
		Coverage: &treelinev1.Coverage{Sites: 1, Expected: 2, Missing: []string{"b"}},
		Values:   []*treelinev1.Value{{Name: "bytes", Range: &treelinev1.Range{Lo: float64(totals.Bytes), Hi: float64(totals.Bytes)}}},
	}
	for address, bytes := range totals.ByDestination {
		answer.Top = append(answer.Top, &treelinev1.Key{Key: address.String(), Lo: bytes, Hi: bytes})
	}
	return answer
}

func TestAuditCatchesEveryKindOfFalseAnswer(t *testing.T) {
	generators := map[string]*traffic.Generator{}
	for i, site := range []string{"a", "b"} {
		generators[site] = traffic.New(traffic.Config{Site: i, Start: start, Settings: traffic.Steady(traffic.Calm(50)), History: time.Minute})
		if err := generators[site].WriteUntil(io.Discard, start.Add(5*time.Second)); err != nil {
			t.Fatal(err)
		}
	}
	sound := exactAnswer(t, generators["a"], start.Add(3*time.Second))
	for _, c := range []struct {
		name               string
		spoil              func(*treelinev1.Answer)
		outside, unchecked bool
	}{
		{"sound", func(*treelinev1.Answer) {}, false, false},
		{"total too high", func(a *treelinev1.Answer) { a.Values[0].Range.Lo++ }, true, false},
		{"key too low", func(a *treelinev1.Answer) { a.Top[0].Hi-- }, true, false},
		{"key above the floor", func(a *treelinev1.Answer) { a.Top = a.Top[1:] }, true, false},
		{"stale", func(a *treelinev1.Answer) { a.Time.Seconds++ }, true, false},
		{"claims a missing site", func(a *treelinev1.Answer) { a.Coverage = &treelinev1.Coverage{Sites: 2, Expected: 2} }, true, false},
		{"unknown sites", func(a *treelinev1.Answer) { a.Coverage = &treelinev1.Coverage{Sites: 1, Expected: 1} }, false, true},
		{"unwritten time", func(a *treelinev1.Answer) { a.Time.Seconds += 60 }, false, true},
	} {
		answer, a := proto.CloneOf(sound), auditor{generators: generators}
		c.spoil(answer)
		a.check(answer)
		if (a.verdict() != nil) != c.outside || (a.Unchecked > 0) != c.unchecked || (a.Checked == 0) != c.unchecked ||
			len(a.Violations) != min(int(a.Outside), MaxViolations) {
			t.Errorf("%s: %+v", c.name, a.Audit)
		}
	}
}

func TestExactPercentiles(t *testing.T) {
	var totals traffic.Totals
	for ms := 101; ms > 0; ms-- {
		totals.RTTs = append(totals.RTTs, time.Duration(ms)*time.Millisecond)
	}
	if got := exactValues("rtt", &totals); got["p50_ms"] != 51 || got["p95_ms"] != 96 || got["p99_ms"] != 100 || got["samples"] != 101 {
		t.Errorf("of 1 to 101 ms: %v", got)
	}
}

func TestAHitterIsHiddenOnlyIfEverySiteShowsIt(t *testing.T) {
	// The key "x" has up to 100, behind so many keys with at least lo.
	own := func(site string, tick int64, larger int, lo uint64) *treelinev1.Answer {
		a := &treelinev1.Answer{Zone: site, Time: &timestamppb.Timestamp{Seconds: tick}, Coverage: &treelinev1.Coverage{Sites: 1}}
		for i := range larger {
			a.Top = append(a.Top, &treelinev1.Key{Key: fmt.Sprint(i), Lo: lo, Hi: 200})
		}
		a.Top = append(a.Top, &treelinev1.Key{Key: "x", Lo: 90, Hi: 100})
		return a
	}
	root := &Checked{own("/", 5, 0, 0), []Comparison{{Name: "x"}}}
	for _, c := range []struct {
		name  string
		b     *treelinev1.Answer
		place int
	}{
		{"eleventh", own("b", 5, 10, 101), 11},
		{"tenth", own("b", 5, 9, 101), 10},
		{"ranges overlap", own("b", 5, 10, 100), 1},
		{"another tick", own("b", 6, 10, 101), 0},
	} {
		answers := ownAnswers{}
		for _, a := range []*treelinev1.Answer{own("a", 5, 12, 101), own("a", 6, 0, 0), c.b} {
			answers.add(a)
		}
		if h := answers.hitters(root, 2)[0]; h.Place != c.place || h.Hidden() != (c.name == "eleventh") {
			t.Errorf("%s: %+v", c.name, h)
		}
	}
}

func TestCalmDealsSitesOutEvenly(t *testing.T) {
	sites, err := Calm{Sites: 10, Zones: 3, Flows: 1}.Plan(start)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, i := range []int{0, 3, 4, 6, 7, 9} {
		names = append(names, string(sites[i].Name))
	}
	if want := []string{"zone1/site01", "zone1/site04", "zone2/site05", "zone2/site07", "zone3/site08", "zone3/site10"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
