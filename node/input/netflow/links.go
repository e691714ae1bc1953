package netflow

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/treeline-net/treeline/node/site/congestion"
)

const (
	// MaxPorts is the most whose counters a Decoder follows. Past it a new one is passed over.
	MaxPorts = 1 << 16

	// An agent may hold a poll back for a second, which would distort a shorter span.
	shortestSpan = int64(10 * time.Second)
	// A reading stands for staleAfter of its spans, so that a lost poll leaves no gap, but not beyond longestSpan.
	staleAfter  = 3
	longestSpan = int64(15 * time.Minute)
	// A port that reads fuller than this has a nominal speed, as virtual ones have.
	impossiblyFull = 1.25

	// A port is one customer's if ownSamples or more show fewer than sharedBy addresses behind it.
	ownSamples, sharedBy = 10, 3
)

// The numbers of sFlow's if_counters, and of IANA's ifType.
const (
	genericCounters = 1
	halfDuplex      = 2
	operational     = 1 << 1

	ethernetType, aggregateType = 6, 161
	// ethernetGap is the preamble and the gap between frames, which take the wire's time and are in no counter.
	ethernetGap = 20
)

// virtualTypes are loopback, virtual, tunnel and VLAN interfaces. They have no queue, and their speed means nothing.
var virtualTypes = []uint32{24, 53, 131, 135, 136}

// A poll is an interface's counters at one time.
type poll struct {
	number, uptime      uint32 // of the sample; of the agent, in milliseconds
	arrived             int64
	index, kind, duplex uint32
	speed               uint64 // in bit/s; 0 if it is down or has none
	in, out             polled
}

// polled is one direction of a poll.
type polled struct {
	octets  uint64
	packets uint32
}

func (p *poll) read(x *xdr) {
	p.index = x.uint32()
	p.kind = x.uint32()
	p.speed = x.uint64()
	p.duplex = x.uint32()
	status := x.uint32()
	p.in.read(x)
	x.take(12) // discards, errors and unknown protocols
	p.out.read(x)
	// A counter that the agent lacks is all ones, and so is a speed that overflowed the old ifSpeed.
	unknown := p.in.octets == math.MaxUint64 || p.out.octets == math.MaxUint64 || p.speed == math.MaxUint32
	if unknown || status&operational == 0 || slices.Contains(virtualTypes, p.kind) {
		p.speed = 0
	}
}

func (p *polled) read(x *xdr) {
	p.octets = x.uint64()
	for range 3 { // unicast, multicast and broadcast
		p.packets += x.uint32()
	}
}

// A portKey holds the sender too, since agents that were never set up all have one address.
type portKey struct {
	sender *exporter
	agent  uint32
	index  uint32
}

// A link is what is known of a port's load.
type link struct {
	port    port
	base    poll // where the open span began
	nominal bool // it has carried more than its speed
	narrow  bool // its octets have wrapped at 32 bits

	// These are of the open span's flow samples.
	samples int
	behind  []netip.Addr // up to sharedBy

	in, out float64 // shares of its speed, over the last span
	until   int64   // when those are stale
}

// takePoll closes the port's open span, if that is long enough.
func (d *Decoder) takePoll(p poll, agent uint32, address netip.Addr) {
	key := portKey{d.from, agent, p.index}
	l := d.links[key]
	switch {
	case p.speed == 0:
		delete(d.links, key)
	case l == nil && len(d.links) == MaxPorts:
	case l == nil || l.base.speed != p.speed:
		d.links[key] = &link{port: port{address, p.index}, base: p}
	default:
		l.advance(p)
	}
}

func (l *link) advance(p poll) {
	// An agent begins its numbers again when it restarts, or when its counters are cleared.
	ran := int64(int32(p.uptime-l.base.uptime)) * int64(time.Millisecond)
	if ran < 0 || int32(p.number-l.base.number) < 0 {
		l.begin(p)
		return
	}
	// Datagrams may be delayed, and some agents' uptime stands still. The longer span never overstates.
	span := max(ran, p.arrived-l.base.arrived)
	if span < shortestSpan {
		return
	}
	defer l.begin(p)
	room := float64(p.speed) / 8 * time.Duration(span).Seconds()
	in, inKnown := l.carried(l.base.in, p.in)
	out, outKnown := l.carried(l.base.out, p.out)
	if !inKnown || !outKnown || span > longestSpan {
		return
	}
	if p.duplex == halfDuplex {
		in, out = in+out, in+out
	}
	l.in, l.out = in/room, out/room
	l.nominal = l.nominal || max(l.in, l.out) > impossiblyFull
	mayHaveWrappedTwice := l.narrow && room > math.MaxUint32
	oneCustomers := l.samples >= ownSamples && len(l.behind) < sharedBy
	l.until = p.arrived + min(staleAfter*span, longestSpan)
	if l.nominal || mayHaveWrappedTwice || oneCustomers {
		l.until = 0
	}
}

func (l *link) begin(p poll) { l.base, l.samples, l.behind = p, 0, l.behind[:0] }

// carried is the bytes of the wire's time between two polls. It is not known if the counters were cleared.
func (l *link) carried(from, to polled) (bytes float64, known bool) {
	octets, packets := to.octets-from.octets, to.packets-from.packets
	// No frame is smaller than this. Packets that went back, as when cleared, seem to be billions.
	const smallest = 20
	if to.octets < from.octets && from.octets <= math.MaxUint32 {
		octets = uint64(uint32(octets))
		wrapped := packets > 0 && octets >= smallest*uint64(packets)
		if !wrapped {
			return 0, false
		}
		l.narrow = true
	}
	if int64(octets) < 0 {
		return 0, false
	}
	bytes = float64(octets)
	isEthernet := l.base.kind == ethernetType || l.base.kind == aggregateType
	if isEthernet && octets >= smallest*uint64(packets) {
		bytes += ethernetGap * float64(packets)
	}
	return bytes, true
}

// noteBehind takes an address that a sampled packet came from through a port, or went to.
func (d *Decoder) noteBehind(agent, index uint32, address netip.Addr) {
	l := d.links[portKey{d.from, agent, index}]
	if l == nil || len(l.behind) == sharedBy || !address.IsValid() {
		return
	}
	if address.Is6() { // one customer has a whole /64
		address = netip.PrefixFrom(address, 64).Masked().Addr()
	}
	l.samples++
	if !slices.Contains(l.behind, address) {
		l.behind = append(l.behind, address)
	}
}

// Links gives the ports that are fullest each way, by sFlow's counters, or none if no port has a fresh
// reading. Counters do not say which side the subscribers are on: Down is what leaves a port, and Up what enters.
func (d *Decoder) Links(now int64) (links []congestion.Link) {
	var in, out *link
	for key, l := range d.links {
		if now-l.base.arrived > longestSpan {
			delete(d.links, key)
		}
		if now >= l.until {
			continue
		}
		if in == nil || cmp.Or(cmp.Compare(l.in, in.in), in.port.compare(l.port)) > 0 {
			in = l
		}
		if out == nil || cmp.Or(cmp.Compare(l.out, out.out), out.port.compare(l.port)) > 0 {
			out = l
		}
	}
	if in == nil {
		return nil
	}
	for _, l := range slices.Compact([]*link{out, in}) {
		name, _ := d.routes.names.get(l.port)
		name = cmp.Or(name, strconv.FormatUint(uint64(l.port.index), 10))
		links = append(links, congestion.Link{Name: l.port.exporter.String() + " " + name, Down: l.out, Up: l.in})
	}
	return links
}

func (p port) compare(q port) int {
	return cmp.Or(p.exporter.Compare(q.exporter), cmp.Compare(p.index, q.index))
}
