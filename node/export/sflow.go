package export

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/capture"
	"github.com/treeline-net/treeline/node/flow"
)

// The numbers of sflow.org's "sFlow Version 5".
const (
	sflowHeader = 24 // without the agent's address

	flowSample, expandedFlowSample = 1, 3

	rawHeader, sampledIPv4, sampledIPv6 = 1, 3, 4
)

var headerLinks = map[uint32]capture.LinkType{1: capture.LinkEthernet, 7: capture.LinkPPP, 11: capture.LinkRaw, 12: capture.LinkRaw}

// agentSize is the size of an address of the given type, or -1.
func agentSize(kind uint32) int {
	if sizes := [...]int{0, 4, 16}; kind < uint32(len(sizes)) {
		return sizes[kind]
	}
	return -1
}

// An xdr reads RFC 4506's encoding. Past its end it gives zeros, and is short.
type xdr struct {
	data  []byte
	short bool
}

func (x *xdr) take(size uint32) []byte {
	if uint64(size) > uint64(len(x.data)) {
		x.data, x.short = nil, true
		return nil
	}
	taken := x.data[:size]
	x.data = x.data[min(len(x.data), (len(taken)+3)&^3):]
	return taken
}

func (x *xdr) uint32() uint32 {
	if word := x.take(4); word != nil {
		return be.Uint32(word)
	}
	return 0
}

func (x *xdr) opaque() xdr { return xdr{data: x.take(x.uint32())} }

func (d *Decoder) sflow(datagram []byte) bool {
	x := xdr{data: datagram[4:]}
	agent := x.take(uint32(agentSize(x.uint32())))
	// Behind a relay, several agents share one address.
	d.stream.domain = x.uint32()
	for _, b := range agent {
		d.stream.domain = d.stream.domain*257 + uint32(b)
	}
	d.follow(sequence{x.uint32(), 1})
	x.take(4) // uptime
	sound := true
	for range x.uint32() {
		kind, sample := x.uint32(), x.opaque()
		if x.short {
			break
		}
		if kind == flowSample || kind == expandedFlowSample {
			sound = d.sample(&sample, kind == expandedFlowSample) && sound
		}
	}
	return sound && !x.short
}

func (d *Decoder) sample(x *xdr, expanded bool) bool {
	// The sequence number and source come before the rate; the pool, drops and
	// interfaces after it.
	before, after := uint32(8), uint32(16)
	if expanded {
		before, after = 12, 24
	}
	x.take(before)
	rate := x.uint32()
	x.take(after)

	r, hasHeader := &d.record, false
	*r = Record{Exported: flow.Counts{Packets: 1}}
	for range x.uint32() {
		kind, record := x.uint32(), x.opaque()
		switch {
		case kind == rawHeader:
			link, known := headerLinks[record.uint32()]
			length := record.uint32()
			record.take(4) // the bytes stripped
			if header := record.opaque().data; known {
				r.setPacket(link, header, int(length))
			}
			r.Exported.Bytes, hasHeader = uint64(length), true
		case (kind == sampledIPv4 || kind == sampledIPv6) && r.Forward.Packets == 0:
			if r.setSampledIP(&record, kind == sampledIPv6); !hasHeader {
				r.Exported = r.Forward
			}
		}
		if x.short || record.short {
			return false
		}
	}
	if !x.short {
		d.emit(float64(rate), true)
	}
	return !x.short
}

func (r *Record) setSampledIP(x *xdr, isIPv6 bool) {
	size := uint32(4)
	if isIPv6 {
		size = 16
	}
	length, protocol := x.uint32(), x.uint32()
	src, _ := netip.AddrFromSlice(x.take(size)) // the caller sees if it is short
	dst, _ := netip.AddrFromSlice(x.take(size))
	r.setEnds(src, dst, uint16(x.uint32()), uint16(x.uint32()), uint8(protocol))
	r.Forward = flow.Counts{Bytes: uint64(length), Packets: 1}
}
