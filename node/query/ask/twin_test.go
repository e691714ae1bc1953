package ask

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

// naive computes a value, and what its keys are ranked by.
func naive(value string, events []event) (result, rank float64, known bool) {
	var bytes, sent, resent float64
	var rtts []float64
	sources := map[string]bool{}
	for _, e := range events {
		bytes, sent, resent = bytes+float64(e.Up.Bytes), sent+float64(e.Sent), resent+float64(e.Resent)
		sources[e.Client.Addr().String()] = true
		if e.HasRTT {
			rtts = append(rtts, float64(e.RTT.Microseconds())/1000)
		}
	}
	switch {
	case value == "bytes":
		return bytes, bytes, true
	case value == "distinct:src":
		return float64(len(sources)), float64(len(sources)), true
	case value == "retransmits":
		return resent / sent, resent, sent > 0
	case len(rtts) == 0:
		return 0, 0, false
	}
	slices.Sort(rtts)
	return rtts[(len(rtts)*90+99)/100-1], float64(len(rtts)), true
}

// traffic has keys that are heavy at one site, and some that are light at all.
func traffic(rng *rand.Rand, place int) (events []event) {
	for range 250 {
		dst := 1000*(place+1) + int(rng.ExpFloat64()*4)
		if rng.IntN(3) == 0 {
			dst = rng.IntN(12)
		}
		src := rng.IntN(40)
		e := sent(rng.Int64N(seconds), src, dst, 40+rng.Uint64N(1400))
		e.Client = netip.AddrPortFrom(address(src), uint16(40000+place)) // so that no two sites have one flow
		e.Sent, e.Resent = 1+rng.Uint32N(9), rng.Uint32N(2)
		e.RTT, e.HasRTT = time.Duration(1+rng.IntN(300))*time.Millisecond, rng.IntN(2) == 0
		events = append(events, e)
	}
	return events
}

func TestAnswersAgreeWithANaiveTwin(t *testing.T) {
	const seed = 1
	rng := rand.New(rand.NewPCG(seed, 0))
	l := newLab(t, "a/s0", "a/s1", "a/x/s2", "a/x/s3", "b/s4", "b/s5")
	passed := map[dht.Site][]event{}
	for place, name := range l.names {
		passed[name] = traffic(rng, place)
		l.keep(name, passed[name], nil)
	}
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	for i := range 32 {
		since, until := 10*rng.Int64N(3), 40+10*rng.Int64N(3)
		sharp := rng.IntN(4) > 0
		if !sharp {
			since, until = since+rng.Int64N(10), until-rng.Int64N(10)
		}
		typed := &treelinev1.Question{
			Value: []string{"bytes", "distinct:src", "retransmits", "rtt_p90"}[i%4],
			By:    pick("dst", "dst", "dst,src", "site", "dst,site", ""), Zone: pick("/", "/", "a", "b/s4"),
			Since: format(epoch + since), Until: format(epoch + until), Step: pick("", "20s"), Limit: 1 + rng.Uint32N(5),
		}
		l.Dead = nil
		if rng.IntN(3) == 0 {
			l.Dead = dht.Set{l.names[1+rng.IntN(3)]}
		}
		t.Run(fmt.Sprint(seed, typed, l.Dead), func(t *testing.T) {
			a, all, byKey := l.ask(typed), []event{}, map[string][]event{}
			zone := l.Shape.Sites(dht.Vertex(typed.GetZone()))
			for _, name := range zone.Minus(l.Dead) {
				for _, e := range passed[name] {
					if since <= e.at && e.at < until {
						key := strings.NewReplacer("dst", e.Server.Addr().String(), "src", e.Client.Addr().String(),
							"site", string(name)).Replace(typed.GetBy())
						all, byKey[key] = append(all, e), append(byKey[key], e)
					}
				}
			}
			if c := a.GetCoverage(); int(c.GetSites()) != len(zone.Minus(l.Dead)) || int(c.GetExpected()) != len(zone) {
				t.Errorf("the coverage is %v", c)
			}
			judgeRow(t, a, a.GetTotal(), all, sharp)
			if typed.GetBy() != "" {
				judgeKeys(t, a, byKey, int(typed.GetLimit()), sharp)
			}
		})
	}
}

func judgeKeys(t *testing.T, a *treelinev1.FlowAnswer, byKey map[string][]event, limit int, sharp bool) {
	ranks := map[string]float64{}
	for key, events := range byKey {
		if _, rank, _ := naive(a.GetValue(), events); rank > 0 {
			ranks[key] = rank
		}
	}
	best := slices.SortedFunc(maps.Values(ranks), func(a, b float64) int { return cmp.Compare(b, a) })
	var listed []float64
	for _, row := range a.GetTop() {
		key := strings.Join(row.GetKeys(), ",")
		judgeRow(t, a, row, byKey[key], sharp)
		if ranks[key] > 0 {
			listed = append(listed, ranks[key])
		}
		delete(ranks, key)
	}
	if sharp && (!slices.Equal(listed, best[:min(limit, len(best))]) || len(a.GetWideBy()) > 0) {
		t.Errorf("it lists %v, wide by %v, and the largest are %v", listed, a.GetWideBy(), best)
	}
	for key, rank := range ranks {
		if rank > a.GetFloor() {
			t.Errorf("%s has %v, over the floor of %v", key, rank, a.GetFloor())
		}
	}
}

func judgeRow(t *testing.T, a *treelinev1.FlowAnswer, row *treelinev1.Row, events []event, sharp bool) {
	judge := func(what any, got *treelinev1.Range, want float64, known bool) {
		wide := sharp && a.GetUnit() != "ms" && got.GetHi()-got.GetLo() > 1e-9
		if known && (!holds(got, want) || wide) || !known && sharp && got != nil {
			t.Errorf("%v, %v: got %v, want %v (known: %v)", row.GetKeys(), what, got, want, known)
		}
	}
	whole, _, known := naive(a.GetValue(), events)
	judge("in all", row.GetWhole().GetRange(), whole, known)
	peak := math.Inf(-1)
	for i, step := range a.GetSteps() {
		since, until := step.GetSince().GetSeconds()-epoch, step.GetUntil().GetSeconds()-epoch
		outside := func(e event) bool { return e.at < since || e.at >= until }
		want, _, known := naive(a.GetValue(), slices.DeleteFunc(slices.Clone(events), outside))
		judge(i, row.GetSeries()[i].GetRange(), want, known)
		if a.GetRateUnit() != "" {
			want *= 8 / float64(until-since)
		}
		if known {
			peak = max(peak, want)
		}
	}
	// Of under twenty steps, the 95th percentile is the peak.
	if near := func(r *treelinev1.Range) bool {
		return holds(r, peak*(1-1e-12)) || holds(r, peak) || holds(r, peak*(1+1e-12))
	}; peak >= 0 && (!near(row.GetPeak()) || !near(row.GetP95())) {
		t.Errorf("%v: got the peak %v and p95 %v, want %v", row.GetKeys(), row.GetPeak(), row.GetP95(), peak)
	}
}
