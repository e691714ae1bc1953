package flood

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

const start = aggregate.Tick(1_000_020)

func floodSpec() aggregate.Spec {
	for _, spec := range builtin.Specs(time.Minute) {
		if spec.Name == builtin.Floods {
			return spec
		}
	}
	panic("no metric of floods")
}

// A lab is some sites, and a tracker of their sum.
type lab struct {
	t        *testing.T
	rng      *rand.Rand
	rate     uint64 // one packet in so many is sampled
	oneWay   bool   // mirrors see each direction apart
	settings *Settings
	mask     mask.Mask
	sites    []*labSite
	roster   dht.Set
	second   int // the open one, from 0
	answer   *aggregate.Answer
	tracker  Tracker
	raised   []Attack
	ended    []Attack
}

type labSite struct {
	*lab
	name   dht.Site
	watch  *Watch
	window *aggregate.Window
	open   []Attack
}

func newLab(t *testing.T, sites int, rate uint64) *lab {
	l := &lab{t: t, rng: rand.New(rand.NewPCG(1, rate)), rate: rate}
	for i := range sites {
		name := dht.Site(fmt.Sprintf("s%c%d", 'a'+min(i, 25), i))
		l.roster = append(l.roster, name)
		l.sites = append(l.sites, &labSite{lab: l, name: name, watch: NewWatch(name, nil, start), window: aggregate.NewWindow(floodSpec(), 0)})
	}
	return l
}

// run plays some seconds, in each of which every site is given its traffic.
func (l *lab) run(seconds int, traffic func(s *labSite)) {
	l.t.Helper()
	for range seconds {
		tick := start + aggregate.Tick(l.second) + 1
		var readings []aggregate.Report
		for _, s := range l.sites {
			s.watch.Follow(l.settings, l.mask, len(l.sites))
			traffic(s)
			if l.rate > 1 {
				s.window.Sample(0, l.rate*3/2)
			}
			s.watch.Fill(s.window, Second{})
			s.window.Close(tick)
			s.open = s.watch.Track(s.window)
			readings = append(readings, s.window.Read(s.name, nil))
		}
		spec := floodSpec()
		spec.Traffic = false // these sites take no samples of flows, to show that they share none
		a, err := aggregate.Combine(spec, dht.Root, tick, l.roster, readings, nil)
		if err != nil {
			l.t.Fatal(err)
		}
		if l.rate > 1 {
			a.Sampled = uint64(len(l.sites))
		}
		l.answer = api.DecodeAnswer(api.EncodeAnswer(a, 0))
		for _, attack := range l.tracker.Observe(l.answer, l.settings) {
			if attack.Ended == 0 {
				l.raised = append(l.raised, attack)
			} else {
				l.ended = append(l.ended, attack)
			}
		}
		l.second++
	}
}

// A stream is packets a second, in flows of some packets each, and what comes back.
type stream struct {
	from, to         string // prefixes
	protocol         uint8
	fromPort, toPort uint16 // 0 is random
	pps, perFlow     uint64
	size             uint64
	flags            packet.Flags
	old              bool // its flows began in earlier seconds
	direction        flowkey.Direction

	backPerFlow, backSize uint64
	backFlags             packet.Flags
}

func (l *lab) addressIn(prefix netip.Prefix) netip.Addr {
	b := blockOf(prefix)
	if b.bits < 64 {
		b.hi |= l.rng.Uint64() >> b.bits
	}
	b.lo |= l.rng.Uint64() >> (max(b.bits, 64) - 64)
	b.bits = 128
	return b.prefix().Addr()
}

func prefixOf(text string) netip.Prefix {
	k, _ := floodkey.Parse(text + " packets")
	return k.Target
}

func (s *labSite) send(st stream) {
	from, to, perFlow := prefixOf(st.from), prefixOf(st.to), max(st.perFlow, 1)
	end := func(prefix netip.Prefix, port uint16) netip.AddrPort {
		if port == 0 && st.protocol != icmp {
			port = uint16(32768 + s.rng.IntN(28000))
		}
		return netip.AddrPortFrom(s.addressIn(prefix), port)
	}
	next := func(up, down uint64) *flow.Delta {
		d := &flow.Delta{
			Client: end(from, st.fromPort), Server: end(to, st.toPort), Protocol: st.protocol, Direction: st.direction,
			Up: flow.Counts{Packets: up, Bytes: up * st.size}, Down: flow.Counts{Packets: down, Bytes: down * st.backSize},
			UpMarks:   flowkey.Marks{Known: flowkey.Captured, TCPFlags: uint8(st.flags)},
			DownMarks: flowkey.Marks{Known: flowkey.Captured, TCPFlags: uint8(st.backFlags)},
		}
		if s.rate == 1 {
			d.UpBegins, d.DownBegins = !st.old, !st.old
		} else {
			d.UpVariance.Packets, d.DownVariance.Packets = float64(up*(s.rate-1)), float64(down*(s.rate-1))
			d.UpVariance.Bytes = d.UpVariance.Packets * float64(st.size*st.size)
			d.DownVariance.Bytes = d.DownVariance.Packets * float64(st.backSize*st.backSize)
		}
		if d.Client.Port() < d.Server.Port() { // as the flow table takes it
			d.Client, d.Server, d.Up, d.Down = d.Server, d.Client, d.Down, d.Up
			d.UpMarks, d.DownMarks, d.UpVariance, d.DownVariance = d.DownMarks, d.UpMarks, d.DownVariance, d.UpVariance
			d.Direction = d.Direction.Reverse()
		}
		return d
	}
	flows := st.pps / perFlow
	if s.rate > 1 {
		for range s.samples(st.pps) {
			s.watch.Add(next(s.rate, 0), Sample)
		}
		for range s.samples(flows * st.backPerFlow) {
			s.watch.Add(next(0, s.rate), Sample)
		}
		return
	}
	for range flows {
		if s.oneWay {
			s.watch.Add(next(perFlow, 0), Mirror)
			s.watch.Add(next(0, st.backPerFlow), Mirror)
		} else {
			s.watch.Add(next(perFlow, st.backPerFlow), Mirror)
		}
	}
}

// samples is a Poisson number.
func (l *lab) samples(packets uint64) (n int) {
	for left := float64(packets)/float64(l.rate) - l.rng.ExpFloat64(); left > 0; left -= l.rng.ExpFloat64() {
		n++
	}
	return n
}

const (
	clients, resolver, server = "100.64.0.0/12", "100.80.0.53", "198.51.100.80"
	anyone                    = "0.0.0.0/1"
	psh                       = packet.Flags(8)
)

// calm is downloads, names and scans, at some multiple of their usual rate.
func (s *labSite) calm(times float64) {
	at := func(pps float64) uint64 { return uint64(math.Round(times * pps)) }
	s.send(stream{
		from: "198.51.100.0/24", to: clients, protocol: packet.TCP, fromPort: 443, pps: at(20000), perFlow: 2000, size: 1400,
		flags: packet.ACK, old: true, backPerFlow: 1000, backSize: 52, backFlags: packet.ACK,
	})
	s.send(stream{from: clients, to: resolver, protocol: packet.UDP, toPort: 53, pps: at(20), size: 70, backPerFlow: 1, backSize: 150})
	s.send(stream{from: anyone, to: clients, protocol: packet.TCP, toPort: 23, pps: at(20), size: 40, flags: packet.SYN})
}

func calm(s *labSite) { s.calm(1) }

func reflected(to string, pps uint64) stream {
	// Flows of many packets keep the tests quick, and are judged the same.
	return stream{from: anyone, to: to, protocol: packet.UDP, fromPort: 123, pps: pps, perFlow: 20, size: 468}
}

func calmWith(streams ...stream) func(*labSite) {
	return func(s *labSite) {
		calm(s)
		for _, st := range streams {
			s.send(st)
		}
	}
}

// expect holds that just these targets have been raised, by a second, and gives the attacks in that order.
func (l *lab) expect(by int, targets ...string) []Attack {
	l.t.Helper()
	var attacks []Attack
	for _, target := range targets {
		for _, a := range l.raised {
			if a.Name() == target && a.Raised <= start+aggregate.Tick(by) {
				attacks = append(attacks, a)
			}
		}
	}
	if len(attacks) != len(targets) || len(l.raised) != len(targets) {
		for _, a := range l.raised {
			l.t.Logf("%s at %d: %+v", a.Name(), a.Raised-start, a.Rates)
		}
		l.t.Fatalf("want %q by second %d; the last answer is %v", targets, by, l.answer.Top)
	}
	return attacks
}

func (l *lab) expectRate(a Attack, m floodkey.Measure, truth uint64) {
	l.t.Helper()
	r := a.Rates[m]
	narrow := l.rate > 1 || r.Hi-r.Lo < 0.25*float64(truth)
	if r.Lo > float64(truth) || r.Hi < float64(truth) || !narrow {
		l.t.Errorf("%s has %+v %s a second, and truly %d", a.Name(), r, m, truth)
	}
}
