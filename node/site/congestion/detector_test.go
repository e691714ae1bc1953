package congestion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/site/flow"
)

func TestEachSignAsAtTheFestival(t *testing.T) {
	calm := newSite(time.Minute, 1)
	calm.expect(t, 300, calmAt(100), Learning, Normal)
	for name, c := range map[string]struct {
		load   weather
		state  State
		raised []string
	}{
		"RTT doubles":       {weather{100, 2, 1, 1}, Warning, []string{"rtt"}},
		"RTT 20 times":      {weather{100, 20, 1, 1}, Congested, []string{"rtt"}},
		"FIN-No-ACK":        {weather{100, 1, 1.5, 1}, Warning, []string{"fin_no_ack"}},
		"retransmissions":   {weather{100, 1, 1, 1.5}, Warning, []string{"retransmits"}},
		"both ratios":       {weather{100, 1, 1.5, 1.5}, Congested, []string{"fin_no_ack", "retransmits"}},
		"one ratio 5 times": {weather{100, 1, 1, 5}, Congested, []string{"retransmits"}},
		"all a little":      {weather{100, 1.1, 1.1, 1.1}, Normal, nil},
		"all better":        {weather{100, 0.2, 0.2, 0.2}, Normal, nil},
	} {
		s := newSite(time.Minute, 1)
		s.Detector = New(Config{}, calm.Baselines())
		states := s.run(90, c.load)
		if got := s.Status(); got.State != c.state || !slices.Equal(got.Raised(), c.raised) || !slices.IsSorted(states) {
			t.Errorf("%s: went through %v to %+v", name, states, got)
		}
		if s.run(80, calmAt(100)); s.Status().State != Normal {
			t.Errorf("%s: no recovery: %+v", name, s.Status())
		}
	}
}

func TestAShortWindowIsQuick(t *testing.T) {
	s := newSite(10*time.Second, 1)
	s.expect(t, 10, calmAt(1000), Learning, Normal)
	s.expect(t, 15, calmAt(1000), Normal)
	if s.run(3, weather{1000, 20, 1, 1}); s.Status().State != Congested {
		t.Errorf("3 s into the trouble: %+v", s.Status())
	}
}

func TestNoiseRaisesNothing(t *testing.T) {
	for seed, rate := range []float64{1, 10} {
		for _, window := range []time.Duration{10 * time.Second, time.Minute} {
			for _, burst := range []uint32{1, 25} {
				s := newSite(window, uint64(seed))
				s.burst = burst
				if states := s.run(400, calmAt(rate)); slices.Max(states) > Normal {
					t.Errorf("%v sessions a second, window %v, bursts of %d: %v", rate, window, burst, states)
				}
			}
		}
	}
}

func TestATideOfTrafficRaisesNothing(t *testing.T) {
	s := newSite(10*time.Second, 1)
	s.expect(t, 40, calmAt(200), Learning, Normal)
	s.expect(t, 20, calmAt(1000), Normal)
	s.expect(t, 30, calmAt(50), Normal)
	s.expect(t, 30, calmAt(0), Normal, NoData)
	if !s.Idle() || s.Status().Signs[RTT].HasValue || !s.Status().Signs[RTT].HasBaseline {
		t.Errorf("after the traffic: %+v", s.Status())
	}
}

func TestOneBadSecondRaisesNothing(t *testing.T) {
	s := newSite(time.Minute, 1)
	s.expect(t, 180, calmAt(5), Learning, Normal)
	s.expect(t, 1, weather{200, 10, 1, 12}, Normal)
	s.expect(t, 70, calmAt(5), Normal)
}

func TestARiseOfAFewMillisecondsIsNoise(t *testing.T) {
	s := newSite(10*time.Second, 1)
	s.expect(t, 30, weather{100, 0.001, 1, 1}, Learning, Normal)
	s.expect(t, 30, weather{100, 0.1, 1, 1}, Normal)
}

func TestHysteresis(t *testing.T) {
	s := newSite(10*time.Second, 1)
	s.expect(t, 30, calmAt(200), Learning, Normal)
	s.expect(t, 15, weather{200, 1.7, 1, 1}, Normal, Warning)
	s.expect(t, 15, weather{200, 2.75, 1, 1}, Warning)
	s.expect(t, 15, weather{200, 3.5, 1, 1}, Warning, Congested)
	s.expect(t, 15, weather{200, 2.75, 1, 1}, Congested)
	s.expect(t, 15, weather{200, 1.37, 1, 1}, Congested, Warning)
	s.expect(t, 15, calmAt(200), Warning, Normal)
	s.expect(t, 15, weather{200, 1.37, 1, 1}, Normal)
}

func TestTroubleIsNotLearntForADay(t *testing.T) {
	trouble := weather{50, 20, 1, 1}
	s := newSite(10*time.Second, 1)
	s.expect(t, 38, calmAt(50), Learning, Normal)
	before := s.Status().Signs[RTT].Baseline
	s.run(50, trouble)
	if got := s.Status(); got.State != Congested || math.Abs(got.Signs[RTT].Baseline/before-1) > 0.03 {
		t.Fatalf("the baseline was %v, and now: %+v", before, got)
	}

	s.Detector = New(Config{Window: 10 * time.Second}, s.Baselines())
	if s.run(5, trouble); s.Status().State != Congested {
		t.Fatalf("after a restart: %+v", s.Status())
	}
	s.second += 23 * 3600
	if s.run(20, trouble); s.Status().State != Congested {
		t.Fatalf("after 23 hours: %+v", s.Status())
	}
	s.second += 3600
	if s.run(20, trouble); s.Status().State != Normal || s.Status().Signs[RTT].Baseline < 15*before {
		t.Fatalf("after a day: %+v", s.Status())
	}
	s.Relearn()
	s.expect(t, 10, trouble, Learning, Normal)
}

func TestValuesAgreeWithARecount(t *testing.T) {
	const window = 7
	rng, d := rand.New(rand.NewPCG(1, 1)), New(Config{Window: window * time.Second}, Baselines{})
	bySecond := map[int64][]flow.Delta{}
	for end := int64(100); end < 1000; end += 1 + rng.Int64N(2)*rng.Int64N(2)*rng.Int64N(9) {
		for range rng.IntN(3) * rng.IntN(10) {
			delta := flow.Delta{HasRTT: true, RTT: time.Duration(rng.ExpFloat64() * 1e7), Ended: 1, Unanswered: rng.Uint32N(2), Sent: 5, Resent: rng.Uint32N(3)}
			bySecond[end] = append(bySecond[end], delta)
			d.Add(&delta)
		}
		d.Close(end * 1e9)
		var rtt summary.Histogram
		var n, unanswered, resent float64
		for second := end - window + 1; second <= end; second++ {
			for _, delta := range bySecond[second] {
				rtt.Add(uint64(delta.RTT))
				n, unanswered, resent = n+1, unanswered+float64(delta.Unanswered), resent+float64(delta.Resent)
			}
		}
		values, samples := []float64{rtt.Trimmed(summary.OnePercentTrim).Mean() / 1e6, unanswered / n, resent / (5 * n)}, []float64{n, n, 5 * n}
		for i, got := range d.Status().Signs {
			if i >= len(values) {
				break
			}
			if got.HasValue != (n > 0) || float64(got.Samples) != samples[i] || math.Abs(got.Value-values[i]) > 1e-9 {
				t.Fatalf("at %d s: %+v, want %v of %v samples", end, got, values[i], samples[i])
			}
		}
	}
}

func TestARestartInTroubleIsNoRecovery(t *testing.T) {
	trouble := weather{100, 1, 1.5, 1.5}
	s := newSite(time.Minute, 1)
	s.run(300, calmAt(100))
	s.run(120, trouble)
	stored := s.Baselines()

	s.Detector = New(Config{}, stored)
	if states := s.run(80, trouble); slices.Contains(states, Normal) || s.Status().State != Congested {
		t.Errorf("the states were %v", states)
	}
	s.Detector = New(Config{}, stored)
	clear(s.unanswered)
	s.expect(t, 60, calmAt(100), NoData, Normal)
}

// A feed that has stalled brings many seconds of sessions in each, with their overdue FINs. Areas have
// too few sessions for a plain count to show that, so they rely on being told.
func TestALateFeedRaisesNothing(t *testing.T) {
	for _, told := range []bool{false, true} {
		s := newSite(10*time.Second, 1)
		s.run(60, calmAt(100))
		s.run(30, calmAt(0))
		s.also = func() {
			for _, client := range s.unanswered[s.second+10] {
				s.Add(&flow.Delta{Client: client, Ended: 1, Unanswered: 1})
			}
			delete(s.unanswered, s.second+10)
		}
		for late := uint32(15); late > 0; late-- {
			if told {
				s.Overdue(late)
			}
			if s.step(calmAt(1500)) != Normal || told && s.Status().RaisedAreas > 0 {
				t.Fatalf("%+v", s.Status())
			}
		}
		s.also = func() {}
		if s.run(30, weather{100, 1, 10, 1}); !s.Status().Signs[FINNoACK].Raised {
			t.Errorf("a real rise is missed afterwards: %+v", s.Status())
		}
	}
}
