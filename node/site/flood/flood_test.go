package flood

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/packet"
)

const victim = "100.70.1.9"

// eachFeed runs a test on mirrors of both directions and of one, and on samples.
func eachFeed(t *testing.T, sites int, test func(*lab)) {
	for name, rate := range map[string]uint64{"mirror": 1, "one way": 1, "sampled": 1000} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, sites, rate)
			l.oneWay = name == "one way"
			test(l)
		})
	}
}

func TestAttacksAreRaisedInTimeWithTheirRatesAndEnd(t *testing.T) {
	tcp := func(flags, back packet.Flags) stream {
		return stream{from: anyone, to: victim, protocol: packet.TCP, toPort: 443, pps: 12000, perFlow: 2, size: 40,
			flags: flags, backPerFlow: 2, backSize: 40, backFlags: back}
	}
	attacks := map[string]struct {
		stream
		by       floodkey.Measure
		mirrored bool // samples cannot tell it from conversations
	}{
		"amplification":        {stream: reflected(victim, 12000)},
		"at IPv6":              {stream: reflected("2001:db8:1:2::9", 12000)},
		"a carpet":             {stream: reflected("100.72.16.0/20", 16000)},
		"a carpet of odd size": {stream: reflected("100.72.16.0/23", 16000)},
		"a small carpet":       {stream: reflected("100.72.16.16/28", 16000)},
		"a carpet at IPv6":     {stream: reflected("2001:db8:4::/46", 16000)},
		"SYNs, answered":       {stream: tcp(packet.SYN, packet.SYN|packet.ACK), by: floodkey.SYNs},
		"SYNs, refused":        {stream: tcp(packet.SYN, packet.RST|packet.ACK), by: floodkey.SYNs},
		"SYN+ACKs, refused":    {stream: tcp(packet.SYN|packet.ACK, packet.RST)},
		"ACKs, refused":        {stream: tcp(packet.ACK, packet.RST), mirrored: true},
		"large packets": {by: floodkey.Bytes, stream: stream{
			from: anyone, to: victim, protocol: packet.UDP, toPort: 80, pps: 12000, perFlow: 100, size: 9000}},
		"names, answered": {stream: stream{from: anyone, to: victim, protocol: packet.UDP, toPort: 53,
			pps: 12000, perFlow: 20, size: 70, backPerFlow: 20, backSize: 150}},
		"pings, answered": {stream: stream{from: anyone, to: victim, protocol: icmp,
			pps: 12000, perFlow: 20, size: 84, backPerFlow: 20, backSize: 84}},
	}
	for name, attack := range attacks {
		t.Run(name, func(t *testing.T) {
			eachFeed(t, 1, func(l *lab) {
				if attack.mirrored && l.rate > 1 {
					return
				}
				l.tracker.Hold = siteHold
				l.run(10, calm)
				l.run(4, calmWith(attack.stream))
				a := l.expect(13, attack.to)[0]
				l.expectRate(a, floodkey.Packets, attack.pps)
				l.expectRate(a, floodkey.Bytes, attack.pps*attack.size)
				if a.By != attack.by || a.Began != start+10 {
					l.t.Errorf("it is by %s, from second %d", a.By, a.Began-start)
				}
				l.run(12, calm)
				if len(l.ended) != 1 || l.ended[0].Ended < start+14 || l.ended[0].Ended > start+15 {
					l.t.Errorf("ended: %+v", l.ended)
				}
			})
		})
	}
}

func TestSurgesAreNoFloods(t *testing.T) {
	download := stream{from: server, to: victim, protocol: packet.TCP, fromPort: 443, pps: 80000, perFlow: 20000, size: 1500,
		flags: packet.ACK, old: true, backPerFlow: 10000, backSize: 52, backFlags: packet.ACK}
	change := func(st stream, f func(*stream)) stream {
		f(&st)
		return st
	}
	popular := change(download, func(st *stream) { st.to, st.perFlow, st.backPerFlow = "100.72.16.0/20", 200, 100 })
	quic := func(st *stream) { st.protocol, st.flags, st.backFlags = packet.UDP, 0, 0 }
	opening := stream{from: clients, to: server, protocol: packet.TCP, toPort: 443, pps: 6000, perFlow: 2, size: 60,
		flags: packet.SYN, backPerFlow: 2, backSize: 60, backFlags: packet.SYN | packet.ACK}
	surges := map[string][]stream{
		"a speed test":           {download},
		"a speed test over QUIC": {change(download, quic)},
		"a backup":               {change(download, func(st *stream) { st.fromPort, st.toPort = 0, 22 })},
		"a backup in a tunnel":   {change(change(download, quic), func(st *stream) { st.fromPort, st.toPort = 0, 51820 })},
		"a popular download":     {popular},
		"one over QUIC":          {change(popular, quic)},
		"a crowd that connects":  {opening, change(popular, func(st *stream) { st.to = clients })},
		"calls": {{from: "100.72.16.0/24", to: server, protocol: packet.UDP, toPort: 10000, pps: 15000, perFlow: 250, size: 900,
			old: true, backPerFlow: 250, backSize: 900}},
		"television": {{from: server, to: "239.1.1.1", protocol: packet.UDP, toPort: 5000, pps: 20000, perFlow: 20000, size: 1344}},
	}
	for name, streams := range surges {
		t.Run(name, func(t *testing.T) {
			eachFeed(t, 1, func(l *lab) {
				l.run(10, calm)
				l.run(6, calmWith(streams...))
				l.expect(0)
			})
		})
	}
}

func TestSlowHandshakesAreNoFlood(t *testing.T) {
	opened := stream{from: clients, to: server, protocol: packet.TCP, toPort: 443, pps: 15000, perFlow: 5, size: 200,
		flags: packet.SYN | packet.ACK | psh, backPerFlow: 5, backSize: 900, backFlags: packet.SYN | packet.ACK | psh}
	pending, late := opened, opened
	pending.pps, pending.perFlow, pending.size, pending.flags, pending.backPerFlow = 3000, 1, 60, packet.SYN, 0
	late.old, late.flags = true, packet.ACK|psh
	l := newLab(t, 1, 1)
	l.run(6, calmWith(opened))
	l.run(3, calmWith(pending, late))
	l.expect(0)
}

func TestAFewSamplesOfShortSessionsAreNoFlood(t *testing.T) {
	// Each visitor gets a SYN+ACK, a page and a last ACK.
	accepted := stream{from: server, to: "100.72.0.0/16", protocol: packet.TCP, fromPort: 443, pps: 4000, size: 60,
		flags: packet.SYN | packet.ACK}
	served := accepted
	served.pps, served.size, served.flags = 8000, 700, packet.ACK
	l := newLab(t, 4, 1000)
	l.run(35, calm)
	l.run(60, calmWith(accepted, served))
	l.expect(0)
}

func TestATideIsNoFloodAndARampIs(t *testing.T) {
	names := func(pps float64) stream {
		return stream{from: clients, to: resolver, protocol: packet.UDP, toPort: 53, pps: uint64(pps), perFlow: 500, size: 70}
	}
	eachFeed(t, 1, func(l *lab) {
		l.run(40, calmWith(names(4000)))
		l.run(120, func(s *labSite) {
			times := 1 + float64(l.second-40)/30
			s.calm(times)
			s.send(names(4000 * times))
		})
		l.expect(0)
	})
	for _, rate := range []uint64{1, 1000} {
		l := newLab(t, 1, rate)
		l.run(40, calm)
		l.run(900, func(s *labSite) { // to 9,000 a second in a quarter of an hour
			s.send(names(4000))
			ramp := reflected(victim, uint64(10*(l.second-40)))
			ramp.perFlow = 100
			s.send(ramp)
			if l.second < 45 {
				s.watch.Relearn()
			}
		})
		l.expect(40+800, victim)
	}
}

func TestACarpetThatNoSiteSeesWhole(t *testing.T) {
	const carpet = "100.72.16.0/20"
	t.Run("each has some of all of it", func(t *testing.T) {
		eachFeed(t, 4, func(l *lab) {
			l.run(10, calm)
			l.run(4, calmWith(reflected(carpet, 4000)))
			l.expectRate(l.expect(13, carpet)[0], floodkey.Packets, 16000)
		})
	})
	t.Run("each has its own stretch", func(t *testing.T) {
		l := newLab(t, 16, 1)
		l.run(6, calm)
		l.run(3, func(s *labSite) {
			calm(s)
			s.send(reflected(fmt.Sprintf("100.72.%d.0/24", 16+s.name[1]-'a'), 1000))
		})
		l.expectRate(l.expect(8, carpet)[0], floodkey.Packets, 16000)

		// Told of it, a site is flooded, and does not learn its part.
		s := l.sites[3]
		if len(s.open) != 0 {
			t.Fatalf("alone it has %+v", s.open)
		}
		s.watch.Tell([]netip.Prefix{prefixOf(carpet)})
		before := s.watch.usuals.at(blockOf(prefixOf("100.72.19.0/24")))
		l.run(3, func(s *labSite) { calmWith(reflected("100.72.19.0/24", 1000))(s) })
		if len(s.open) != 1 || s.open[0].Name() != carpet {
			t.Errorf("told, it has %+v", s.open)
		}
		if after := s.watch.usuals.at(blockOf(prefixOf("100.72.19.0/24"))); after[0] > 1.001*before[0] {
			t.Errorf("it has learnt from %v to %v", before, after)
		}
	})
	t.Run("most have too few samples to list", func(t *testing.T) {
		l := newLab(t, 60, 1000)
		l.run(6, calm)
		l.run(6, func(s *labSite) { s.send(reflected(victim, 1000)) })
		l.expectRate(l.expect(12, victim)[0], floodkey.Packets, 60000)
	})
	t.Run("rises that only share a prefix are none", func(t *testing.T) {
		l := newLab(t, 16, 1)
		l.run(6, calm)
		l.run(4, func(s *labSite) { s.send(reflected(fmt.Sprintf("100.72.%d.7", 16+s.name[1]-'a'), 1000)) })
		l.expect(0)
	})
}

func TestTwoAttacksAreTwo(t *testing.T) {
	for _, pair := range [][2]string{
		{victim, "100.70.1.8"}, {victim, "100.70.200.1"}, {victim, "2001:db8::1"},
		{"100.72.16.0/20", "100.72.128.0/20"}, {"100.72.16.0/20", "100.72.17.5"},
	} {
		t.Run(strings.Join(pair[:], " and "), func(t *testing.T) {
			eachFeed(t, 1, func(l *lab) {
				l.run(10, calm)
				l.run(6, calmWith(reflected(pair[0], 30000), reflected(pair[1], 20000)))
				both := l.expect(13, pair[:]...)
				l.expectRate(both[0], floodkey.Packets, 30000)
				l.expectRate(both[1], floodkey.Packets, 20000)
			})
		})
	}
}

func TestThinAttacksMakeNoFloodOfThePrefixThatHoldsThem(t *testing.T) {
	targets := []string{"2001:db8:900::1", "2001:db8:1900::1", "2001:db8:3900::/48", "10.65.28.105", "10.73.18.126"}
	l := newLab(t, 4, 1000)
	l.run(10, calm)
	l.run(60, func(s *labSite) {
		for _, target := range targets {
			s.send(reflected(target, 3000))
		}
	})
	l.expect(14, targets...)
}

func TestADozenAttacksInOneNetworkAreNoCarpet(t *testing.T) {
	eachFeed(t, 1, func(l *lab) {
		var targets []string
		var streams []stream
		for i := range 12 {
			targets = append(targets, fmt.Sprintf("10.%d.0.1", 20*i))
			streams = append(streams, reflected(targets[i], 20000))
		}
		l.run(10, calm)
		l.run(4, calmWith(streams...))
		l.expect(13, targets...)
	})
}

func TestAFloodOfRequestsNamesTheServerAlone(t *testing.T) {
	eachFeed(t, 1, func(l *lab) {
		l.run(10, calm)
		l.run(6, calmWith(stream{from: "100.72.0.0/16", to: resolver, protocol: packet.UDP, toPort: 53,
			pps: 18000, perFlow: 20, size: 70, backPerFlow: 20, backSize: 160}))
		l.expect(13, resolver)
	})
}

func TestPulsesAreOneAttack(t *testing.T) {
	eachFeed(t, 1, func(l *lab) {
		for range 4 {
			l.run(15, calm)
			l.run(3, calmWith(reflected(victim, 20000)))
		}
		l.run(32, calm)
		l.expect(18, victim)
		if len(l.ended) != 1 || l.ended[0].Ended < start+72 || l.ended[0].Ended > start+73 {
			l.t.Errorf("ended: %+v", l.ended)
		}
	})
}

func TestABusyTargetIsJudgedByItsOwnRate(t *testing.T) {
	busy := stream{from: clients, to: resolver, protocol: packet.UDP, toPort: 53, pps: 30000, perFlow: 1000, size: 70}
	more := func(pps uint64) stream {
		st := busy
		st.pps = pps
		return st
	}
	eachFeed(t, 1, func(l *lab) {
		l.run(35, calmWith(busy))
		l.run(5, calmWith(more(60000)))
		l.expect(0)
		l.run(3, calmWith(more(330000)))
		l.expectRate(l.expect(43, resolver)[0], floodkey.Packets, 300000)
	})
}

func TestASiteThatStartsInAFlood(t *testing.T) {
	busy := stream{from: clients, to: resolver, protocol: packet.UDP, toPort: 53, pps: 30000, perFlow: 1000, size: 70}
	plain := stream{from: anyone, to: victim, protocol: packet.UDP, toPort: 80, pps: 20000, perFlow: 500, size: 100}
	syns := stream{from: anyone, to: victim, protocol: packet.TCP, toPort: 80, pps: 20000, perFlow: 500, size: 40, flags: packet.SYN}
	for name, blatant := range map[string]stream{"amplification": reflected(victim, 20000), "SYNs": syns} {
		t.Run(name, func(t *testing.T) {
			eachFeed(t, 1, func(l *lab) {
				l.run(40, calmWith(busy, blatant))
				l.expect(3, victim)
				if open := l.tracker.Open(); len(open) != 1 || open[0].Seen != start+40 {
					l.t.Errorf("open: %+v", open)
				}
			})
		})
	}
	t.Run("any, after a restart", func(t *testing.T) {
		eachFeed(t, 1, func(l *lab) {
			l.run(61, calmWith(busy))
			s, memory := l.sites[0], &Memory{}
			stored, err := json.Marshal(s.watch.Memory())
			if err != nil || json.Unmarshal(stored, memory) != nil {
				l.t.Fatal(err, string(stored))
			}
			s.watch = NewWatch(s.name, memory, start+61)
			l.run(10, calmWith(busy, plain))
			l.expectRate(l.expect(64, victim)[0], floodkey.Packets, 20000)

			// The next restart goes on with the same attack, until the operator calls it usual.
			raised := s.open[0].Raised
			s.watch = NewWatch(s.name, s.watch.Memory(), start+71)
			l.run(15, calmWith(busy, plain))
			if len(s.open) != 1 || s.open[0].Raised != raised {
				l.t.Errorf("open: %+v", s.open)
			}
			s.watch.Relearn()
			l.run(12, calmWith(busy, plain))
			if len(s.open) != 0 {
				l.t.Errorf("relearnt: %+v", s.open)
			}
		})
	})
}

func TestSettingsMaskAndDirections(t *testing.T) {
	l := newLab(t, 1, 1)
	l.mask = mask.Keeping(22, 44)
	l.settings = NewSettings(
		Rule{Least: Rates{floodkey.Packets: 8000}},
		Rule{Prefix: prefixOf("10.0.0.0/8"), Exempt: true},
		Rule{Prefix: prefixOf("10.1.0.0/16"), Least: Rates{floodkey.Packets: 500}},
		Rule{Prefix: prefixOf("192.0.2.0/22"), Least: Rates{floodkey.Packets: 50000}},
	)
	in, out := reflected(victim, 9000), reflected("2001:db8:ffff::1", 9000)
	in.direction, out.direction = flowkey.In, flowkey.Out
	l.run(10, calm)
	l.run(51, func(s *labSite) {
		calm(s)
		if l.second > 57 {
			calmWith(in, out, reflected("10.2.0.1", 9000), reflected("10.1.0.1", 600),
				reflected("192.0.2.1", 9000), reflected("203.0.113.1", 7000))(s)
		}
	})
	found := l.expect(61, "100.70.0.0/22", "2001:db8:fff0::/44", "10.1.0.0/22")
	if found[0].Direction != flowkey.In || found[1].Direction != flowkey.Out || found[2].Direction != 0 {
		t.Errorf("directions: %+v", found)
	}
	stored, _ := json.Marshal(l.sites[0].watch.Memory())
	if shown := fmt.Sprint(l.answer.Top, string(stored)); l.mask.CheckText(shown) != nil {
		t.Errorf("under the mask: %s", shown)
	}
}

func TestTablesStayBoundedAmongScatteredDestinations(t *testing.T) {
	l := newLab(t, 1, 1)
	scattered := stream{from: victim, to: "0.0.0.0/1", protocol: packet.UDP, toPort: 53, pps: 160000, perFlow: 4, size: 60}
	l.run(6, calm)
	l.run(2, func(s *labSite) {
		calmWith(reflected(victim, 12000), scattered, reflected("100.72.16.0/20", 16000))(s)
		if d := s.watch.Detector; len(d.tally.open) > MaxDestinations || d.usuals.table.Len() > MaxUsual {
			t.Errorf("%d destinations, and %d usual rates", len(d.tally.open), d.usuals.table.Len())
		}
	})
	l.expectRate(l.expect(8, victim, "100.72.16.0/20")[0], floodkey.Packets, 12000)
}

func TestOverlapDoesNotDoubleARate(t *testing.T) {
	a := answerOf(1, map[string]uint64{"10.0.0.0/20": 3000, "10.0.0.0/21": 1500, "10.0.8.0/21": 1500})
	a.Sites = 2
	if found := Rises(a, nil); len(found) != 1 || !found[0].Sure || found[0].Name() != "10.0.0.0/20" {
		t.Errorf("apart: %+v", found)
	}
	a.Overlapping = append(a.Overlapping, "a", "b")
	rise := Rises(a, nil)[0]
	if r := rise.Rates[floodkey.Packets]; rise.Sure || r.Lo > 3000 || r.Hi < 6000 {
		t.Errorf("overlapping: %+v", r)
	}
}

func answerOf(tick aggregate.Tick, packets map[string]uint64) *aggregate.Answer {
	a := &aggregate.Answer{Tick: tick, Sites: 3}
	for target, rate := range packets {
		k := aggregate.KeyRange{Key: target + " packets"}
		k.Lo, k.Hi = rate, rate
		a.Top = append(a.Top, k)
	}
	return a
}

func TestAnAttackKeepsItsIdentity(t *testing.T) {
	var tracker Tracker
	var changes []Attack
	for i, rises := range []map[string]uint64{
		{"10.0.0.0/19": 2000}, {"10.0.0.0/20": 9000}, {"10.0.0.0/20": 9000}, {"10.0.0.0/21": 9000},
		{"10.0.0.0/22": 6000, "10.0.12.0/22": 6000}, {"10.0.0.0/20": 3000}, {"10.0.0.0/20": 1000},
	} {
		changes = append(changes, tracker.Observe(answerOf(aggregate.Tick(100+i), rises), nil)...)
	}
	partial := answerOf(200, nil)
	partial.Sites = 2
	changes = append(changes, tracker.Observe(partial, nil)...)
	if len(changes) != 1 || changes[0].Raised != 101 {
		t.Fatalf("while a site is missing: %+v", changes)
	}
	a := tracker.Observe(answerOf(201, nil), nil)[0]
	if a.Name() != "10.0.0.0/20" || a.Began != 99 || a.Ended != 105 || a.Peak.Rates[floodkey.Packets].Estimate != 12000 {
		t.Errorf("%+v", a)
	}
}

func TestALongAttackThatMovesIsNamedWhereItIs(t *testing.T) {
	for _, c := range []struct {
		from, to string
		id       uint64
	}{{"10.0.0.7", "10.0.0.0/24", 1}, {"10.0.0.0/23", "10.0.0.0/24", 1}, {"10.0.0.0/24", "10.0.0.7", 2}} {
		var tracker Tracker
		for tick := range aggregate.Tick(645) {
			rises := map[string]uint64{c.from: 90000}
			if tick >= 600 {
				rises = map[string]uint64{c.to: 9000}
			}
			tracker.Observe(answerOf(start+tick, rises), nil)
		}
		if open := tracker.Open(); len(open) != 1 || open[0].Name() != c.to || open[0].ID != c.id {
			t.Errorf("from %s to %s: %+v", c.from, c.to, open)
		}
	}
}

func TestKeysReadBack(t *testing.T) {
	for _, text := range []string{"192.0.2.1 packets", "192.0.2.0/23 kB in", "2001:db8::/46 syns transit"} {
		key, ok := floodkey.Parse(strings.ToUpper(text))
		if got := (floodkey.Kind{}).Format(string(key.Append(nil))); !ok || got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
	for _, text := range []string{"", "192.0.2.1", "192.0.2.1 bits", "192.0.2.1 kB up", "host packets"} {
		if _, ok := floodkey.Parse(text); ok || (floodkey.Kind{}).Format(text)[0] != '"' {
			t.Errorf("%q passes for a key", text)
		}
	}
}
