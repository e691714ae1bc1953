package traffic

import (
	"math/rand/v2"
	"net/netip"
	"time"
)

const (
	clientsPerSite = 1 << 12
	servers        = 1 << 14
	firstPort      = 1 << 14 // of clients; above every service's

	udpShare = 0.15

	reflectors = 200 // the least busy of the servers
)

// An instant is nanoseconds since the Unix epoch, in whole microseconds as pcap holds them.
type instant int64

func (t instant) after(d time.Duration) instant { return t + instant(d.Truncate(time.Microsecond)) }
func (t instant) second() int64                 { return int64(t) / int64(time.Second) }

// A plan is all that is due in one second.
type plan struct {
	packets []packet // in no order
	totals  Totals   // only those that the packets do not show by themselves
}

// A planner decides all of a flow's packets when it begins, and files each
// under the second in which it is due.
type planner struct {
	random           *rand.Rand
	site             int
	clients, servers *rand.Zipf
	ports            [clientsPerSite]uint16 // how many each client has used

	plans map[int64]*plan // no further ahead than the longest flow
	spare []packet        // the room of the last plan that was taken
}

func newPlanner(random *rand.Rand, site int) *planner {
	return &planner{
		random: random, site: site, plans: map[int64]*plan{},
		// The first client has about 6% of the flows, and the tenth 2%.
		clients: rand.NewZipf(random, 1.5, 8, clientsPerSite-1),
		servers: rand.NewZipf(random, 1.1, 8, servers-1),
	}
}

// take begins a second's flows, and hands over its plan, which is then
// complete. Its packets are valid until the next call.
func (p *planner) take(second int64, s *Settings) *plan {
	start := instant(second * int64(time.Second))
	due := p.at(start)
	due.packets = append(p.spare[:0], due.packets...)
	for at := p.random.ExpFloat64() / s.Flows; at < 1; at += p.random.ExpFloat64() / s.Flows {
		p.begin(start.after(time.Duration(at*float64(time.Second))), s)
	}
	for sent := 0; sent+reflected <= int(s.Carpet); sent += reflected {
		p.reflect(start.after(time.Duration(p.random.Int64N(int64(time.Second)))), s)
	}
	delete(p.plans, second)
	p.spare = due.packets
	return due
}

func (p *planner) at(t instant) *plan {
	due := p.plans[t.second()]
	if due == nil {
		due = new(plan)
		p.plans[t.second()] = due
	}
	return due
}

func (p *planner) begin(now instant, s *Settings) {
	client, server := int(p.clients.Uint64()), int(p.servers.Uint64())
	upload, ipv6 := p.chance(s.Uploads), client%5 == 4
	if upload {
		ipv6 = s.Target.Is6()
	}
	f := p.newFlow(now, client, ipv6, s)
	serve := func(port uint16) { f.ends[fromServer] = netip.AddrPortFrom(serverAddress(server, ipv6), port) }
	switch {
	case upload:
		f.ends[fromServer] = netip.AddrPortFrom(s.Target, 443)
		f.upload()
	case !p.chance(udpShare):
		serve([...]uint16{443, 443, 443, 443, 443, 443, 443, 80, 80, 993, 8080}[server%11])
		f.download(s)
	case p.chance(0.5):
		serve(53)
		f.exchange(40, 60+p.random.IntN(200))
	default:
		serve(443)
		f.exchange(datagram, p.size())
	}
}

// newFlow has all but its server.
func (p *planner) newFlow(now instant, client int, ipv6 bool, s *Settings) *flow {
	f, rtt := &flow{planner: p, now: now}, s.RTT
	if s.Stations > 0 {
		station := client % s.Stations
		f.tunnel = [2][4]byte{fromClient: Station(p.site, station).As4(), fromServer: Station(p.site, MaxStations).As4()}
		f.teid = uint32(client + 1)
		if station < s.Crowded {
			rtt = s.CrowdedRTT
		}
	}
	f.rtt, f.id = p.around(rtt), uint16(p.random.Uint32())
	p.ports[client] = (p.ports[client] + 1) % (1<<16 - firstPort)
	f.ends[fromClient] = netip.AddrPortFrom(clientAddress(p.site, client, ipv6), firstPort+p.ports[client])
	p.at(now).totals.Flows++
	return f
}

// reflect begins a flow of the carpet.
func (p *planner) reflect(now instant, s *Settings) {
	f := p.newFlow(now, p.random.IntN(clientsPerSite), false, s)
	port := firstPort + p.random.IntN(1<<16-firstPort) // the attacker's choice, and not the client's next
	f.ends[fromClient] = netip.AddrPortFrom(f.ends[fromClient].Addr(), uint16(port))
	f.ends[fromServer] = netip.AddrPortFrom(serverAddress(servers-1-p.random.IntN(reflectors), false), 123)
	f.reflection()
}

func (p *planner) chance(share float64) bool { return p.random.Float64() < share }

// Clients gives the two prefixes that hold a site's clients, and no other site's.
func Clients(site int) []netip.Prefix {
	return []netip.Prefix{
		netip.PrefixFrom(clientAddress(site, 0, false), 20).Masked(),
		netip.PrefixFrom(clientAddress(site, 0, true), 44).Masked(),
	}
}

// Station is the address of one of a site's base stations, counted from 0. The one after the last is its gateway's.
func Station(site, n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(site >> 8), byte(site), byte(n + 1)})
}

// clientAddress is in 100.64.0.0/10, which carriers use behind their NAT, or has its own /64 in 2001:db8::/33.
func clientAddress(site, rank int, ipv6 bool) netip.Addr {
	n := site*clientsPerSite + scatter(rank, clientsPerSite)
	if ipv6 {
		return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(n >> 16), byte(n >> 8), 0, byte(n), 15: 1})
	}
	return netip.AddrFrom4([4]byte{100, 64 | byte(n>>16), byte(n >> 8), byte(n)})
}

// serverAddress is in 198.18.0.0/15, which is set aside for tests, or in 2001:db8:8000::/33.
func serverAddress(rank int, ipv6 bool) netip.Addr {
	n := scatter(rank, servers)
	if ipv6 {
		return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0x80, byte(n >> 8), 15: byte(n)})
	}
	return netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)})
}

// scatter spreads the busy addresses over their block, whose size is a power of
// two. An odd factor gives each rank a place of its own.
func scatter(rank, size int) int { return (rank + 1) * 2531 % size }
