package netflowtest

import (
	"slices"
	"time"
)

// A Port is an interface as an sFlow agent polls it. With only an Index and a Speed, it is an Ethernet port that is up.
type Port struct {
	Index, Sequence       int
	Type                  int // 0 is Ethernet
	Speed                 uint64
	InOctets, OutOctets   uint64
	InPackets, OutPackets int
	Down, HalfDuplex      bool
	Expanded              bool
	Name                  string
}

// Sample is a counter sample of the port.
func (p Port) Sample() []byte {
	kind, duplex, status := p.Type, 1, 3
	if kind == 0 {
		kind = 6
	}
	if p.HalfDuplex {
		duplex = 2
	}
	if p.Down {
		status = 1
	}
	records := slices.Concat(Words(2), Tagged(1,
		Words(p.Index, kind), Uint(8, p.Speed), Words(duplex, status),
		Uint(8, p.InOctets), Words(p.InPackets, 0, 0, 0, 0, 0),
		Uint(8, p.OutOctets), Words(p.OutPackets, 0, 0, 0, 0, 0),
	), Tagged(1005, Opaque([]byte(p.Name))))
	if p.Expanded {
		return Tagged(4, Words(p.Sequence, 0, p.Index), records)
	}
	return Tagged(2, Words(p.Sequence, p.Index), records)
}

// SFlowOf is a datagram of the agent 192.0.2.agent, which has been up for so long.
func SFlowOf(agent, sequence int, uptime time.Duration, samples ...[]byte) []byte {
	header := Words(5, 1, 0xc0000200+agent, 0, sequence, int(uptime.Milliseconds()), len(samples))
	return slices.Concat(header, slices.Concat(samples...))
}
