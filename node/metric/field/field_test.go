package field_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

var someFiles = field.Files{
	Group:   func(a netip.Addr) string { return []string{field.Unlisted, `zürich, "old"`}[a.As16()[15]%2] },
	Country: func(a netip.Addr) string { return []string{field.Unlisted, "JP"}[a.As16()[15]%2] },
	AS:      func(a netip.Addr) (uint32, bool) { return 64500, a.As16()[15]%2 == 1 },
	ASName:  func(n uint32) string { return field.ASKey(n) + " İstanbul Net, Ltd." },
}

// drawPaths gives three paths of one IP version, each of whose columns rises from one to the next.
func drawPaths(t *rapid.T) (paths [3]flowkey.Path) {
	addresses := []string{"192.0.2.1", "192.0.2.200", "198.51.100.1"}
	if rapid.Bool().Draw(t, "IPv6") {
		addresses = []string{"2001:db8::1", "2001:db8::2", "2001:db8:1::1"}
	}
	rising := func(set func(p *flowkey.Path, step int)) {
		step := rapid.IntRange(0, 2).Draw(t, "first")
		for i := range paths {
			set(&paths[i], step)
			step = min(step+rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "rise"), 2)
		}
	}
	address := func(step int) netip.Addr { return netip.MustParseAddr(addresses[step]) }
	orNone := func(step int) netip.Addr { return []netip.Addr{{}, address(0), address(2)}[step] }
	known := rapid.SampledFrom([]flowkey.Columns{0, flowkey.Captured, flowkey.Optional, flowkey.Optional}).Draw(t, "known")
	fromServer := rapid.Bool().Draw(t, "from the server")
	for i := range paths {
		paths[i] = flowkey.Path{FromServer: fromServer, Marks: flowkey.Marks{Known: known}, Route: &flowkey.Route{}}
	}
	for _, set := range []func(*flowkey.Path, int){
		func(p *flowkey.Path, n int) { p.Src = netip.AddrPortFrom(address(n), 0) },
		func(p *flowkey.Path, n int) { p.Src = netip.AddrPortFrom(p.Src.Addr(), somePorts[n]) },
		func(p *flowkey.Path, n int) { p.Dst = netip.AddrPortFrom(address(n), somePorts[n+1]) },
		func(p *flowkey.Path, n int) { p.Protocol = []uint8{6, 17, 200}[n] },
		func(p *flowkey.Path, n int) { p.Direction, p.VLAN = flowkey.Direction(n), uint16(n) },
		func(p *flowkey.Path, n int) { p.Size, p.DSCP, p.TCPFlags = uint16(700*n), uint8(23*n), uint8(9*n) },
		func(p *flowkey.Path, n int) { p.Route.Exporter, p.Route.SrcTunnel = orNone(n), orNone(n) },
		func(p *flowkey.Path, n int) { p.Route.DstNAT = netip.AddrPortFrom(orNone(n), uint16(n)) },
		func(p *flowkey.Path, n int) { p.Route.In, p.Route.SrcAS = uint32(n), uint32(n)<<30 },
		func(p *flowkey.Path, n int) {
			p.Route.InName, p.Route.OutName = []string{flowkey.None, `Gi0/1 "a\b"`, "startsWith 5"}[n], "xe-0/0/1"
		},
	} {
		rising(set)
	}
	if known&flowkey.SrcAS == 0 {
		for i := range paths {
			paths[i].Route.SrcAS = 0
		}
	}
	return paths
}

func drawKey(t *rapid.T) (*field.Key, field.Files) {
	names := rapid.SliceOfNDistinct(rapid.SampledFrom(field.Names()), 1, field.MaxParts, rapid.ID).Draw(t, "names")
	mask := rapid.SampledFrom([]*field.Mask{nil, {IPv4: 25, IPv6: 64}, {IPv4: 32, IPv6: 32}}).Draw(t, "mask")
	files := someFiles
	if rapid.Bool().Draw(t, "exported ASes") && !strings.Contains(fmt.Sprint(names), "as_name") {
		files.AS = nil
	}
	key, err := field.CompileKey(names, mask, files)
	if err != nil {
		t.Fatal(err)
	}
	return key, files
}

func TestTheFilterOfAKeyPicksJustItsTraffic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		paths := drawPaths(t)
		for range 5 {
			key, files := drawKey(t)
			own := string(key.Append(nil, &paths[1]))
			filter := key.Filter(key.Parts(own))
			where, err := field.CompilePredicate(filter, files)
			if err != nil {
				t.Fatalf("%s: %v", filter, err)
			}
			for _, p := range paths {
				if same := string(key.Append(nil, &p)) == own; (where.Judge(&p) == field.Yes) != same {
					t.Fatalf("%s gives %v for %q", filter, where.Judge(&p), key.Parts(string(key.Append(nil, &p))))
				}
			}
			text := key.Kind().Format(own)
			portless := strings.Contains(" "+text+" ", " tcp ") || strings.Contains(" "+text+" ", " udp ")
			if back, _, ok := key.Parse(text); (!ok || back != own) && !portless {
				t.Fatalf("%q reads back as %q, %v", text, back, ok)
			}
			if field.Join(key.Cut(own)) != own {
				t.Fatalf("%q is cut into %q", own, key.Cut(own))
			}
			key.Parts(rapid.String().Draw(t, "a peer's key"))
		}
	})
}

func TestAVerdictOnARangeHoldsForEachPathInIt(t *testing.T) {
	sure := 0
	rapid.Check(t, func(t *rapid.T) {
		paths, other := drawPaths(t), drawPaths(t)
		for range 5 {
			key, files := drawKey(t)
			text, _ := drawPredicate(t, 2)
			of := rapid.SampledFrom([]flowkey.Path{paths[1], other[1]}).Draw(t, "")
			for _, text := range []string{text, key.Filter(key.Parts(string(key.Append(nil, &of)))[:1])} {
				where, err := field.CompilePredicate(text, files)
				if err != nil {
					t.Fatal(err)
				}
				all := where.Between(&paths[0], &paths[2])
				for _, p := range paths {
					if all != field.Maybe && where.Judge(&p) != all {
						t.Fatalf("%s gives %v for the range, and %v for %+v", text, all, where.Judge(&p), p)
					}
				}
				if all != field.Maybe {
					sure++
				}
			}
		}
	})
	if sure == 0 {
		t.Error("every verdict was Maybe")
	}
}

func TestVerdicts(t *testing.T) {
	p := flowkey.Path{
		Src: netip.MustParseAddrPort("192.0.2.1:443"), Dst: netip.MustParseAddrPort("198.51.100.1:50000"), Protocol: 6, FromServer: true,
		Marks: flowkey.Marks{Known: flowkey.Optional &^ flowkey.VLAN, TCPFlags: 0x12, Size: 60, DSCP: 46},
		Route: &flowkey.Route{InName: "Gi0/1", SrcAS: 7},
	}
	for want, texts := range map[field.Verdict][]string{
		field.Yes: {
			`tcp_flags == "ACK+syn"`, `tcp_flags contains "syn"`, `tcp_flags not contains "rst"`, `tcp_flags == 18`, `dscp == 46`, `dscp in ["ef"]`,
			`packet_size < 100`, `port in [80, "tcp/443"]`, `dst_prefix == "198.51.100.77"`, `in_interface_name startsWith "gi"`,
			`src_as_name contains "net"`, `src_as_name startsWith "AS7 "`, `src_as == 64500`, `vlan == "(unknown)"`, `vlan == 7 or port == 443`,
			`src_tunnel == "(none)"`, `src_nat not in "0.0.0.0/0"`,
		},
		field.No:    {`tcp_flags == "syn"`, `port == "udp/443"`, `protocol == "udp" and vlan == 7`, `vlan != "(unknown)" and vlan == 7`, `src_nat_port < 9`},
		field.Maybe: {`vlan == 0`, `vlan != 7`, `protocol == "tcp" and vlan < 7`, `direction == "in"`},
	} {
		for _, text := range texts {
			where, err := field.CompilePredicate(text, someFiles)
			if err != nil || where.Judge(&p) != want {
				t.Errorf("%s: got %v, %v; want %v", text, where.Judge(&p), err, want)
			} else if n := testing.AllocsPerRun(5, func() { where.Judge(&p) }); n > 0 && !strings.Contains(text, "as_name") {
				t.Errorf("%s allocates", text)
			}
		}
	}
}
