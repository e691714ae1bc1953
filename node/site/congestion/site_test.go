package congestion

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// Weather is a site's traffic. The signs are multiples of calm: 40 ms, 5% and 2%.
type weather struct {
	rate               float64 // sessions a second
	rtt, fins, resends float64
}

func calmAt(rate float64) weather { return weather{rate, 1, 1, 1} }

// A site feeds a detector with Poisson traffic.
type site struct {
	*Detector
	rng        *rand.Rand
	second     int64
	burst      uint32                     // segments that are lost together
	unanswered map[int64][]netip.AddrPort // by the second in which they become known
	also       func()                     // adds more to each second
}

func newSite(window time.Duration, seed uint64) *site { return siteOf(Config{Window: window}, seed) }

func siteOf(config Config, seed uint64) *site {
	return &site{New(config, Baselines{}), rand.New(rand.NewPCG(seed, 1)), 1.7e9, 1, map[int64][]netip.AddrPort{}, func() {}}
}

// host is the nth client of a /24.
func host(area, n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{byte(10 + area>>16), byte(area >> 8), byte(area), byte(n)}), 50000)
}

func prefix(area int) Area { return Area{Prefix: netip.PrefixFrom(host(area, 0).Addr(), 24)} }

// arrivals counts those of one second.
func arrivals(rng *rand.Rand, rate float64) (n int) {
	for at := rng.ExpFloat64(); at < rate; at += rng.ExpFloat64() {
		n++
	}
	return n
}

func (s *site) session(client netip.AddrPort, w weather) {
	d := flow.Delta{
		Client: client, HasRTT: true, RTT: time.Duration(w.rtt * 40e6 * math.Exp(0.4*s.rng.NormFloat64())),
		Sent: 4 * s.burst, Ended: 1, Down: flow.Counts{Bytes: 6000, Packets: 6},
	}
	if s.rng.Float64() < 0.08*w.resends {
		d.Resent = s.burst
	}
	if s.rng.Float64() < 0.05*w.fins {
		d.Ended = 0
		s.unanswered[s.second+10] = append(s.unanswered[s.second+10], client)
	}
	s.Add(&d)
}

// crowd adds a second of the sessions of one area's clients.
func (s *site) crowd(area, clients int, w weather) {
	for range arrivals(s.rng, w.rate) {
		s.session(host(area, s.rng.IntN(clients)), w)
	}
}

// step plays one second. The weather is that of 10,000 clients in areas 0 to 39.
func (s *site) step(w weather) State {
	for range arrivals(s.rng, w.rate) {
		s.session(host(s.rng.IntN(40), s.rng.IntN(250)), w)
	}
	s.also()
	for _, client := range s.unanswered[s.second] {
		s.Add(&flow.Delta{Client: client, Ended: 1, Unanswered: 1})
	}
	delete(s.unanswered, s.second)
	s.second++
	s.Close(s.second * 1e9)
	return s.Status().State
}

// run returns the states that the site went through, each once for each visit.
func (s *site) run(seconds int, w weather) (states []State) {
	for range seconds {
		states = append(states, s.step(w))
	}
	return slices.Compact(states)
}

func (s *site) expect(t *testing.T, seconds int, w weather, want ...State) {
	t.Helper()
	if got := s.run(seconds, w); !slices.Equal(got, want) {
		t.Fatalf("under %+v the states were %v, want %v: %+v", w, got, want, s.Status())
	}
}

// until counts the seconds until done, and gives up after a minute.
func (s *site) until(w weather, done func(Status) bool) (seconds int) {
	for ; seconds < 60 && !done(s.Status()); seconds++ {
		s.step(w)
	}
	return seconds
}

func (s *site) expectAreas(t *testing.T, want ...Area) {
	t.Helper()
	var got []Area
	for _, a := range s.Status().Areas {
		got = append(got, a.Area)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the raised areas are %v, want %v", got, want)
	}
}
