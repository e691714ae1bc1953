package netflow

import (
	"hash/maphash"
	"math"
	"net/netip"
	"time"
)

// A side is where a router metered a record's packets.
type side uint8

const (
	unstated side = iota
	atIngress
	atEgress
)

// A path is the interfaces by which packets came in and went out. 0 is unknown.
type path struct {
	in, out uint32
	agent   uint32 // of sFlow, since a relay gives several switches one address
}

// anyInterface stands for the way out in records that have no field for it.
const anyInterface = math.MaxUint32

// A path stays metered for this long after an ingress record, and no longer, so
// that egress records count again when an operator has moved the meter.
var pathRetention = retention{keep: 2 * time.Minute, most: 1 << 16}

// sides is what is known of one exporter's ingress and egress records.
type sides struct {
	// These are of its latest ingress record.
	path     path
	src, dst netip.Addr
	arrived  int64

	// fixed marks a probe that gives both directions the same path, and by egress
	// means only the way back.
	fixed bool
}

func (r *Record) setPath(t *template, v *values) {
	if !t.has(direction) || v.number[direction] > 1 {
		return
	}
	r.side = atIngress + side(v.number[direction])
	r.path = path{in: uint32(v.number[ingress]), out: uint32(v.number[egress])}
	if !t.has(egress) {
		r.path.out = anyInterface
	}
}

// setSampledPath tells an sFlow sample's side by which of its two ports took it.
func (r *Record) setSampledPath(source sourceKey, way path, agent uint32) {
	if source.class != ofPort || source.id == 0 {
		return
	}
	switch source.id {
	case way.in: // such a port samples all that enters it, wherever that goes
		r.side, r.path = atIngress, path{way.in, anyInterface, agent}
	case way.out:
		r.side, r.path = atEgress, path{way.in, way.out, agent}
	}
}

// meteredAtIngress reports whether r is an egress record of packets that its
// router also exports as they come in. That holds for all packets of a path, so
// it is right even where the two meters sample apart, or a NAT lies between them.
func (d *Decoder) meteredAtIngress(r *Record) bool {
	s, src, dst := &d.from.sides, r.Src.Addr(), r.Dst.Addr()
	if r.path.in == 0 || r.path.in == r.path.out || s.fixed {
		return false
	}
	if r.side == atIngress {
		if r.path != s.path || d.now != s.arrived || src.Is6() != s.src.Is6() {
			d.paths.put(d.pathKey(r.path, src), d.now, d.now, pathRetention)
		}
		s.path, s.src, s.dst, s.arrived = r.path, src, dst, d.now
		return false
	}
	if r.path == s.path && src == s.dst && dst == s.src && src != dst {
		s.fixed = true
		return false
	}
	for _, p := range [...]path{r.path, {r.path.in, anyInterface, r.path.agent}} {
		if at, known := d.paths.get(d.pathKey(p, src)); known && d.now-at <= int64(pathRetention.keep) {
			d.noteOnce(bothSides)
			return true
		}
	}
	return false
}

// pathKey keeps IPv4 and IPv6 apart, as a router meters them apart.
func (d *Decoder) pathKey(p path, src netip.Addr) uint64 {
	salt := d.from.salt ^ maphash.Comparable(seed, p.agent)
	if src.Is6() {
		salt = ^salt
	}
	return salt ^ uint64(p.in)<<32 ^ uint64(p.out)
}
