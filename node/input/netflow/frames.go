package netflow

import (
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	udpHeader = 8

	// maxFragmented is the most datagrams awaiting fragments. Past it, all are given up.
	maxFragmented = 256
	maxFragments  = 64 // of one datagram
	fragmentWait  = int64(5 * time.Second)
)

type fragmentKey struct {
	src, dst packet.Addr
	id       uint32
}

// fragments is the parts of one datagram, by rising offset.
type fragments struct {
	began int64
	parts []fragment
}

type fragment struct {
	offset int
	data   []byte
	last   bool
}

// AddFrame is Add for a frame of a capture. It takes UDP on any port, puts
// fragments together as the collector's kernel would, and ignores all else.
func (d *Decoder) AddFrame(f *packet.Frame) {
	var p packet.Packet
	if packet.Decode(f, &p) != packet.IP || p.Protocol != packet.UDP {
		return
	}
	udp := p.Content()
	if id, offset, more := p.Fragment(); more || offset > 0 {
		udp = d.reassemble(fragmentKey{p.Src, p.Dst, id}, fragment{offset, slices.Clone(udp), !more}, f.Time)
	}
	if len(udp) >= udpHeader {
		d.Add(netip.AddrPortFrom(p.Src.IP(p.IPv6), be.Uint16(udp)), f.Time, udp[udpHeader:])
	}
}

// reassemble returns the datagram that part completes, or nil.
func (d *Decoder) reassemble(key fragmentKey, part fragment, now int64) []byte {
	f := d.fragments[key]
	if f == nil || now-f.began > fragmentWait || len(f.parts) == maxFragments {
		if len(d.fragments) == maxFragmented {
			clear(d.fragments)
		}
		f = &fragments{began: now}
		d.fragments[key] = f
	}
	byOffset := func(p fragment, offset int) int { return p.offset - offset }
	at, seen := slices.BinarySearchFunc(f.parts, part.offset, byOffset)
	if !seen {
		f.parts = slices.Insert(f.parts, at, part)
	}
	var whole []byte
	for _, p := range f.parts {
		if p.offset != len(whole) {
			break
		}
		whole = append(whole, p.data...)
		if p.last {
			delete(d.fragments, key)
			return whole
		}
	}
	return nil
}
