package sim

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/testnet/sim/oracle"
)

// small is four sites with no tolerance, so that all of a range's width is doubt.
const small = `
base: transit
names: [a/s1, a/s2, b/s3, b/s4]
duration: 20s
window: 3s
flows: {rate: 10, keys: 2, local: 0%, smallest: 10 kB, largest: 100 kB, speed: 100 kB/s, steady: 0}
metrics: [{name: traffic, tolerance: {}}, {name: top_dst, tolerance: {}}]
policies: [treeline]
`

// tampering changes each answer on its way from the engine to the audit.
type tampering struct {
	*audit
	change func(*aggregate.Answer)
}

func (t tampering) take(a *aggregate.Answer) {
	changed := *a
	changed.Values, changed.Top = slices.Clone(a.Values), slices.Clone(a.Top)
	t.change(&changed)
	t.audit.take(&changed)
}

func tamper(t *testing.T, text string, change func(*aggregate.Answer)) *Quality {
	c := startCluster(t, text)
	c.job = tampering{c.audit, change}
	for second := range c.scenario.Duration.Seconds() {
		if err := c.Advance(second + 1); err != nil {
			t.Fatal(err)
		}
	}
	return c.audit.finish()
}

func TestTheOracleCatchesABoundThatIsTooTight(t *testing.T) {
	for name, test := range map[string]struct {
		scenario string
		lo, hi   float64 // the shares of the width that are cut from each end
	}{
		"sampling":     {"paths: []\nfeeds: [{sites: /, by: sflow, sampling: 4}]", 0.25, 0.35},
		"kernel drops": {"paths: []\nfeeds: [{sites: /, drops: 5%}]", 0, 0.5},
		"overlap":      {"paths: [{from: a, through: [b/s3], share: 100%}]", 0.5, 0},
	} {
		cut := func(lo, hi float64) (float64, float64) { return lo + test.lo*(hi-lo), hi - test.hi*(hi-lo) }
		for part, change := range map[string]func(*aggregate.Answer){
			"nothing": func(*aggregate.Answer) {},
			"totals":  func(a *aggregate.Answer) { a.Values[0].Lo, a.Values[0].Hi = cut(a.Values[0].Lo, a.Values[0].Hi) },
			"keys": func(a *aggregate.Answer) {
				for i, k := range a.Top {
					lo, hi := cut(float64(k.Lo), float64(k.Hi))
					a.Top[i].Lo, a.Top[i].Hi = uint64(lo), uint64(hi)
				}
			},
		} {
			q := tamper(t, small+test.scenario, change)
			estimated := q.Ranges.Estimated
			if caught := q.Violations > 0 || estimated.Misses*1000 > estimated.Count; caught != (part != "nothing") {
				t.Errorf("%s, with %s cut: %+v", name, part, q)
			}
		}
	}
}

func TestTheOracleCatchesOtherFalseClaims(t *testing.T) {
	const lagging = "feeds: [{sites: /, by: ipfix, active_timeout: 2s, inactive_timeout: 1s}]"
	for name, test := range map[string]struct {
		scenario string
		change   func(*aggregate.Answer)
	}{
		"a floor with no room for keys that no sample shows": {
			"feeds: [{sites: /, by: sflow, sampling: 100}]", func(a *aggregate.Answer) { a.Floor = 0 },
		},
		"samples called certain": {
			"feeds: [{sites: /, by: sflow, sampling: 10}]",
			func(a *aggregate.Answer) { a.Confidence, a.Values[0].Hi = 1, (a.Values[0].Lo+a.Values[0].Hi)/2 },
		},
		"a lag left out": {lagging, func(a *aggregate.Answer) { a.Lag = 0 }},
	} {
		text := small + "paths: []\n" + test.scenario
		honest, changed := tamper(t, text, func(*aggregate.Answer) {}), tamper(t, text, test.change)
		if honest.Violations+honest.Ranges.Estimated.Misses > 0 || changed.Violations+changed.Ranges.Estimated.Misses == 0 {
			t.Errorf("%s: %+v, and without it %+v", name, changed, honest)
		}
	}
}

func TestSteadyFlowsAreHeldToTheirRateUnderALag(t *testing.T) {
	const steady = `{base: transit, names: [a, b], paths: [], duration: 30s, window: 3s, flows: {rate: 0.001, steady: 2},
  metrics: [{name: traffic, tolerance: {}}], feeds: [{sites: /, by: netflow9, active_timeout: 5s}]}`
	for _, factor := range []float64{0.99, 1, 1.01} {
		q := tamper(t, steady, func(a *aggregate.Answer) {
			a.Values[0].Lo *= factor
			a.Values[0].Hi *= factor
		})
		if q.Ranges.Lagging.Count == 0 || (q.Violations == 0) != (factor == 1) {
			t.Errorf("at %v times the count: %+v", factor, q)
		}
	}
}

func TestTheOracleCatchesLostExportsThatWidenNothing(t *testing.T) {
	const lossy = `{base: transit, names: [a], paths: [], duration: 40s, window: 3s, flows: {rate: 0.001, steady: 200},
  metrics: [{name: traffic, tolerance: {}}], feeds: [{sites: /, by: ipfix, active_timeout: 1s, loss: 2%}]}`
	honest := tamper(t, lossy, func(*aggregate.Answer) {}).Ranges.Estimated
	narrow := tamper(t, lossy, func(a *aggregate.Answer) { a.Values[0].Hi = a.Values[0].Lo }).Ranges.Estimated
	if honest.Misses > 0 || narrow.Misses == 0 {
		t.Errorf("%+v, and with no room for the loss %+v", honest, narrow)
	}
}

func TestThinOverlapIsCountedApart(t *testing.T) {
	const thin = `{base: transit, names: [a, b], duration: 20s, window: 3s, metrics: [{name: traffic, tolerance: {}}],
  flows: {rate: 1000, smallest: 3 kB, largest: 3 kB, steady: 0}, paths: [{from: a, through: [b], share: 0.04%}]}`
	q := tamper(t, thin, func(*aggregate.Answer) {})
	if q.Violations > 0 || q.Ranges.Certain.Unnoticed[oracle.ThinOverlap] == 0 {
		t.Errorf("%+v", q)
	}
	// It excuses no more than its own bytes.
	q = tamper(t, thin, func(a *aggregate.Answer) { a.Values[0].Lo *= 1.001 })
	if q.Violations < q.Answers/2 {
		t.Errorf("%+v", q)
	}
}

func TestSampledRangesAreNearlyAsNarrowAsTheSamplesAllow(t *testing.T) {
	const sampled = `{base: sampled, sites: 9, duration: 30s, window: 10s, metrics: [{name: traffic, tolerance: {}}],
  flows: {rate: 100, smallest: 100 kB, largest: 100 kB, steady: 0}, feeds: [{sites: /, by: sflow, sampling: 100}]}`
	const (
		sites, rate, bytes = 9, 100, 100 * 100e3 * 10 // of one site's window
		// The size of the packet that the mean byte is in, and the normal quantile of 99.9% on both sides.
		size, quantile = (3*1500 + (1500*1500+60*60)/1560.0 + (576*576+200*200)/776.0) / 5, 3.29
	)
	width := tamper(t, sampled, func(*aggregate.Answer) {}).Ranges.Estimated.Width
	site, root := *width.Site.Value(), *width.Root.Value()
	for count, got := range map[float64]float64{1: site, sites: root} {
		margin := quantile * math.Sqrt((rate-1)*size/(count*bytes))
		least := 2 * margin / (1 + margin)
		t.Logf("%v sites: %.4f wide, %.2f times the least", count, got, got/least)
		if got < least || got > 1.5*least {
			t.Errorf("the ranges of %v sites are %.4f wide, and the samples demand %.4f", count, got, least)
		}
	}
	if root > site/2.5 {
		t.Errorf("a site is %.4f wide, and nine are %.4f", site, root)
	}
}

func TestASeedFixesTheResultOfFeeds(t *testing.T) {
	const all = small + `paths: [{from: a, through: [b/s3], share: 50%}]
feeds: [{sites: 25%, by: sflow, sampling: 10, drops: 5%}, {sites: a/s1, by: ipfix, active_timeout: 2s, loss: 5%}]`
	var printed []string
	for range 2 {
		text, err := json.Marshal(tamper(t, all, func(*aggregate.Answer) {}))
		if err != nil {
			t.Fatal(err)
		}
		printed = append(printed, string(text))
	}
	if printed[0] != printed[1] {
		t.Errorf("one seed gave\n%s\n%s", printed[0], printed[1])
	}
}
