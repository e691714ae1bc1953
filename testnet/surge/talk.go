package surge

import "github.com/treeline-net/treeline/testnet/traffic"

// A talk gives a stream's packets by their numbers, each with the place of its site or -1.
type talk func(n uint64) (p traffic.Packet, site int)

const (
	fin, syn, psh, ack = 0x01, 0x02, 0x08, 0x10

	segment  = 1440 // the payload of a full TCP segment
	datagram = 1250 // and of a full QUIC packet
)

// A step is one packet of a conversation. It has no flags if it is UDP.
type step struct {
	reply    bool // it comes from the server
	flags    uint8
	payload  uint16
	seq, ack uint32 // counted from each side's first
	trips    uint64 // how many round trips it comes after the first step
}

// ends say who talks in each flow, and at which site each direction is seen.
type ends struct {
	client, server end
	up, down       func(flow uint64) int
}

func anySite(flow uint64) int { return int(mix(flow) % uint64(len(Sites))) }

func atSite(place int) func(uint64) int { return func(uint64) int { return place } }

func between(client, server end, site func(uint64) int) ends { return ends{client, server, site, site} }

func (e ends) packet(flow uint64, s step) (traffic.Packet, int) {
	p := traffic.Packet{Src: e.client(flow), Dst: e.server(flow), TCP: s.flags != 0, Flags: s.flags, Payload: s.payload}
	own, other, site := uint32(mix(flow)), uint32(mix(flow)>>32), e.up
	if s.reply {
		p.Src, p.Dst, own, other, site = p.Dst, p.Src, other, own, e.down
	}
	p.Seq = own + s.seq
	if s.flags&ack != 0 {
		p.Ack = other + s.ack
	}
	return p, site(flow)
}

// each has every flow go through the steps once. So many flows begin within one round trip.
func (e ends) each(perTrip uint64, steps ...step) talk {
	return func(n uint64) (traffic.Packet, int) {
		s, latest := steps[n%uint64(len(steps))], n/uint64(len(steps))
		if latest < s.trips*perTrip {
			return traffic.Packet{}, -1
		}
		return e.packet(latest-s.trips*perTrip, s)
	}
}

// A transfer is long flows that take turns. In a turn the sender has some full packets, and then the receiver one.
type transfer struct {
	ends
	flows, perAck uint64
	inFlight      uint64 // how many turns the receiver's answers are behind
	quic, upload  bool
}

// handshake is the first turn of a TCP transfer.
var handshake = []step{
	{flags: syn}, {reply: true, flags: syn | ack, ack: 1, trips: 1}, {flags: ack, seq: 1, ack: 1, trips: 1},
}

func (t transfer) talk(n uint64) (traffic.Packet, int) {
	place, turns := n%(t.perAck+1), n/(t.perAck+1)
	flow, turn, answers := turns%t.flows, turns/t.flows, place == t.perAck
	s := step{reply: answers == t.upload}
	switch {
	case t.quic && answers:
		s.payload = 35
	case t.quic:
		s.payload = datagram
	case turn == 0 && place < uint64(len(handshake)):
		s = handshake[place]
	case turn == 0, answers && turn <= t.inFlight:
		return traffic.Packet{}, -1
	case answers:
		s.flags, s.seq, s.ack = ack, 1, uint32(1+(turn-t.inFlight)*t.perAck*segment)
	default:
		s.flags, s.payload, s.seq, s.ack = ack, segment, uint32(1+((turn-1)*t.perAck+place)*segment), 1
	}
	return t.packet(flow, s)
}

// carry adds a transfer of so many full packets a second to the scene, with a round trip of 20 ms.
func (st *stage) carry(perSecond float64, when shape, t transfer) {
	t.inFlight = uint64(perSecond/50) / t.flows / t.perAck
	st.add(perSecond*float64(t.perAck+1)/float64(t.perAck), when, t.talk)
}
