package congestion

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

const linkRate = 100e6

// udp gives some clients of area 0 equal parts of a share of the link, for one second.
func (s *site) udp(first, clients int, share float64) {
	for n := range clients {
		bytes := uint64(share * linkRate / 8 / float64(clients))
		s.Add(&flow.Delta{Client: host(0, first+n), Down: flow.Counts{Bytes: bytes, Packets: bytes / 1200}})
	}
}

func TestWhatAFullLinkMeans(t *testing.T) {
	none, well, slower := calmAt(0), calmAt(60), weather{60, 2, 1, 1}
	for name, c := range map[string]struct {
		crowd, one float64 // the shares of the link that 20 clients take, and that one does
		tcp        weather
		want       State
		advice     []Advice
	}{
		"UDP with room":                       {0.7, 0, none, Normal, nil},
		"UDP fills it":                        {0.97, 0, none, Congested, nil},
		"one client is alone on it":           {0, 3, none, Normal, nil},
		"one fills it, and the rest are mute": {0.1, 0.87, none, Unjudged, []Advice{CheckFiller}},
		"one floods it":                       {0.1, 1.3, none, Congested, nil},
		"one fills it, and the rest do well":  {0, 0.95, well, Normal, nil},
		"one fills it, and the rest suffer":   {0, 0.95, slower, Congested, nil},
		"many fill it, and do well":           {0.95, 0, well, Warning, nil},
		"it has room, and clients suffer":     {0.5, 0, slower, Warning, nil},
	} {
		s := siteOf(Config{Window: 12 * time.Second, Capacity: Capacity{Down: linkRate}}, 1)
		s.also = func() { s.udp(0, 20, 0.3) }
		s.expect(t, 40, calmAt(c.tcp.rate), Learning, Normal)
		s.also = func() {
			s.udp(0, 20*int(math.Ceil(c.crowd)), c.crowd)
			s.udp(200, 1, c.one)
		}
		s.run(20, c.tcp)
		e, _ := s.Explain(Area{})
		if e.State != c.want || !slices.Equal(e.Advice, c.advice) || e.Signs[UtilisationUp].HasValue {
			t.Errorf("%s: %+v", name, e.Verdict)
		}
		if got := e.Signs[UtilisationDown].Value; math.Abs(got-c.crowd-c.one) > 0.04 {
			t.Errorf("%s: the utilisation is %v", name, got)
		}
		if top := e.Fillers[0]; c.one > 0 && (top.Client.Addr() != host(0, 200).Addr() || math.Abs(top.Down/linkRate-c.one) > 0.01) {
			t.Errorf("%s: it is filled by %+v", name, top)
		}
	}
}

func TestExportsAreJudgedByCapacity(t *testing.T) {
	capacityOf := func(a Area) Capacity { return map[Area]Capacity{prefix(0): {Down: linkRate}}[a] }
	s := siteOf(Config{CapacityOf: capacityOf}, 1)
	s.also = func() {
		for n := range 20 { // from outside to served addresses, whichever end looks like the client
			traffic := flow.Counts{Bytes: linkRate / 8 / 20, Packets: 500}
			s.AddLoad(&flow.Delta{Client: host(7, 1), Server: host(0, n), Direction: flowkey.In, Up: traffic})
		}
	}
	s.expect(t, 20, calmAt(0), Unjudged)
	s.expectAreas(t, prefix(0))
	if got := s.Status(); !slices.Equal(got.Advice, []Advice{StateCapacity, CapturePackets}) || got.Areas[0].Suffering != 20 {
		t.Errorf("%+v", got)
	}
	s.SetLinks([]Link{{"a", 0.2, 0.1}, {"b", 0.5, 0.1}})
	s.expect(t, 3, calmAt(0), Normal)
	s.SetLinks([]Link{{"a", 0.99, 0.1}, {"b", 0.5, 0.1}})
	if s.expect(t, 3, calmAt(0), Congested); s.Status().Link != "a" {
		t.Errorf("%+v", s.Status())
	}
}

func TestSampledExportsNeitherHideNorInventAFullLink(t *testing.T) {
	play := func(oneIn, share float64) []State {
		s := siteOf(Config{Capacity: Capacity{Down: linkRate}}, 1)
		bytes := 1500 * oneIn
		s.also = func() {
			for range arrivals(s.rng, share*linkRate/8/bytes) {
				s.AddLoad(&flow.Delta{
					Client: host(0, s.rng.IntN(250)), Down: flow.Counts{Bytes: uint64(bytes), Packets: uint64(oneIn)},
					DownVariance: flow.Variance{Bytes: bytes * bytes},
				})
			}
		}
		s.run(90, calmAt(0))
		return s.run(900, calmAt(0))
	}
	if got := play(1000, 0.7); !slices.Equal(got, []State{Normal}) {
		t.Errorf("at 70%%: %v", got)
	}
	if got := play(1000, 1); !slices.Equal(got, []State{Congested}) {
		t.Errorf("when full: %v", got)
	}
	if got := play(10_000, 1); slices.Contains(got, Normal) {
		t.Errorf("when full, with few samples: %v", got)
	}
}

func TestNormalNeedsSignsThatCoverTheTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		second func(*site)
		want   State
		advice Advice
	}{
		"a trickle": {func(s *site) { s.udp(0, 1, 1e-4) }, NoData, ""},
		"UDP alone": {func(s *site) { s.udp(0, 20, 0.5) }, Unjudged, StateCapacity},
		"a few TCP clients beside it": {func(s *site) {
			s.udp(0, 100, 0.5)
			s.crowd(1, 5, calmAt(3))
		}, Unjudged, StateCapacity},
		"a capacity for the lighter way": {func(s *site) {
			s.site.load.pipe = newPipe(Capacity{Up: linkRate})
			s.udp(0, 20, 0.5)
		}, Unjudged, StateCapacity},
		"one address": {func(s *site) { s.crowd(0, 1, calmAt(20)) }, Unjudged, SeeMoreClients},
		"one direction": {func(s *site) {
			s.Add(&flow.Delta{Client: host(0, s.rng.IntN(99)), Sent: 50, Down: flow.Counts{Bytes: 7e4, Packets: 50}})
		}, Unjudged, CaptureBothWays},
	} {
		s := newSite(10*time.Second, 1)
		s.also = func() { c.second(s) }
		s.run(40, calmAt(0))
		if got := s.Status(); got.State != c.want || c.advice != "" && (got.Advice[0] != c.advice || c.advice.Text() == "") {
			t.Errorf("%s: %+v", name, got.Verdict)
		}
	}
}

func TestOneQueueIsOneSign(t *testing.T) {
	s, queue := newSite(10*time.Second, 1), time.Duration(0)
	s.also = func() {
		for n := range 20 {
			rtt := 30*time.Millisecond + queue
			s.Add(&flow.Delta{Client: host(0, n), HasRTT: true, RTT: rtt, HasQUICRTT: true, QUICRTT: rtt, HasDelay: true, Delay: queue})
		}
	}
	s.expect(t, 90, calmAt(0), Learning, Normal)
	queue = 25 * time.Millisecond
	s.expect(t, 20, calmAt(0), Normal, Warning)
	if got := s.Status(); !slices.Equal(got.Raised(), []string{"rtt", "delay", "quic_rtt"}) || got.Signs[Delay].Value != 25 || got.Suffering != 20 {
		t.Errorf("%+v", got)
	}
}

func TestABacklogFillsNoLinkAndALagHidesNone(t *testing.T) {
	s := siteOf(Config{Capacity: Capacity{Down: linkRate}}, 1)
	play := func(seconds int, share float64, from, to uint32) []State {
		s.also = func() {
			for late := from; late+1 > to; late-- {
				if late > 0 {
					s.Overdue(late)
				}
				s.udp(0, 20, share)
			}
		}
		return s.run(seconds, calmAt(0))
	}
	for _, stall := range []uint32{7, 33, 85} {
		play(30, 0.8, 0, 0)
		play(int(stall), 0, 0, 0)
		if got := append(play(1, 0.8, stall, 0), play(30, 0.8, 0, 0)...); slices.Max(got) != Normal {
			t.Errorf("after a stall of %d s: %v", stall, got)
		}
	}
	if play(30, 0.95, 5, 5); s.Status().State != Congested {
		t.Errorf("always 5 s late: %+v", s.Status())
	}
}
