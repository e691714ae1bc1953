package congestion

import (
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

func TestOneCellIsNamedAndItsSiteIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		clients int
		trouble weather
	}{
		"a queue":           {100, weather{2, 10, 1, 1}},
		"among few clients": {6, weather{2, 15, 1, 1}},
		"loss":              {100, weather{4, 1, 1, 12}},
	} {
		t.Run(name, func(t *testing.T) {
			s, cell := newSite(time.Minute, 1), calmAt(c.trouble.rate)
			s.also = func() { s.crowd(99, c.clients, cell) }
			s.expect(t, 180, calmAt(48), Learning, Normal)
			cell = c.trouble
			if took := s.until(calmAt(48), func(s Status) bool { return s.RaisedAreas > 0 }); took > 30 {
				t.Errorf("it took %d s", took)
			}
			s.expect(t, 60, calmAt(48), Normal)
			s.expectAreas(t, prefix(99))
			e, _ := s.Explain(prefix(99))
			if e.State != Congested || e.Clients > c.clients || 2*e.Suffering < e.Clients || len(e.Sufferers) != min(e.Suffering, MaxNamed) {
				t.Errorf("%+v", e)
			}

			s.Detector = New(Config{}, s.Baselines())
			if s.step(calmAt(48)); !s.Status().Resuming {
				t.Error("a restart passes for the area's recovery")
			}
			s.run(60, calmAt(48))
			s.expectAreas(t, prefix(99))
			cell = calmAt(2)
			s.run(90, calmAt(48))
			s.expectAreas(t)
		})
	}
}

func TestNoSingleClientRaisesAnything(t *testing.T) {
	ipv6 := func(n int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 14: byte(n >> 8), byte(n)}), 50000)
	}
	for _, others := range []float64{0.2, 20} {
		for _, client := range []func(int) netip.AddrPort{func(int) netip.AddrPort { return host(0, 7) }, ipv6} {
			s, w := newSite(time.Minute, 1), calmAt(1)
			s.also = func() {
				s.crowd(0, 10, calmAt(others))
				for n := range int(w.rate) {
					s.session(client(n), w)
					s.Add(&flow.Delta{Client: client(n), HasDelay: true, Delay: time.Duration(w.rtt) * 10 * time.Millisecond})
				}
			}
			s.run(240, calmAt(0))
			w = weather{30, 100, 20, 12}
			for range 90 {
				if s.step(calmAt(0)) > Normal || s.Status().RaisedAreas > 0 {
					t.Fatalf("%+v", s.Status())
				}
			}
			e, _ := s.Explain(Area{})
			if e.Suffering != 1 || !e.Sufferers[0].Client.Contains(client(0).Addr()) || e.Fillers[0].Client != e.Sufferers[0].Client {
				t.Errorf("%+v", e)
			}
		}
	}
}

func TestFarClientsTakingOverRaiseNothing(t *testing.T) {
	s, far := newSite(time.Minute, 1), weather{1, 8, 1, 1}
	s.also = func() { s.crowd(99, 250, far) }
	s.expect(t, 180, calmAt(30), Learning, Normal)
	far.rate = 30
	s.expect(t, 120, calmAt(1), Normal)
	far.rtt *= 10
	if took := s.until(calmAt(1), func(s Status) bool { return s.State == Congested }); took > 10 {
		t.Errorf("their own trouble took %d s", took)
	}
}

func TestAreasAreNamedAsChosen(t *testing.T) {
	station := netip.MustParseAddr("192.0.2.7")
	v4 := flow.Delta{Client: host(3, 9), UpMarks: flowkey.Marks{VLAN: 12}}
	v6 := flow.Delta{Client: netip.MustParseAddrPort("[2001:db8:1:2::3]:9")}
	mobile := flow.Delta{Client: host(3, 9), UpRoute: &flowkey.Route{GTP: true, SrcTunnel: station}}
	byStation := func(_, s netip.Addr, _ uint16) string { return map[netip.Addr]string{station: "the fair"}[s] }
	for _, c := range []struct {
		namer namer
		want  [3]string
	}{
		{namer{}, [3]string{"10.0.3.0/24", "2001:db8:1::/48", "192.0.2.7"}},
		{namer{Areas: Areas{VLAN: true}}, [3]string{"vlan:12", "2001:db8:1::/48", "192.0.2.7"}},
		{namer{Areas: Areas{IPv4: 22, IPv6: 64}}, [3]string{"10.0.0.0/22", "2001:db8:1:2::/64", "10.0.0.0/22"}},
		{namer{Areas: Areas{Group: byStation}}, [3]string{"10.0.3.0/24", "2001:db8:1::/48", "the fair"}},
		{namer{mask: mask.Keeping(16, 32)}, [3]string{"10.0.0.0/16", "2001:db8::/32", "192.0.0.0/16"}},
	} {
		for i, d := range []*flow.Delta{&v4, &v6, &mobile} {
			got := c.namer.of(d.Client.Addr(), d)
			if got.String() != c.want[i] || ParseArea(c.want[i]) != got || !c.namer.names(got) {
				t.Errorf("got %v, want %s", got, c.want[i])
			}
		}
	}
}

// Clients wander among more areas than there is room for. The polls must still agree with a recount of their ballots.
func TestEachClientHasOneVote(t *testing.T) {
	s := siteOf(Config{Window: 12 * time.Second, MaxAreas: 5, Areas: Areas{VLAN: true}}, 1)
	for second := range 300 {
		for range s.rng.IntN(2) * s.rng.IntN(80) {
			vlan := flowkey.Marks{VLAN: uint16(1 + second/40 + s.rng.IntN(1+s.rng.IntN(8)))}
			s.Add(&flow.Delta{Client: host(0, second/3+s.rng.IntN(60)), UpMarks: vlan, HasRTT: true, RTT: time.Duration(s.rng.ExpFloat64() * 5e7)})
		}
		s.step(calmAt(0))
		want, present := map[*poll]int32{}, map[*load]int{}
		for row := range s.clients.End() {
			who := s.clients.At(row)
			b, where := who.ballots[RTT], s.areas.at(who.area)
			if !s.clock.holds(who.seen) {
				continue
			}
			want[&s.site.polls[RTT]]++
			present[&s.site.load]++
			if b.settled != 0 {
				want[&s.settled[RTT]]++
			}
			if where != nil {
				want[&where.polls[RTT]]++
				present[&where.load]++
			}
		}
		places := []*place{&s.site}
		for _, a := range s.areas.rows {
			places = append(places, &a.place)
		}
		for i, p := range places {
			votes, clients := p.polls[RTT].window(&s.clock).count, p.load.clients(&s.clock, maxSlots)
			if votes != want[&p.polls[RTT]] || clients != present[&p.load] {
				t.Fatalf("at %d s, place %d has %d votes of %d clients, want %d of %d", second, i, votes, clients, want[&p.polls[RTT]], present[&p.load])
			}
		}
		if got := s.settled[RTT].window(&s.clock).count; got != want[&s.settled[RTT]] {
			t.Fatalf("at %d s there are %d settled votes, want %d", second, got, want[&s.settled[RTT]])
		}
	}
}

func TestPastTheLimitTheQuietestAreMerged(t *testing.T) {
	s, newcomer := siteOf(Config{MaxAreas: 10}, 1), 0.0
	s.also = func() {
		for area := range 15 {
			s.crowd(area, 50, calmAt(0.2))
		}
		s.crowd(99, 100, calmAt(newcomer))
	}
	s.run(120, calmAt(0))
	newcomer = 5
	s.run(30, calmAt(0))
	_, known := s.Explain(prefix(99))
	others, _ := s.Explain(Others)
	if got := s.Status(); !known || got.AreaCount != 11 || got.Merged == 0 || got.Merged != others.Clients {
		t.Errorf("the busy area is known: %v; %+v", known, got)
	}
}

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// spoof adds SYNs from new sources, which the server answers.
func (s *site) spoof(sources int) {
	for range sources {
		one := flow.Counts{Bytes: 60, Packets: 1}
		s.Add(&flow.Delta{Client: host(1<<16+s.rng.IntN(1<<23), s.rng.IntN(256)), Opened: 1, Ended: 1, Up: one, Down: one})
	}
}

func TestASpoofedFloodEvictsNothing(t *testing.T) {
	s := siteOf(Config{Window: 10 * time.Second, CapacityOf: func(Area) Capacity { return Capacity{Down: 1e9} }}, 1)
	s.run(40, calmAt(100))
	s.also = func() { s.spoof(2000) }
	s.expect(t, 15, calmAt(100), Normal)
	filler := flow.Delta{Client: host(500, 1), Down: flow.Counts{Bytes: 1e7, Packets: 1e4}}
	s.Add(&filler)
	s.step(calmAt(100))
	e, _ := s.Explain(Area{})
	if s.Status().AreaCount != 40 || s.clients.strangers > freeStrangers+1 || e.Fillers[0].Client.Addr() != filler.Client.Addr() {
		t.Errorf("%d areas and %d strangers: %+v", s.Status().AreaCount, s.clients.strangers, e.Fillers)
	}
	if !slices.Contains(s.run(10, weather{100, 10, 1, 1}), Congested) {
		t.Error("the flood hides a queue")
	}
}

func TestADeltaAllocatesNothing(t *testing.T) {
	s := newSite(time.Minute, 1)
	s.run(5, calmAt(100))
	d := flow.Delta{Client: netip.MustParseAddrPort("[2001:db8::1]:9"), HasRTT: true, RTT: 4e7, HasDelay: true, Sent: 3, Ended: 1}
	add := func() {
		for range 100 {
			s.Add(&d)
		}
	}
	if n := testing.AllocsPerRun(10, add); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkFullSite fills the tables of areas and of clients, with all signs. An operation is one
// second with 10,000 deltas. It fails if the memory, with the stored baselines, is over 50 MB.
func BenchmarkFullSite(b *testing.B) {
	before, s, n := heap(), newSite(time.Minute, 1), 0
	s.also = func() {
		for range 10_000 {
			n++
			rtt := time.Duration(3e7 + s.rng.IntN(2e7))
			s.Add(&flow.Delta{
				Client: host(n%DefaultMaxAreas, s.rng.IntN(10)), Sent: 9, Ended: 1,
				RTT: rtt, QUICRTT: rtt, Delay: rtt / 9, HasRTT: true, HasQUICRTT: true, HasDelay: true,
			})
		}
	}
	s.run(125, calmAt(0))
	for b.Loop() {
		s.step(calmAt(0))
	}
	stored := s.Baselines().Areas
	mb := float64(heap()-before) / 1e6
	runtime.KeepAlive(stored)
	b.ReportMetric(mb, "MB")
	b.ReportMetric(float64(len(stored))/1e6, "stored-MB")
	if mb > 50 || s.Status().AreaCount != DefaultMaxAreas || s.clients.Len() != MaxClients {
		b.Errorf("%d areas and %d clients in %.1f MB", s.Status().AreaCount, s.clients.Len(), mb)
	}
}

// BenchmarkSpoofedFlood has an operation of 5 million new sources in 100 s.
func BenchmarkSpoofedFlood(b *testing.B) {
	s := newSite(time.Minute, 1)
	s.run(180, calmAt(10))
	before := heap()
	s.also = func() { s.spoof(50_000) }
	for b.Loop() {
		s.run(100, calmAt(10))
	}
	b.ReportMetric(float64(heap()-before)/1e6, "MB")
	b.ReportMetric(float64(s.Status().AreaCount), "areas")
}

func TestOneResentSegmentIsNotTheWorstSuffering(t *testing.T) {
	s := newSite(time.Minute, 1)
	s.run(240, calmAt(100))
	s.run(60, weather{100, 1, 1, 5})
	unlucky, starved := netip.MustParseAddrPort("10.0.0.1:1"), netip.MustParseAddrPort("10.0.0.2:1")
	s.also = func() {
		s.Add(&flow.Delta{Client: unlucky, HasRTT: true, RTT: 40 * time.Millisecond, Sent: 1, Resent: 1})
		s.Add(&flow.Delta{Client: starved, HasRTT: true, RTT: 40 * time.Millisecond, Sent: 1000, Resent: 700})
	}
	s.step(weather{100, 1, 1, 5})
	if e, _ := s.Explain(Area{}); len(e.Sufferers) == 0 || e.Sufferers[0].Client.Addr() != starved.Addr() {
		t.Errorf("%+v", e.Sufferers)
	}
}
