package flow

import (
	"maps"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/packet"
)

func inTunnel(n uint64) packet.Tunnel {
	return packet.Tunnel{Src: packet.Addr{Lo: n}, Dst: packet.Addr{Lo: 1 << 31}, Version: 4}
}

func datagram(port uint16, tunnel packet.Tunnel) *packet.Packet {
	return &packet.Packet{Protocol: packet.UDP, HasPorts: true, SrcPort: port, DstPort: 53, Length: 100, Tunnel: tunnel}
}

func TestBytesByMarksAreThoseOfThePackets(t *testing.T) {
	type marked struct {
		from   uint16
		vlan   uint16
		dscp   uint8
		tunnel netip.Addr
	}
	rapid.Check(t, func(t *rapid.T) {
		got, want := map[marked]uint64{}, map[marked]uint64{}
		table := NewTable(Config{Limit: 2, OnDelta: func(d *Delta) {
			var paths [2]flowkey.Path
			d.Paths(&paths[0], &paths[1])
			for i, c := range []Counts{d.Up, d.Down} {
				if p := paths[i]; c.Packets > 0 && p.Knows(flowkey.Captured) {
					got[marked{p.Src.Port(), p.VLAN, p.DSCP, p.Via().SrcTunnel}] += c.Bytes
				}
			}
		}})
		for i := range 60 {
			p := datagram(rapid.Uint16Range(40000, 40002).Draw(t, "port"), packet.Tunnel{})
			hash := uint64(p.SrcPort)
			if rapid.Bool().Draw(t, "reply") {
				p.SrcPort, p.DstPort = p.DstPort, p.SrcPort
			}
			if n := rapid.Uint64Range(0, 2).Draw(t, "tunnel"); n > 0 {
				p.Tunnel = inTunnel(n)
			}
			p.VLAN, p.DSCP = rapid.Uint16Range(0, 1).Draw(t, "vlan"), rapid.Uint8Range(0, 1).Draw(t, "dscp")
			src, _ := p.Tunnel.Addresses()
			want[marked{p.SrcPort, p.VLAN, p.DSCP, src}] += 100
			table.Add(p, hash, int64(i))
		}
		table.Drain()
		if !maps.Equal(got, want) || table.tunnels.busy != 0 {
			t.Fatalf("got %v, want %v; %d tunnels are left", got, want, table.tunnels.busy)
		}
	})
}

func TestFlagsAndSizeAreThoseOfOneDelta(t *testing.T) {
	var last Delta
	table := NewTable(Config{OnDelta: func(d *Delta) { last = *d }})
	for i, step := range []struct {
		flags []packet.Flags
		want  packet.Flags
		size  uint16
	}{{[]packet.Flags{packet.SYN}, packet.SYN, 40}, {[]packet.Flags{packet.ACK, packet.FIN}, packet.ACK | packet.FIN, 91}} {
		for n, flags := range step.flags {
			table.Add(&packet.Packet{Protocol: packet.TCP, HasPorts: true, SrcPort: 40000, DstPort: 80, Flags: flags, Length: uint32(40 + 101*n)}, 1, int64(i))
		}
		table.Flush()
		if m := last.UpMarks; m.TCPFlags != uint8(step.want) || m.Size != step.size || last.DownMarks.TCPFlags != 0 {
			t.Errorf("step %d: got %+v", i, last)
		}
	}
}

func TestTunnelsPastTheLimitAreUnknownUntilThereIsRoom(t *testing.T) {
	var ts tunnels
	sides := make([]tunnelID, MaxTunnels+1)
	enter := func(n int) { ts.move(&sides[n], ts.find(new(inTunnel(uint64(n))), sides[n])) }
	for n := range sides {
		enter(n)
	}
	var m flowkey.Marks
	if ts.describe(&marks{tunnel: sides[MaxTunnels]}, Counts{}, &m); m.Known&flowkey.SrcTunnel != 0 {
		t.Errorf("a tunnel with no room is known: %+v", m)
	}
	for n := range 2000 {
		ts.move(&sides[n], noTunnel)
	}
	enter(MaxTunnels)
	if route := ts.describe(&marks{tunnel: sides[MaxTunnels]}, Counts{}, &m); route == nil || route.SrcTunnel.String() != "0.2.0.0" || len(ts.all) > MaxTunnels {
		t.Errorf("got %+v, of %d tunnels", route, len(ts.all))
	}
}
