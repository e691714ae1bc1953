package netflow_test

import (
	"slices"
	"testing"

	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/packet"
)

// fragmented sends a datagram as raw IP packets that each carry up to size bytes.
func fragmented(datagram []byte, ipv6 bool, size int) (frames []packet.Frame) {
	udp := slices.Concat(x.Words(40000<<16|2055, (8+len(datagram))<<16), datagram)
	for offset := 0; offset < len(udp); offset += size {
		part, more := udp[offset:min(offset+size, len(udp))], 0
		if offset+size < len(udp) {
			more = 1
		}
		header := x.Words(0x4500<<16|(20+len(part)), 7<<16|more<<13|offset/8, 64<<24|17<<16, 1, 2)
		if ipv6 {
			header = x.Words(6<<28, (8+len(part))<<16|44<<8|64, 1, 0, 0, 1, 1, 0, 0, 2, 17<<24|offset|more, 7)
		}
		data := slices.Concat(header, part)
		frames = append(frames, packet.Frame{Link: packet.LinkRaw, Data: data, Length: len(data)})
	}
	return frames
}

func TestFragmentsArePutTogether(t *testing.T) {
	for _, ipv6 := range []bool{false, true} {
		d, parts := decode(0), fragmented(x.NetFlow5(0, 0, 30), ipv6, 512)
		for _, i := range []int{2, 0, 0} {
			d.AddFrame(&parts[i])
		}
		early := len(d.records)
		if d.AddFrame(&parts[1]); early != 0 || d.Stats().Exported.Bytes != 30000 {
			t.Errorf("IPv6 %v: %d records too early, then %+v", ipv6, early, d.Stats())
		}
	}
}
