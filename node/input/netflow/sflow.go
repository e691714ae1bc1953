package netflow

import (
	"cmp"
	"net/netip"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// The numbers of sflow.org's "sFlow Version 5".
const (
	sflowHeader = 24 // without the agent's address

	flowSample, expandedFlowSample       = 1, 3
	counterSample, expandedCounterSample = 2, 4

	ofPort = 0 // the class of a data source

	rawHeader, sampledIPv4, sampledIPv6 = 1, 3, 4
)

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

// address is nil if it is of no known type.
func (x *xdr) address() []byte { return x.take(uint32(agentSize(x.uint32()))) }

func (x *xdr) uint64() uint64 { return uint64(x.uint32())<<32 | uint64(x.uint32()) }

// cutSFlowHeader returns the header, and the rest from the count of samples on.
func cutSFlowHeader(datagram []byte) (h header, rest xdr) {
	x := xdr{data: datagram[4:]}
	agent := x.address()
	// Behind a relay, several agents share one address.
	h.domain = fold(x.uint32(), agent)
	h.sequence = x.uint32()
	h.uptime = x.uint32()
	return h, x
}

// agentOf stands for the switch that sent a datagram, whichever of its sub-agents did.
func agentOf(datagram []byte) uint32 {
	x := xdr{data: datagram[4:]}
	return fold(0, x.address())
}

func fold(hash uint32, address []byte) uint32 {
	for _, b := range address {
		hash = hash*257 + uint32(b)
	}
	return hash
}

func (d *Decoder) readSFlow(datagram []byte) bool {
	_, x := cutSFlowHeader(datagram)
	q, late := d.trackSequence()
	agent, address := agentOf(datagram), cmp.Or(agentAddress(datagram), d.from.address)
	valid := true
	for range x.uint32() {
		kind := x.uint32()
		sample := x.opaque()
		if x.short {
			break
		}
		switch kind {
		case flowSample, expandedFlowSample:
			d.record = Record{Exported: flow.Counts{Packets: 1}}
			d.record.way.Exporter = address
			valid = d.sample(&sample, kind == expandedFlowSample, agent, q, late) && valid
		case counterSample, expandedCounterSample:
			d.counterSample(&sample, kind == expandedCounterSample, agent, address, late)
		}
	}
	return valid && !x.short
}

// cutSampleHeader reads what comes before a flow sample's records.
func cutSampleHeader(x *xdr, expanded bool) (source sourceKey, h sampleHeader, way path) {
	h.number = x.uint32()
	source = cutSource(x, expanded)
	h.rate = x.uint32()
	h.pool = x.uint32()
	h.drops = x.uint32()
	way.in = cutInterface(x, expanded)
	way.out = cutInterface(x, expanded)
	return source, h, way
}

func cutSource(x *xdr, expanded bool) sourceKey {
	word := x.uint32()
	if expanded {
		return sourceKey{class: word, id: x.uint32()}
	}
	return sourceKey{class: word >> 24, id: word & (1<<24 - 1)}
}

// cutInterface reads a port's index. It gives 0 where the sample names no one port,
// as for a packet that was discarded or flooded.
func cutInterface(x *xdr, expanded bool) uint32 {
	word := x.uint32()
	format, index := word>>30, word&(1<<30-1)
	if expanded {
		format, index = word, x.uint32()
	}
	if format != 0 {
		return 0
	}
	return index
}

// sample completes d.record.
func (d *Decoder) sample(x *xdr, expanded bool, agent uint32, of *sequence, late bool) bool {
	source, h, way := cutSampleHeader(x, expanded)
	source.of = of
	r, hasHeader := &d.record, false
	r.marks[0].Known, r.way.In, r.way.Out = indexColumns, way.in, way.out
	r.setSampledPath(source, way, agent)
	for range x.uint32() {
		kind := x.uint32()
		record := x.opaque()
		switch {
		case kind == rawHeader:
			protocol := record.uint32()
			length := record.uint32()
			record.take(4) // the bytes stripped
			d.setSampledHeader(protocol, record.opaque().data, int(length))
			r.Exported.Bytes = uint64(length)
			hasHeader = true
		case (kind == sampledIPv4 || kind == sampledIPv6) && r.Forward.Packets == 0:
			r.setSampledIP(&record, kind == sampledIPv6)
			if !hasHeader {
				r.Exported = r.Forward
			}
		default:
			r.setExtended(kind, record)
		}
		if x.short || record.short {
			return false
		}
	}
	if x.short {
		return false
	}
	if len(d.links) > 0 {
		d.noteBehind(agent, way.in, r.Src.Addr())
		d.noteBehind(agent, way.out, r.Dst.Addr())
	}
	said := ratingOf(float64(h.rate))
	if said.basis == silent { // though it is a sample
		said.basis = unknown
	}
	if d.from.forced != 0 || said.basis != stated { // its pool cannot be held against such a rate
		h.rate = 0
	}
	weight := d.weigh(source, h, late)
	if weight == 0 {
		r.Forward = flow.Counts{}
	}
	d.position.records++
	d.emit(said, max(weight, 1))
	return true
}

func (r *Record) setSampledIP(x *xdr, isIPv6 bool) {
	size := uint32(4)
	if isIPv6 {
		size = 16
	}
	length := x.uint32()
	protocol := x.uint32()
	src, _ := netip.AddrFromSlice(x.take(size)) // the caller sees if it is short
	dst, _ := netip.AddrFromSlice(x.take(size))
	srcPort := uint16(x.uint32())
	dstPort := uint16(x.uint32())
	r.setEnds(src, dst, srcPort, dstPort, uint8(protocol))
	r.Forward = flow.Counts{Bytes: uint64(length), Packets: 1}
	if len(x.data) < 8 {
		return
	}
	m := &r.marks[0]
	m.Known, m.TCPFlags = m.Known|flowkey.TCPFlags, uint8(x.uint32())
	if !isIPv6 { // which has a priority here, and agents differ on what that is
		m.Known, m.DSCP = m.Known|flowkey.DSCP, uint8(x.uint32())>>2
	}
}
