package packet

import (
	"math/rand/v2"
	"testing"

	"github.com/gopacket/gopacket/layers"
)

func TestTheVLANIsThatOfTheInnermostFrame(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(5, 5))}
	tag := func(id uint16, p payload) payload {
		return p.under(etherVLAN, &layers.Dot1Q{Priority: 7, VLANIdentifier: id, Type: p.kind})
	}
	vxlan := func(p payload) payload { return b.udp(4789, b.ethernet(p), &layers.VXLAN{ValidIDFlag: true}) }
	inner := b.segment()
	for name, c := range map[string]struct {
		payload
		want uint16
	}{
		"no tag":              {inner, 0},
		"two tags":            {tag(7, tag(8, inner)), 7},
		"a tag in a tunnel":   {tag(7, vxlan(tag(8, inner))), 8},
		"no tag in a tunnel":  {tag(7, vxlan(inner)), 0},
		"a tunnel of IP":      {tag(7, b.ip(protocolGRE, inner, b.gre(inner))), 7},
		"MPLS with a trailer": {tag(7, b.labels(payload{inner.kind, append(inner.data, b.bytes(16)...)})), 7},
	} {
		var p Packet
		data := b.ethernet(c.payload).data
		if verdict := Decode(&Frame{Link: LinkEthernet, Data: data, Length: len(data)}, &p); verdict != IP || p.VLAN != c.want {
			t.Errorf("%s: got verdict %d and VLAN %d, want %d", name, verdict, p.VLAN, c.want)
		}
	}
}
