package surge

import (
	"time"

	"github.com/treeline-net/treeline/testnet/traffic"
)

// scripts are the scenes. Each innocent one has more packets a second than the smallest attacks.
var scripts = []struct {
	name  string
	ipv6  bool
	write func(*stage) []*Scene
}{
	{"ntp", false, amplification(123, 440, 30_000)},
	{"dns-ipv6", true, amplification(53, 1232, 16_000)},
	{"syn", false, synFlood},
	{"syn-ipv6", true, silentFlood(syn)},
	{"ack", false, silentFlood(ack)},
	{"botnet", false, botnet},
	{"carpet", false, carpet},
	{"carpet-ipv6", true, carpet},
	{"pulse", false, pulse},
	{"ramp", false, ramp},
	{"two", false, twoAtOnce},
	{"dns-queries", false, queryFlood},

	{"speed-test", false, speedTest},
	{"speed-test-quic-ipv6", true, quicSpeedTest},
	{"backup", false, backup},
	{"download", false, popularDownload(transfer{flows: 2000, perAck: 2})},
	{"download-quic", false, popularDownload(transfer{flows: 2000, perAck: 10, quic: true})},
	{"two-paths", false, twoPaths},
	{"tide", false, tide},
	{"crowd", false, flashCrowd},
	{"resolver", false, resolver},
	{"video-call", false, videoCall},
	{"live-stream-ipv6", true, popularDownload(transfer{flows: 500, perAck: 4})},
}

// reflected is replies that nobody asked for, from 3,000 servers through all the sites.
func (st *stage) reflected(to end, port, payload uint16) talk {
	return between(to, st.hosts(st.Remote, 3000, port), anySite).each(0, step{reply: true, payload: payload})
}

func amplification(port, payload uint16, perSecond float64) func(*stage) []*Scene {
	return func(st *stage) []*Scene {
		st.add(perSecond, st.lasting(20), st.reflected(st.theHost(anyPort), port, payload))
		return st.attackOnTheHost()
	}
}

// synFlood is at a server that answers each SYN, as one with cookies does.
func synFlood(st *stage) []*Scene {
	st.add(2*16_000, st.lasting(20), between(st.forged(anyPort), st.theHost(443), atSite(2)).each(0, handshake[:2]...))
	return st.attackOnTheHost()
}

func silentFlood(flags uint8) func(*stage) []*Scene {
	return func(st *stage) []*Scene {
		st.add(20_000, st.lasting(20), between(st.forged(anyPort), st.theHost(443), anySite).each(0, step{flags: flags}))
		return st.attackOnTheHost()
	}
}

// botnet is 500 hosts that forge nothing. Each keeps sending full datagrams to QUIC's port, and gets no answer.
func botnet(st *stage) []*Scene {
	const bots = 500
	e := between(st.hosts(st.Remote, 1<<40, anyPort), st.theHost(443), anySite)
	st.add(20_000, st.lasting(20), repeating(bots, e.each(0, step{payload: datagram})))
	return st.attackOnTheHost()
}

// carpet has 4,000 packets a second at each site, and next to none for any one address.
func carpet(st *stage) []*Scene {
	st.add(16_000, st.lasting(20), st.reflected(st.hosts(st.Local, 1<<40, anyPort), 389, 1200))
	return st.attackOn(st.Local)
}

// pulse is on for 3 s in every 10, four times.
func pulse(st *stage) []*Scene {
	lasts := st.lasting(33)
	pulsing := func(at time.Duration) float64 {
		if (at-st.Since)%(10*time.Second) >= 3*time.Second {
			return 0
		}
		return lasts(at)
	}
	st.add(25_000, pulsing, st.reflected(st.theHost(anyPort), 11211, 1400))
	return st.attackOnTheHost()
}

func ramp(st *stage) []*Scene {
	st.Gradual = true
	st.add(25_000, st.rising(60), between(st.forged(anyPort), st.theHost(27015), anySite).each(0, step{payload: 500}))
	return st.attackOnTheHost()
}

// twoAtOnce is two kinds of attack, on two hosts of one network.
func twoAtOnce(st *stage) []*Scene {
	other := *st
	for n := uint64(0); other.host.As4()[2] == st.host.As4()[2]; n++ {
		other.host = within(st.Local, st.luck('t', n))
	}
	st.Name, other.Name = "two: ssdp", "two: syn"
	return append(amplification(1900, 300, 20_000)(st), silentFlood(syn)(&other)...)
}

// fromOneServer is the scene's host as a client, at one site.
func (st *stage) fromOneServer(port uint16) ends {
	return between(st.theHost(anyPort), st.hosts(st.Remote, 1, port), atSite(1))
}

// speedTest fills 1 Gbit/s.
func speedTest(st *stage) []*Scene {
	st.carry(82_000, st.lasting(10), transfer{ends: st.fromOneServer(8080), flows: 4, perAck: 2})
	return st.innocent()
}

func quicSpeedTest(st *stage) []*Scene {
	st.carry(40_000, st.lasting(10), transfer{ends: st.fromOneServer(443), flows: 1, perAck: 10, quic: true})
	return st.innocent()
}

// backup is sent to the scene's host, whose network card merges segments and so acknowledges few.
func backup(st *stage) []*Scene {
	e := between(st.hosts(st.Remote, 1, anyPort), st.theHost(22), atSite(3))
	st.carry(30_000, st.lasting(30), transfer{ends: e, flows: 1, perAck: 16, upload: true})
	return st.innocent()
}

// subscribers fetch from a few servers, through all the sites.
func (st *stage) subscribers() ends {
	return between(st.hosts(st.Local, 3000, anyPort), st.hosts(st.Remote, 8, 443), anySite)
}

func popularDownload(t transfer) func(*stage) []*Scene {
	return func(st *stage) []*Scene {
		own := t
		own.ends = st.subscribers()
		st.carry(24_000, st.lasting(20), own)
		return st.innocent()
	}
}

// twoPaths is a download that comes in by one site, while its ACKs leave by another.
func twoPaths(st *stage) []*Scene {
	e := st.fromOneServer(443)
	e.up = atSite(2)
	st.carry(24_000, st.lasting(15), transfer{ends: e, flows: 1, perAck: 2})
	return st.innocent()
}

// tide is a morning within a minute: ten times the night's traffic, half of it QUIC.
func tide(st *stage) []*Scene {
	morning := st.rising(60)
	growing := func(at time.Duration) float64 { return 0.1 + 0.9*morning(at) }
	overQUIC := st.subscribers()
	overQUIC.server = st.hosts(st.Remote, 200, 443)
	st.carry(10_000, growing, transfer{ends: st.subscribers(), flows: 500, perAck: 2})
	st.carry(10_000, growing, transfer{ends: overQUIC, flows: 500, perAck: 10, quic: true})
	return st.innocent()
}

// flashCrowd is 16,000 visitors a second, who each complete a handshake, fetch a page and close.
func flashCrowd(st *stage) []*Scene {
	const visitors, request, page = 16_000, 400, segment
	visit := []step{
		{flags: syn},
		{reply: true, flags: syn | ack, ack: 1},
		{flags: ack, seq: 1, ack: 1, trips: 1},
		{flags: psh | ack, seq: 1, ack: 1, payload: request, trips: 1},
		{reply: true, flags: fin | psh | ack, seq: 1, ack: 1 + request, payload: page, trips: 1},
		{flags: fin | ack, seq: 1 + request, ack: 2 + page, trips: 2},
		{reply: true, flags: ack, seq: 2 + page, ack: 2 + request, trips: 2},
	}
	e := between(st.hosts(st.Remote, 1<<40, anyPort), st.theHost(443), anySite)
	st.add(float64(visitors*len(visit)), st.lasting(10), e.each(visitors/25, visit...))
	return st.innocent()
}

// queries go from their usual rate to 18,000 a second, and the scene's host answers them all.
func (st *stage) queries(usual float64) {
	const peak = 18_000
	e := between(st.hosts(st.Remote, 20_000, anyPort), st.theHost(53), atSite(0))
	busy := st.lasting(20)
	st.add(2*peak, func(at time.Duration) float64 { return max(busy(at), usual/peak) },
		e.each(0, step{payload: 45}, step{reply: true, payload: 160}))
}

// resolver is busy, and gets busier.
func resolver(st *stage) []*Scene {
	st.queries(7000)
	return st.innocent()
}

// queryFlood differs from resolver only in how far it rises. Real demand that jumped so would look the same.
func queryFlood(st *stage) []*Scene {
	st.queries(1000)
	return st.attackOnTheHost()
}

// videoCall is 60 people who join a conference server. Each sends it 300 packets a second, and gets as many.
func videoCall(st *stage) []*Scene {
	const people = 60
	e := between(st.hosts(st.Remote, 1<<40, anyPort), st.theHost(10000), anySite)
	frames := e.each(0, step{payload: 1100}, step{reply: true, payload: 1100})
	st.add(2*300*people, st.lasting(20), repeating(2*people, frames))
	return st.innocent()
}

// repeating has a talk begin again after so many packets.
func repeating(packets uint64, t talk) talk {
	return func(n uint64) (traffic.Packet, int) { return t(n % packets) }
}

// usual is the traffic that the sites have all the time.
func (st *stage) usual() *Scene {
	st.Name = "usual traffic"
	st.carry(2000, always, transfer{ends: st.subscribers(), flows: 200, perAck: 2})
	return &st.Scene
}
