package ask

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// steady is 100 bytes in each second.
func steady(src, dst int) (events []event) {
	for at := range int64(seconds) {
		events = append(events, sent(at, src, dst, 100))
	}
	return events
}

func TestAKeyInNoSitesTopIsFound(t *testing.T) {
	l := newLab(t, "a/1", "a/2", "b/1", "b/2")
	for place, name := range l.names {
		events := []event{sent(0, place, 1, 400)}
		for key := range 12 {
			events = append(events, sent(0, place, 100*(place+1)+key, 1000))
		}
		l.keep(name, events, nil)
	}
	a := l.ask(&treelinev1.Question{By: "dst"})
	first := a.GetTop()[0]
	if first.GetWhere() != `dst == "10.0.0.1"` || !is(first.GetWhole().GetRange(), 1600, 1600) || a.GetFloor() != 1000 {
		t.Error(a)
	}
}

func TestGapsAreNamedAndNeverZero(t *testing.T) {
	l := newLab(t, "a", "b", "c")
	l.keep("a", steady(1, 2), func(at int64, _ *site.Second) bool { return at < 40 })
	l.keep("b", steady(3, 4), func(at int64, _ *site.Second) bool { return at < 25 })
	a := l.ask(&treelinev1.Question{By: "site", Step: "10s"})
	c, gaps := a.GetCoverage(), a.GetCoverage().GetGaps()
	if c.GetSites() != 2 || c.GetPartial() != 2 || math.Abs(c.GetShare()-65.0/180) > 1e-9 || len(gaps) != 3 ||
		!slices.Equal(c.GetMissing(), []string{"c"}) || gaps[0].GetCause() != errKeepsNone.Error() ||
		gaps[1].GetSite() != "b" || gaps[1].GetSince().GetSeconds() != epoch+25 {
		t.Fatal(c)
	}
	total, open := a.GetTotal().GetSeries(), math.Inf(1)
	if !is(total[1].GetRate(), 1600, 1600) || !is(total[2].GetRate(), 1200, open) || !is(total[3].GetRate(), 800, 800) ||
		total[4].GetRange() != nil || !is(a.GetTotal().GetPeak(), 1600, open) {
		t.Error(a.GetTotal())
	}
	if ofA, ofB := a.GetTop()[0].GetSeries(), a.GetTop()[1].GetSeries(); !is(ofA[2].GetRate(), 800, 800) || ofB[3].GetRange() != nil {
		t.Errorf("a site's series must go by its own gaps: %v", a.GetTop())
	}
	a = l.ask(&treelinev1.Question{By: "dst", Step: "5s", Since: format(epoch + 50), Until: format(epoch + 60)})
	if a.GetTotal().GetWhole().GetRange() != nil || a.Floor != nil || a.Confidence != nil || len(a.GetSteps()) != 2 {
		t.Errorf("with no site covered: %v", a)
	}
}

func TestThe95thPercentileOutlastsAFewGaps(t *testing.T) {
	q := must(Parse(&treelinev1.Question{Since: format(epoch), Until: format(epoch + 800), Step: "8s"}, time.Time{}))
	series, c := &partial.Series{}, cover{presence: presence{sites: 1}}
	for step := range uint64(100) {
		series.Steps = append(series.Steps, partial.Tally{Counts: [2]partial.Count{{Range: precision.Exactly(step + 1)}}})
		c.steps = append(c.steps, presence{sites: 1})
	}
	for gaps, want := range []float64{95, 96, 97, 98, 99, 100, math.Inf(1)} {
		peak, p95 := q.summarize(&partial.Result{}, series, c)
		if !is(p95, 95, want) || peak.GetLo() != 100 || math.IsInf(peak.GetHi(), 1) != (gaps > 0) {
			t.Errorf("with %d gaps: the peak %v, and p95 %v", gaps, peak, p95)
		}
		c.steps[gaps] = presence{}
	}
}

func TestSitesThatSawTheSameFlowsWidenOnlyTheirZones(t *testing.T) {
	l := newLab(t, "core/1", "edge/1", "edge/2")
	l.keep("edge/1", steady(1, 2), nil)
	l.keep("edge/2", steady(3, 2), nil)
	l.keep("core/1", slices.Concat(steady(1, 2), steady(3, 2)), nil)
	a := l.ask(&treelinev1.Question{By: "dst", Step: "30s"})
	key := a.GetTop()[0]
	if !is(key.GetWhole().GetRange(), 12000, 24000) || !is(key.GetSeries()[1].GetRange(), 6000, 12000) ||
		!is(a.GetTotal().GetWhole().GetRange(), 12000, 24000) ||
		len(a.GetOverlapping()) != 3 || !slices.Equal(a.GetWideBy(), []string{"overlap"}) {
		t.Error(a)
	}
	if a = l.ask(&treelinev1.Question{Zone: "edge"}); !is(a.GetTotal().GetWhole().GetRange(), 12000, 12000) || a.Overlapping != nil {
		t.Error(a)
	}
}

func TestOverlapIsNoticedBetweenFlowsKeptUnderDifferentMasks(t *testing.T) {
	for _, masked := range []dht.Site{"a", "b"} {
		l := newLab(t, "a", "b")
		for _, name := range l.names {
			l.mask = mask.None
			if name == masked {
				l.mask = mask.Keeping(24, 48)
			}
			l.keep(name, steady(1, 2), nil)
		}
		for _, by := range []string{"", "dst_port"} {
			a := l.ask(&treelinev1.Question{By: by, Step: "30s"})
			if !is(a.GetTotal().GetWhole().GetRange(), 6000, 12000) || len(a.GetOverlapping()) != 2 {
				t.Errorf("with %s masked: %v", masked, a)
			}
		}
	}
}

func TestZonesAddWhatIsOwned(t *testing.T) {
	l := newLab(t, "core/1", "core/2", "edge/1")
	passing := steady(1, 2)
	for i := range passing {
		passing[i].UpLeft = 1
	}
	l.keep("edge/1", steady(1, 2), nil)
	l.keep("core/1", passing, nil)
	l.keep("core/2", nil, nil)
	check := func(zone string, lo, hi float64) {
		t.Helper()
		a := l.ask(&treelinev1.Question{Zone: zone, By: "dst"})
		if !is(a.GetTotal().GetWhole().GetRange(), lo, hi) || !is(a.GetTop()[0].GetWhole().GetRange(), lo, hi) {
			t.Errorf("%s: got %v, want [%v, %v]", zone, a, lo, hi)
		}
	}
	check("/", 6000, 6000)
	check("core/1", 6000, 6000)
	check("core", 0, 6000)
	l.Dead = dht.Set{"edge/1"}
	check("/", 0, 6000)
}

func TestWhatIsLeftToAnOwnerInItsGapIsInHi(t *testing.T) {
	l := newLab(t, "core/1", "core/2", "edge/1")
	passing := steady(1, 2)
	for i := range passing {
		passing[i].UpLeft = 1
	}
	l.keep("core/1", nil, nil)
	l.keep("core/2", passing, nil)
	l.keep("edge/1", steady(1, 2), func(at int64, _ *site.Second) bool { return at < 40 })
	for _, by := range []string{"", "dst"} {
		a := l.ask(&treelinev1.Question{By: by, Step: "20s"})
		for _, row := range append(a.GetTop(), a.GetTotal()) {
			series := row.GetSeries()
			if !is(row.GetWhole().GetRange(), 4000, 6000) ||
				!is(series[1].GetRate(), 800, 800) || !is(series[2].GetRate(), 0, 800) {
				t.Errorf("by %q: %v", by, row)
			}
		}
	}
}

func TestVariancesAdd(t *testing.T) {
	l := newLab(t, "a", "b")
	for place, name := range l.names {
		events := append(steady(place, 9), sent(0, place, 8, 100))
		for i := range events {
			events[i].UpVariance = flow.Variance{Bytes: 9000}
		}
		l.keep(name, events, func(_ int64, s *site.Second) bool {
			s.Weights = flow.Counts{Bytes: 100, Packets: 10}
			return true
		})
	}
	a := l.ask(&treelinev1.Question{By: "dst", Limit: 1})
	want, other := precision.Sampled(precision.Exactly(12000), 120*9000, 100), precision.Sampled(precision.Exactly(200), 2*9000, 100)
	if !is(a.GetTop()[0].GetWhole().GetRange(), float64(want.Lo), float64(want.Hi)) || a.GetFloor() < float64(other.Hi) ||
		a.GetConfidence() != precision.Confidence || !slices.Equal(a.GetWideBy(), []string{"sampling"}) {
		t.Errorf("got %v, want %v over a floor of %v", a, want, other.Hi)
	}
}

func TestASiteWithAnotherKeyFileIsMissing(t *testing.T) {
	l := newLab(t, "a", "b", "c")
	for place, name := range l.names {
		l.keep(name, steady(place, 9), nil)
		l.sites[name].KeyFiles = t.TempDir()
		groups := []string{"10.0.0.0/8 acme", "10.0.0.0/8 acme", "10.0.0.0/8 other"}[place]
		if err := os.WriteFile(filepath.Join(l.sites[name].KeyFiles, "groups.csv"), []byte(groups), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	a := l.ask(&treelinev1.Question{By: "dst_group", KeyFile: "groups.csv"})
	if !slices.Equal(a.GetCoverage().GetMissing(), []string{"c"}) || a.GetTop()[0].GetKeys()[0] != "acme" ||
		!is(a.GetTop()[0].GetWhole().GetRange(), 12000, 12000) {
		t.Error(a)
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	for want, typed := range map[string]*treelinev1.Question{
		"no period":            {},
		"unknown value":        {Since: "1h", Value: "bites"},
		"swap them":            {Since: "1h", Until: "2h"},
		"too late":             {Since: "2999-01-01T00:00:00Z"},
		"with its offset":      {Since: "21:07"},
		"bad step":             {Since: "1h", Step: "0s"},
		"a longer step":        {Since: "30d", Step: "1s"},
		"fewer keys":           {Since: "30d", Step: "5m", By: "src", Limit: 100},
		"up to 1000 keys":      {Since: "1h", Limit: math.MaxUint32},
		"give up to 4":         {Since: "1h", By: "site,src,dst,src_port,dst_port"},
		"named twice":          {Since: "1h", By: "site,site"},
		"bad timeout":          {Since: "1h", Timeout: "2h"},
		"where: ":              {Since: "1h", Where: "dst =="},
		"name a key file":      {Since: "1h", By: "src_country"},
		"only the file's name": {Since: "1h", By: "src_group", KeyFile: "../groups.csv"},
	} {
		q, err := Parse(typed, time.Unix(epoch, 0))
		if err == nil {
			_, err = new(Site).AskAlone(t.Context(), q, nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", typed, err, want)
		}
	}
}

func TestTimesAgoFallOnWholeStepsAndLongPeriodsAreBulk(t *testing.T) {
	now := time.Unix(epoch+47, 0)
	short := must(Parse(&treelinev1.Question{Since: "10m", Step: "1m"}, now))
	long := must(Parse(&treelinev1.Question{Since: "2h"}, now))
	if short.Since != epoch-600 || short.Until != epoch+45 || short.Class != priority.Interactive ||
		long.Since != epoch+40-7200 || long.Class != priority.Bulk {
		t.Errorf("got %+v and %+v", short, long)
	}
}

func TestALongScanLeavesRoomForAShortOne(t *testing.T) {
	var site turns
	leave := must(site.enter(t.Context(), priority.Bulk))
	waiting, cancel := context.WithCancel(t.Context())
	refused, served := make(chan error), make(chan struct{})
	go func() {
		_, err := site.enter(waiting, priority.Bulk)
		refused <- err
	}()
	go func() {
		must(site.enter(t.Context(), priority.Interactive))()
		close(served)
	}()
	for done := false; !done; {
		site.yield()
		select {
		case <-served:
			done = true
		case <-time.After(time.Millisecond):
		}
	}
	cancel()
	if <-refused == nil {
		t.Error("two long scans hold memory at once")
	}
	leave()
}

func TestTrafficThatIsKnownInAGapIsALowerEnd(t *testing.T) {
	l := newLab(t, "a")
	l.keep("a", steady(1, 2)[:30], func(_ int64, s *site.Second) bool {
		s.Gap, s.Lost = "exports were lost", true
		return true
	})
	a := l.ask(&treelinev1.Question{By: "dst", Step: "30s"})
	c, series := a.GetCoverage(), a.GetTotal().GetSeries()
	if c.GetSites() != 1 || c.GetPartial() != 1 || c.GetShare() != 0 || len(a.GetTop()) != 1 ||
		!is(series[0].GetRate(), 800, math.Inf(1)) || series[1].GetRange() != nil {
		t.Error(a)
	}
	if a = l.ask(&treelinev1.Question{Value: "distinct:src"}); a.GetTotal().GetWhole().GetRange().GetLo() != 1 {
		t.Error(a)
	}
}

func TestAFolderGivesTheTimesThatAreLeftOut(t *testing.T) {
	const from, until = epoch + 47, epoch + 368
	for _, c := range []struct {
		typed        *treelinev1.Question
		since, until int64
	}{
		{&treelinev1.Question{}, from, until},
		{&treelinev1.Question{Step: "1m"}, epoch, until},
		{&treelinev1.Question{Since: "15m"}, epoch + 100, until},
		{&treelinev1.Question{Since: "100s"}, epoch + 900, epoch + 998},
		{&treelinev1.Question{Until: format(epoch + 60)}, from, epoch + 60},
		{&treelinev1.Question{Until: format(epoch)}, epoch - 10, epoch},
	} {
		now := time.Unix(epoch+1000, 0)
		Within(c.typed, from, until, now)
		if q := must(Parse(c.typed, now)); q.Since != c.since || q.Until != c.until {
			t.Errorf("%v, but want %s to %s", c.typed, format(c.since), format(c.until))
		}
	}
}

func TestBySiteListsHundredsOfSites(t *testing.T) {
	const sites = 300
	var names []dht.Site
	for i := range sites {
		names = append(names, dht.Site(fmt.Sprintf("r%d/s%d", i%3, i)))
	}
	l := newLab(t, names...)
	for i, name := range names {
		l.sites[name].Scan = func(context.Context, *scan.Question, kept.Progress) (*kept.Answer, error) {
			found := &kept.Answer{}
			found.Total.Whole.Counts[0].Range = precision.Exactly(uint64(sites - i))
			return found, nil
		}
	}
	top := l.ask(&treelinev1.Question{By: SiteKey, Limit: MaxLimit}).GetTop()
	if len(top) != sites {
		t.Fatalf("%d sites are listed", len(top))
	}
	for i, row := range top {
		if bytes := float64(sites - i); row.GetKeys()[0] != string(names[i]) || !is(row.GetWhole().GetRange(), bytes, bytes) {
			t.Errorf("at rank %d: %v", i, row)
		}
	}
}
