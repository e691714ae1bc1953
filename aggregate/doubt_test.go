package aggregate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Each event of a site stands for one sample, and its name gives the rate and the loss of each second.
var samplers = map[dht.Site]struct{ rate, lost uint64 }{
	"a/whole": {1, 0}, "a/dense": {10, 0}, "a/x/sparse": {1000, 0}, "a/x/sparser": {1000, 0}, "b/lossy": {1, 700}, "b/whole": {1, 0},
}

func varianceOf(e event, rate uint64) float64 {
	return float64(e.amount) * float64(e.amount) * (1 - 1/float64(rate))
}

func sampledCluster(t *testing.T, seed uint64) *cluster {
	keyed := specOf("keyed", aggregate.Keyed, precision.Tolerance{Share: 0.002, Relative: 0.02})
	keyed.Threshold, keyed.Window = 0.02, 8*time.Second
	var sites []dht.Site
	for site := range samplers {
		sites = append(sites, site)
	}
	c := newCluster(t, seed, []aggregate.Spec{keyed}, sites...)
	c.traffic = func(site dht.Site, _ aggregate.Tick) []event {
		rate := samplers[site].rate
		events := make([]event, 40+c.rng.IntN(20))
		for i := range events {
			key := int(1 / (c.rng.Float64() + 0.02))
			events[i] = event{fmt.Sprint("k", key), rate * []uint64{60, 1500, 700}[key%3]}
			if rate == 1 {
				events[i] = event{fmt.Sprint("k", key+2), 1e6}
			}
		}
		return events
	}
	c.doubt = func(w *aggregate.Window, site dht.Site, tick aggregate.Tick, events []event) {
		s := samplers[site]
		w.Miss(aggregate.Loss{Through: tick, Lost: s.lost})
		if s.rate > 1 {
			w.Sample(0, 1500*s.rate)
			for _, e := range events {
				w.AddKeyVariance([]byte(e.key), varianceOf(e, s.rate))
			}
		}
	}
	return c
}

// centralRanges is the doubts' naive twin: what one place that had all samples would say.
// The key "" stands for the total, and "unseen" has had no sample.
func centralRanges(c *cluster, a *aggregate.Answer) map[string]precision.Range {
	counted, variances := map[string]uint64{"unseen": 0}, map[string]float64{}
	var weight, lost uint64
	for _, site := range a.Coverage {
		s := samplers[site]
		if s.rate > 1 {
			weight = max(weight, 1500*s.rate)
		}
		lost += s.lost // a site that has just started may have had just one second
		for _, e := range c.oracle[reading{site, a.Metric, a.Window, a.Tick}].events {
			for _, key := range []string{"", e.key} {
				counted[key] += e.amount
				variances[key] += varianceOf(e, s.rate)
			}
		}
	}
	ranges := map[string]precision.Range{}
	for key, amount := range counted {
		ranges[key] = precision.Sampled(precision.Exactly(amount), 0.999999*variances[key], weight).Widen(0, lost)
	}
	return ranges
}

func TestDoubtsReachEveryAnswerThroughFaults(t *testing.T) {
	zones := []dht.Vertex{dht.Root, "a", "a/x", "b", "a/dense"}
	for seed := range *seeds / 2 {
		c := sampledCluster(t, seed)
		c.inspect = func(a *aggregate.Answer) {
			if a.Sites == 0 {
				return
			}
			got := map[string]precision.Range{"": {Lo: uint64(a.Values[0].Lo), Hi: uint64(a.Values[0].Hi)}}
			for _, k := range a.Top {
				got[k.Key] = k.Range
			}
			for key, want := range centralRanges(c, a) {
				r, listed := got[key]
				if !listed {
					r = precision.Range{Hi: a.Floor}
				}
				if !r.Contains(want) {
					t.Fatalf("seed %d: %q in %s is %v, and its samples demand %v", seed, key, a.Zone, r, want)
				}
			}
		}
		for _, zone := range zones {
			c.ask("a/whole", "keyed", zone)
		}
		for range 30 {
			c.run(time.Second)
			c.sever(c.pipes[c.rng.IntN(len(c.pipes))])
		}
		if c.judged < 100 {
			t.Errorf("seed %d gave only %d answers", seed, c.judged)
		}
	}
}

func TestDoubtsWidenLittleMoreThanTheSamplesDemand(t *testing.T) {
	c := sampledCluster(t, 1)
	for _, zone := range []dht.Vertex{dht.Root, "b", "b/whole"} {
		c.ask("a/whole", "keyed", zone)
	}
	c.run(30 * time.Second)
	a := c.answer("keyed", dht.Root)
	central := centralRanges(c, a)
	for _, k := range a.Top {
		budget := 0.002*a.Values[0].Hi + 0.02*float64(k.Hi)
		if want := central[k.Key]; float64(k.Width()) > 1.3*float64(want.Width())+budget {
			t.Errorf("%s is %v, and its samples demand only %v", k.Key, k.Range, want)
		}
	}
	for zone, want := range map[dht.Vertex]struct {
		confidence float64
		causes     []aggregate.Cause
	}{
		dht.Root:  {0.999, []aggregate.Cause{"sampling", "budget", "loss"}},
		"b":       {1, []aggregate.Cause{"loss"}}, // its sites are quiet, and so exact
		"b/whole": {1, nil},
	} {
		a := c.answer("keyed", zone)
		if a.Confidence != want.confidence || !slices.Equal(a.Causes, want.causes) || !a.WithinTolerance || len(a.Top) < 3 {
			t.Errorf("%s has confidence %v, the causes %v, %d keys, and is within tolerance: %t",
				zone, a.Confidence, a.Causes, len(a.Top), a.WithinTolerance)
		}
	}
}

func TestALossCountsOnceInEachWindowThatHoldsASecondOfIt(t *testing.T) {
	for _, kind := range []aggregate.Kind{aggregate.Sum, aggregate.Distribution} {
		spec := specOf("m", kind, precision.Tolerance{})
		spec.Every = 2 * time.Second
		w := aggregate.NewWindow(spec, epoch-4)
		w.Close(epoch)
		w.Miss(aggregate.Loss{Through: epoch + 3, Lost: 70, Spurious: 5})
		for tick := aggregate.Tick(epoch + 2); tick <= epoch+8; tick += 2 {
			fill(w, []event{{"k", 100}})
			w.Close(tick)
			a, counted, lossy := w.Answer("a"), float64(min(tick-epoch, 4)*50), tick < epoch+8
			want := aggregate.Value{Name: "amount", Unit: aggregate.Count, Total: true, Known: true, Lo: counted, Hi: counted}
			if lossy {
				want.Lo, want.Hi = counted-5, counted+70
			}
			if kind == aggregate.Sum && a.Values[0] != want || kind == aggregate.Distribution && lossy != (a.Sites == 0) {
				t.Errorf("at %d it covers %d sites and has %v", tick-epoch, a.Sites, a.Values)
			}
		}
	}
}

func TestExactReadingsCarryTheirDoubts(t *testing.T) {
	spec := specOf("m", aggregate.Keyed, precision.Tolerance{})
	var readings []aggregate.Report
	for _, site := range []dht.Site{"a", "b"} {
		w := aggregate.NewWindow(spec, epoch-4)
		w.Sample(0, 1.5e6)
		for range 200 {
			w.AddKey([]byte("k"), 1e5)
			w.AddKeyVariance([]byte("k"), 1e10)
		}
		w.Close(epoch)
		readings = append(readings, w.Read(site, []string{"k", "unseen"}))
	}
	a, err := aggregate.Combine(spec, dht.Root, epoch, dht.Set{"a", "b"}, readings, []string{"k", "unseen"})
	want := []aggregate.KeyRange{
		{Key: "k", Range: precision.Sampled(precision.Exactly(4e7), 4e12, 1.5e6)},
		{Key: "unseen", Range: precision.Sampled(precision.Range{}, 0, 1.5e6)},
	}
	if err != nil || !slices.Equal(a.Top, want) || a.Confidence != precision.Confidence {
		t.Errorf("got %+v, %v; want %v", a, err, want)
	}
}
