package congestion

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
)

func TestBaselinesComeBackWholeOrNotAtAll(t *testing.T) {
	s := newSite(10*time.Second, 1)
	s.run(40, calmAt(100))
	stored := s.Baselines()
	again := New(Config{}, stored)
	again.siteStale = true
	if again.Baselines() != stored || again.Status().AreaCount != 40 || stored.Check() != nil {
		t.Errorf("after a restart: %+v", again.Status())
	}
	for i := range len(stored.Site) {
		flipped := []byte(stored.Site)
		flipped[i] ^= 1
		if (Baselines{Site: string(flipped)}).Check() == nil || (Baselines{Areas: stored.Areas[:i+1]}).Check() == nil {
			t.Fatalf("damage at byte %d passes", i)
		}
	}
	if n := New(Config{Areas: Areas{IPv4: 22}}, stored).Status().AreaCount; n != 0 {
		t.Errorf("%d areas of another choice are kept", n)
	}
	masked := Config{Window: 10 * time.Second, Mask: mask.Keeping(16, 32)}
	s.Detector = New(masked, stored)
	if got := s.Baselines(); got.Areas != "" || got.Site != stored.Site {
		t.Errorf("under a mask: %q", got)
	}
	s.run(10, calmAt(100))
	if e, _ := New(masked, s.Baselines()).Explain(ParseArea("10.0.0.0/16")); !e.Signs[RTT].HasBaseline {
		t.Error("a restart loses the baselines of masked areas")
	}
}

func TestFormat2StaysAsItIs(t *testing.T) {
	part, _ := hex.DecodeString("020000000000000000000000000000010b0031302e302e372e302f32340000c8420000a8400000803e0000003e0000204210323a93")
	e, _ := New(Config{}, Baselines{Areas: string(part)}).Explain(prefix(7))
	if rtt := e.Signs[RTT]; !rtt.HasBaseline || rtt.Baseline != 40 || e.Signs[Delay].HasBaseline {
		t.Errorf("%+v", e)
	}
}

func TestTheFirstReleasesBaselinesCount(t *testing.T) {
	const n = 1e6
	rtt := Format1{Sum: 43 * n, Samples: n, Scatter: 17 * 17 * n, Squares: 43 * 43 * n}
	ratio := func(p float64) Format1 {
		return Format1{Sum: p * n, Samples: n, Scatter: p * (1 - p) * n, Squares: p * p * n}
	}

	s := newSite(time.Minute, 1)
	s.Detector = New(Config{}, FromFormat1(rtt, ratio(0.05), ratio(0.02)))
	if got := s.Status().Signs; got[RTT].Baseline != 43 || math.Abs(got[Retransmits].Baseline-0.02) > 1e-6 {
		t.Fatalf("%+v", got)
	}
	s.expect(t, 130, calmAt(50), Normal)

	rtt.RaisedSince = s.second * 1e9
	s.Detector = New(Config{}, FromFormat1(rtt, ratio(0.05), ratio(0.02)))
	if states := s.run(130, weather{50, 2, 1, 1}); !slices.Equal(states, []State{NoData, Warning}) {
		t.Errorf("an upgrade in trouble: %v", states)
	}
}
