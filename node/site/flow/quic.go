package flow

import "github.com/treeline-net/treeline/node/site/packet"

// quicBurst is the most microseconds between packets that a server sends in one go. None waits so little for an ACK.
const quicBurst = 30_000

// A quicHandshake times a QUIC handshake without decrypting it. Its times are microseconds, which wrap.
//
// The round trip begins with the server's flight. A bare ACK is none, since the server may think for long after it.
// It ends with the first datagram that the client cannot have sent without the flight: a Handshake packet, which
// answers the server's first, or an Initial one that has taken up the server's connection ID. So the rest of a
// ClientHello, its repeats and 0-RTT data end nothing.
//
// If the server sends its flight again, the answer could be to either. But to give up, as Karn's rule does, would
// hide every long queue, since many servers wait only 200 ms. A client that got both flights answers both, as far
// apart as they were sent, and that second answer confirms the sample.
//
// Only a datagram that begins with an Initial packet has a DstID.
type quicHandshake struct {
	first   uint32 // when the server's first Initial packet passed
	initial uint32 // the latest padded one before the flight
	flight  uint32 // its first Handshake packet
	again   uint32 // how long after the flight its Handshake packets were sent again, or 0
	answer  uint32 // when the client answered, if the step is confirming

	helloID, serverID uint16 // to which the client's first packet went, and that the server chose
	step              quicStep
	repeated          bool // some of the flight was sent again
	acked             bool // the client has answered in an Initial packet, as it must at once (RFC 9000, section 13.2.1)
}

type quicStep uint8

const (
	unopened   quicStep = iota
	greeted             // by the client
	noticed             // the server has sent a bare ACK
	replying            // it has sent a padded Initial packet
	flying              // it has sent a Handshake packet
	confirming          // the client has answered one of two flights
	settled
)

// addQUIC takes a datagram of a QUIC handshake. Their state lies beside the entries, so that TCP pays nothing for it.
func (t *Table) addQUIC(i slot, e *entry, p *packet.Packet, from side, now int64) {
	page := int(i / pageSize)
	for len(t.handshakes) <= page {
		t.handshakes = append(t.handshakes, nil)
	}
	if t.handshakes[page] == nil {
		t.handshakes[page] = new([pageSize]quicHandshake)
	}
	h := &t.handshakes[page][i%pageSize]
	if !e.tcp.has(sawQUIC) {
		e.tcp.facts |= sawQUIC
		*h = quicHandshake{}
	}
	if from == server {
		h.fromServer(p, microseconds(now))
	} else if sample := h.fromClient(p, microseconds(now)); int32(sample) > 0 {
		e.news.roundTrip = sample
	}
}

func (h *quicHandshake) fromServer(p *packet.Packet, now uint32) {
	if h.step == greeted {
		h.step, h.first, h.serverID = noticed, now, p.SrcID
	}
	isHandshake := p.QUIC == packet.QUICHandshake
	switch {
	case h.step == unopened, h.step >= confirming, !isHandshake && p.Length < packet.PaddedQUIC:
	case h.step < flying:
		if p.DstID != 0 || h.step == noticed {
			h.initial = now
		}
		h.step, h.flight = replying, now
		if isHandshake {
			h.step = flying
		}
	case before(h.flight+quicBurst, now):
		h.repeated = true
		if isHandshake && h.again == 0 {
			h.again = now - h.flight
		}
	}
}

// fromClient returns the sample that a datagram gives, or 0.
func (h *quicHandshake) fromClient(p *packet.Packet, now uint32) uint32 {
	isHandshake := p.QUIC == packet.QUICHandshake
	asBefore := p.DstID == h.helloID
	elsewhere := p.DstID != h.serverID && h.serverID != 0
	if h.step >= replying && p.DstID != 0 && (!asBefore || !elsewhere) {
		h.acked = true
	}
	switch {
	case p.DstID != 0 && (h.step <= greeted || p.QUIC == packet.QUICHello && !asBefore && elsewhere):
		// It begins, or begins again: after Retry or Version Negotiation, or with another connection.
		*h = quicHandshake{step: greeted, helloID: p.DstID}
	case h.step < replying, h.step == settled:
	case h.step == confirming:
		return h.confirm(p, now)
	case asBefore && (!isHandshake || p.DstID != h.serverID): // still the hello, perhaps with 0-RTT data behind it
	case !h.acked: // its first answer was lost, and this one has waited for a timer
		h.step = settled
	case h.again != 0:
		h.step, h.answer = confirming, now
	case isHandshake:
		h.step = settled
		return now - h.flight
	case h.repeated: // the client lacks the first flight
		h.step = settled
	case !before(h.first+quicBurst, h.initial): // or else a bare ACK told it the ID, long before
		h.step = settled
		return now - h.initial
	}
	return 0
}

// confirm looks for the answer to the second flight.
func (h *quicHandshake) confirm(p *packet.Packet, now uint32) uint32 {
	switch later := now - h.answer; {
	case p.DstID != 0 && later > quicBurst: // it is still at Initial packets, so it lacked some of the flight
		h.step = settled
	case p.DstID == 0 && apart(later, h.again) <= uint64(h.again/4):
		h.step = settled
		return h.answer - h.flight
	}
	return 0
}
