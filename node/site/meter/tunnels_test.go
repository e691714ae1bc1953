package meter

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

var client, server = netip.MustParseAddrPort("192.0.2.1:50000"), netip.MustParseAddrPort("198.51.100.1:443")

type wrapper func(packet.Frame, uint32) packet.Frame

var wrappers = map[string]wrapper{
	"VXLAN": packettest.VXLAN, "Geneve": packettest.Geneve, "NVGRE": packettest.NVGRE, "GRE": packettest.GRE,
	"GTP-U": packettest.GTP, "VLAN": packettest.VLAN, "MPLS": packettest.MPLS,
}

// session is a download with an RTT of 40 ms and one retransmission, whose sides begin at first.
func session(t *testing.T, first int) frames {
	return parse(t, fmt.Sprintf(`
		0s    > S seq=%[1]d
		1ms   < SA seq=%[1]d ack=%[2]d
		41ms  > A seq=%[2]d ack=%[2]d
		50ms  < A seq=%[2]d ack=%[2]d len=100
		300ms < A seq=%[2]d ack=%[2]d len=100
		340ms > A seq=%[2]d ack=%[3]d`, first, first+1, first+101)).Frames
}

func labelled(all frames, wrap wrapper, up, down uint32) frames {
	return each(all, func(f packet.Frame) packet.Frame {
		if f.Data[26] == client.Addr().As4()[0] {
			return wrap(f, up)
		}
		return wrap(f, down)
	})
}

func TestTenantsAreToldApart(t *testing.T) {
	a, b, far := session(t, 1000), later(session(t, 5000), 500*us), later(session(t, 1<<30), 500*us)
	for name, wrap := range wrappers {
		expect := func(what string, want int, rtt time.Duration, parts ...frames) {
			t.Helper()
			_, sessions := measure(t, Config{}, slices.Concat(parts...))
			if len(sessions) != want {
				t.Errorf("%s, %s: %d sessions, want %d", name, what, len(sessions), want)
			}
			for _, s := range sessions {
				if s.Sent != 2 || s.Resent != 1 || s.RTT != rtt || s.Up.Packets == 0 {
					t.Errorf("%s, %s: %+v", name, what, s)
				}
			}
		}
		expect("two tenants", 2, 40*ms, labelled(a, wrap, 1, 1), labelled(b, wrap, 2, 2))
		expect("two met midstream", 2, 0, labelled(a[3:], wrap, 1, 1), labelled(far[3:], wrap, 2, 2))
		expect("two met midstream, 2 MB apart", 2, 0,
			labelled(a[3:], wrap, 1, 1), labelled(later(session(t, 2e6)[3:], 60*ms), wrap, 2, 2))
		for _, delay := range []time.Duration{5 * ms, 100 * ms, time.Second} {
			clone := each(later(a, delay), withID(99))
			expect("clones", 2, 40*ms, labelled(a, wrap, 1, 1), labelled(clone, wrap, 2, 2))
			expect("clones with a label each way", 2, 40*ms, labelled(a, wrap, 1, 2), labelled(clone, wrap, 3, 4))
		}
		expect("a label each way", 1, 40*ms, labelled(a, wrap, 1, 2))
		expect("a label each way, midstream", 1, 0, labelled(a[3:], wrap, 1, 2))
		expect("two with a label each way", 2, 40*ms, labelled(a, wrap, 1, 2), labelled(b, wrap, 3, 4))
		expect("a port reused under a new label", 2, 40*ms,
			labelled(a, wrap, 1, 2), labelled(later(b, time.Second), wrap, 3, 2))
		expect("a routed copy", 1, 40*ms,
			labelled(a, wrap, 1, 2), labelled(each(later(a, us), packettest.Routed), wrap, 2, 1))
		expect("a copy without the label", 1, 40*ms, labelled(a, wrap, 1, 1), later(a, us))
		if name == "GTP-U" || name == "VLAN" || name == "MPLS" {
			expect("a handover", 1, 40*ms, labelled(a[:4], wrap, 1, 2), labelled(a[4:], wrap, 3, 4))
			expect("a SYN resent on another path", 1, 40*ms,
				labelled(a[:1], wrap, 1, 2), labelled(later(a, time.Second), wrap, 3, 4))
			expect("a switched copy", 1, 40*ms, labelled(a, wrap, 1, 1), labelled(later(a, us), wrap, 2, 2))
		} else {
			expect("two with equal packets", 2, 40*ms, labelled(a, wrap, 1, 1), labelled(later(a, us), wrap, 2, 2))
		}
	}
}

func TestARoutedMirrorShowsOneSessionWithDuplicatesKept(t *testing.T) {
	if _, sessions := measure(t, Config{KeepDuplicates: true}, routed(session(t, 1000), us)); len(sessions) != 1 {
		t.Errorf("got %+v", sessions)
	}
}

func TestTenantsOfOneTupleAreBounded(t *testing.T) {
	var all frames
	for vni := range uint32(300) {
		all = append(all, labelled(later(session(t, 1000)[2:3], time.Duration(vni)*ms), packettest.VXLAN, vni, vni)...)
	}
	if stats, sessions := measure(t, Config{}, all); len(sessions) != 256 || stats.IPPackets != 300 {
		t.Errorf("%d sessions and %+v", len(sessions), stats)
	}
}

// fragmented is a packet of 1,500 bytes, in a tunnel unless wrap is nil, cut into fragments.
func fragmented(t *testing.T, wrap wrapper, id uint16, size int) frames {
	f := withID(id)(parse(t, "0s > udp len=1472").Frames[0])
	if wrap != nil {
		f = wrap(f, 1)
	}
	return packettest.Fragments(f, id, size)
}

func backward(all frames) frames {
	all = slices.Clone(all)
	slices.Reverse(all)
	return all
}

func TestAFragmentedTunnelPacketCountsOnce(t *testing.T) {
	for name, wrap := range map[string]wrapper{
		"GTP-U": packettest.GTP, "VXLAN": packettest.VXLAN, "Geneve": packettest.Geneve, "GRE": packettest.GRE,
		"IP in IP": func(f packet.Frame, _ uint32) packet.Frame { return packettest.IPInIP(f) },
	} {
		overIPv6 := func(f packet.Frame, id uint32) packet.Frame { return packettest.OverIPv6(wrap(f, id)) }
		for _, wrap := range []wrapper{wrap, overIPv6} {
			parts := fragmented(t, wrap, 9, 600)
			var nested frames
			for i, part := range parts {
				nested = append(nested, packettest.Fragments(packettest.GRE(part, 1), uint16(i), 400)...)
			}
			for order, seen := range map[string]frames{
				"in order":         parts,
				"backward":         backward(parts),
				"one missing":      {parts[0], parts[2]},
				"mirrored":         doubled(backward(parts), us),
				"across a second":  slices.Concat(later(parts[:1], 999*ms), later(parts[1:], 1001*ms)),
				"fragmented again": backward(nested),
			} {
				if got, _ := measure(t, Config{}, seen); got.IPPackets != 1 || got.IPBytes != 1500 {
					t.Errorf("%s, %s: %+v", name, order, got)
				}
			}
		}
	}
}

func TestAFragmentThatOvertakesWaitsIntoTheNextSecond(t *testing.T) {
	one, two := fragmented(t, packettest.GTP, 1, 800), fragmented(t, packettest.GTP, 2, 800)
	all := slices.Concat(later(one, 500*ms), later(two[1:], 999*ms), later(two[:1], 1001*ms))
	if got, _ := measure(t, Config{}, all); got.IPPackets != 2 || got.IPBytes != 3000 {
		t.Errorf("got %+v", got)
	}
}

func TestOtherFragmentsCountAsThemselves(t *testing.T) {
	plain, tunnel := fragmented(t, nil, 9, 600), fragmented(t, packettest.GTP, 9, 600)
	echo := fragmented(t, packettest.GTP, 9, 600)
	echo[0].Data[43] = 1
	var many frames
	for id := range uint16(maxHeld) {
		many = append(many, withID(id)(plain[1]), withID(id)(plain[2]))
	}
	for name, c := range map[string]struct {
		frames
		packets, bytes uint64
	}{
		"plain":                {plain, 3, 1540},
		"plain and backward":   {backward(plain), 3, 1540},
		"inside a tunnel":      {labelled(plain, packettest.GTP, 1, 1), 3, 1540},
		"without the first":    {tunnel[1:], 2, 956},
		"an ID that is reused": {slices.Concat(tunnel, later(echo, 100*ms)), 4, 1500 + 1576},
		"more than can wait":   {many, 2 * maxHeld, 920 * maxHeld},
	} {
		if got, _ := measure(t, Config{}, c.frames); got.IPPackets != c.packets || got.IPBytes != c.bytes {
			t.Errorf("%s: got %+v, want %d packets and %d bytes", name, got, c.packets, c.bytes)
		}
	}
}

func TestAPlainFragmentCountsInItsOwnSecond(t *testing.T) {
	m := New(Config{})
	m.Add(&later(fragmented(t, nil, 9, 600), 999*ms)[1])
	m.Close(at(1))
	if got := m.Stats(); got.IPPackets != 1 {
		t.Errorf("got %+v", got)
	}
}
