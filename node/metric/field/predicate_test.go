package field_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

var (
	somePorts     = []uint16{0, 53, 443, 50000}
	someAddresses = []string{"192.0.2.1", "192.0.2.200", "198.51.100.1", "2001:db8::1", "2001:db8:1::1"}
	somePrefixes  = []string{"192.0.2.0/24", "192.0.2.128/25", "198.51.100.1/32", "0.0.0.0/0", "2001:db8::/48"}
)

// drawPredicate gives a predicate, and the same for expr's own interpreter.
func drawPredicate(t *rapid.T, depth int) (ours, theirs string) {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	port := func() uint16 { return rapid.SampledFrom(somePorts).Draw(t, "") }
	end := pick("src", "dst", "client", "server")
	switch form := rapid.IntRange(0, 5+2*min(depth, 2)).Draw(t, "form"); form {
	case 0:
		ours = fmt.Sprintf("%s_port %s %d", end, pick("==", "!=", "<", "<=", ">", ">="), port())
	case 1:
		ours = fmt.Sprintf("%d %s %s_port", port(), pick("==", "!=", "<", "<=", ">", ">="), end)
	case 2:
		ours = fmt.Sprintf("%s_port %s %s", end, pick("in", "not in"), pick("[53, 443]", "53..443", "[]"))
	case 3:
		ours = pick(`protocol == "tcp"`, `protocol not in ["udp", "icmp"]`, "ip_version == 6", "vlan == 7", "true", "53 < dst_port <= 443")
	case 4, 5:
		a, b := pick(somePrefixes...), pick(somePrefixes...)
		return fmt.Sprintf("%s in [%q, %q]", end, a, b), fmt.Sprintf("(within(%[1]s, %[2]q) or within(%[1]s, %[3]q))", end, a, b)
	case 6:
		a, b := drawPredicate(t, depth-1)
		return pick("not", "!", "NOT") + " (" + a + ")", "not (" + b + ")"
	default:
		a, b := drawPredicate(t, depth-1)
		c, d := drawPredicate(t, depth-1)
		join := pick(" and ", " or ", " && ", " || ")
		return a + strings.ToUpper(join) + c, b + join + d
	}
	return ours, ours
}

func TestPredicatesAgreeWithExpr(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ours, theirs := drawPredicate(t, 3)
		compiled, err := field.CompilePredicate(ours, field.Files{})
		if err != nil {
			t.Fatalf("%s: %v", ours, err)
		}
		end := func() netip.AddrPort {
			return netip.AddrPortFrom(netip.MustParseAddr(rapid.SampledFrom(someAddresses).Draw(t, "")), rapid.SampledFrom(somePorts).Draw(t, ""))
		}
		for range 5 {
			client, server, tcp := end(), end(), rapid.Bool().Draw(t, "tcp")
			p := flowkey.Path{Src: client, Dst: server, Protocol: 17, Marks: flowkey.Marks{Known: flowkey.VLAN, VLAN: rapid.Uint16Range(6, 7).Draw(t, "vlan")}}
			if p.FromServer = rapid.Bool().Draw(t, "down"); p.FromServer {
				p.Src, p.Dst = server, client
			}
			env := map[string]any{
				"protocol": "udp", "vlan": int(p.VLAN), "ip_version": map[int]int{32: 4, 128: 6}[p.Src.Addr().BitLen()],
				"within": func(a netip.Addr, prefix string) bool { return netip.MustParsePrefix(prefix).Contains(a) },
			}
			if tcp {
				p.Protocol, env["protocol"] = 6, "tcp"
			}
			for name, end := range map[string]netip.AddrPort{"src": p.Src, "dst": p.Dst, "client": client, "server": server} {
				env[name], env[name+"_port"] = end.Addr(), int(end.Port())
			}
			if want, err := expr.Eval(theirs, env); err != nil || want != (compiled.Judge(&p) == field.Yes) {
				t.Fatalf("%s on %+v: expr gives %v, %v", ours, p, want, err)
			}
		}
	})
}

func TestPredicatesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`dst_prot == 53`:         `did you mean "dst_port"`,
		`dst_port = 53`:          `write it like dst_port == 53`,
		`src in 10.0.0.0/8`:      `in quotes`,
		`src in "10.1.2.3/8"`:    `write 10.0.0.0/8`,
		`src == "example.com"`:   `no address or prefix`,
		`src > "10.0.0.1"`:       `no order`,
		`dst_port == "dns"`:      `whole number`,
		`dst_port == 70000`:      `0 to 65535`,
		`dst_port == -1`:         `0 to 65535`,
		`dst_port in 90..80`:     `is empty`,
		`protocol == "quic"`:     `unknown protocol`,
		`src_port == dst_port`:   `whole number`,
		`tcp_flags == "sin"`:     `join some of fin, syn`,
		`tcp_flags > 2`:          `no order`,
		`dscp == "fast"`:         `like "ef"`,
		`direction == "up"`:      `in, out, internal or transit`,
		`dst_port contains "5"`:  `is a number`,
		`src == "(unknown)"`:     `no address or prefix`,
		`src_group == "acme"`:    `needs a file`,
		`dst_port`:               `no comparison`,
		`dst_port / 0 > 1`:       `does not compare a field`,
		`now().Hour() > 3`:       `does not compare a field`,
		`all(1..999999, # > 0)`:  `no comparison`,
		`not dst_port == 53`:     `dst_port == 53`,
		strings.Repeat("(", 9e3): `write it like`,
		strings.Repeat("!", 2e4): `over 16 KiB`,
	} {
		if _, err := field.CompilePredicate(text, field.Files{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40s: got %v, want one line with %q", text, err, want)
		}
	}
}

func TestAPredicateSaysWhichFieldsItReads(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                    false,
		"dst_port == 53":                      false,
		"dst_port == 53 // on any vlan":       false,
		"dst_port == 53 or not (7 < VLAN)":    true,
		`src == "::1" and vlan in [1, 5..10]`: true,
	} {
		compiled, err := field.CompilePredicate(text, field.Files{})
		if err != nil || (compiled.Uses().Columns()&flowkey.VLAN != 0) != want {
			t.Errorf("%q: got %v and %v, want %v", text, compiled.Uses(), err, want)
		}
	}
}
