package netflow_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// printed gives some fields of each direction of each record that has traffic.
func printed(t *testing.T, names string, datagrams ...[]byte) string {
	var lines []string
	d := netflow.NewDecoder(netflow.Config{KeepCopies: true, OnRecord: func(r *netflow.Record) {
		var delta flow.Delta
		var paths [2]flowkey.Path
		r.Delta(&delta)
		delta.Paths(&paths[0], &paths[1])
		for i, counts := range []flow.Counts{delta.Up, delta.Down} {
			var texts []string
			for _, name := range field.SplitKey(names) {
				key, err := field.CompileKey([]string{name}, nil, field.Files{})
				if err != nil {
					t.Fatal(err)
				}
				texts = append(texts, key.Parts(string(key.Append(nil, &paths[i])))...)
			}
			if counts.Bytes > 0 {
				lines = append(lines, strings.Join(texts, " "))
			}
		}
	}})
	for i, datagram := range datagrams {
		d.Add(netip.MustParseAddrPort("203.0.113.1:2055"), int64(1+i), datagram)
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), flowkey.Unknown, "?")
}

func TestTheFieldsOfExports(t *testing.T) {
	const usual = "exporter,tcp_flags,dscp,packet_size,in_interface,out_interface,src_as,dst_as"
	const names, nat = "in_interface_name,out_interface_name", "src_nat,src_nat_port,client_nat,client_nat_port"
	n := x.Number
	fixed := func(version int) []byte {
		b := x.NetFlow5(0, 0, 1)
		b[24+13], b[24+15], b[24+37], b[24+39], b[24+41], b[24+43] = 3, 4, 0x12, 46<<2, 7, 8
		if version == 1 {
			b = slices.Delete(b, 16, 24)
			b[1], b[16+37], b[16+40] = 1, 0, 0x02
		}
		return b
	}
	type test struct {
		name, fields, want string
		datagrams          [][]byte
	}
	tests := []test{
		{"v5", usual, "203.0.113.1 syn+ack ef 500 3 4 AS7 AS8", [][]byte{fixed(5)}},
		{"v1", usual, "203.0.113.1 syn ef 500 3 4 ? ?", [][]byte{fixed(1)}},
		{"an exporter of zeros", usual, "203.0.113.1 ? cs0 500 ? ? ? ?", [][]byte{x.NetFlow5(0, 0, 1)}},
		{"zeros after values", "tcp_flags,src_as,in_interface_name", "syn+ack AS7 ?; (none) AS0 (none)", [][]byte{fixed(5), x.NetFlow5(1, 0, 1)}},
	}
	for _, version := range []int{9, 10} {
		s := x.Stream{Version: version}
		whole := func(more ...x.Field) [][]byte { return [][]byte{s.Whole(256, x.Flow(3000, 2, more...))} }
		naming := func(index int, name string) []byte {
			scope := map[int]int{9: 1, 10: 144}[version]
			return s.Message(s.Options(300, n(scope, 0), n(10, index), x.Field{ID: 82, Value: []byte(name)}))
		}
		routed := whole(n(10, 3), n(14, 4))[0]
		for _, tt := range []test{
			{"bare", usual + "," + nat + ",src_tunnel,vlan", "203.0.113.1 ? ? 1500 ? ? ? ? ? ? ? ? ? ?", whole()},
			{"full", usual, "203.0.113.1 psh+ack af41 1500 3 4 AS4200000000 AS0", whole(n(6, 0x18), n(5, 34<<2|1), n(10, 3), n(14, 4), n(16, 4200000000), n(17, 0))},
			{"a DSCP alone", "dscp", "ef", whole(n(195, 46))},
			{"NAT", nat, "(none) (none) 10.0.0.7 tcp/1234", whole(n(225, 0), x.Address(226, "10.0.0.7"), n(227, 0), n(228, 1234))},
			{"names", names, "? ?; Gi0/3 ?; up link ?", [][]byte{routed, naming(3, "Gi0/3\x00\x00\x00junk"), routed, naming(3, " up\x1b link"), routed}},
		} {
			tt.name = fmt.Sprint("v", version, " ", tt.name)
			tests = append(tests, tt)
		}
	}
	back := func(id, value int) x.Field { return x.Field{ID: id, Enterprise: 29305, Value: x.Words(value)} }
	tests = append(tests, test{"a biflow", usual, "203.0.113.1 ack ? 40 ? 3 AS8 AS7; 203.0.113.1 psh+ack cs1 1500 3 ? AS7 AS8", [][]byte{
		x.Stream{Version: 10}.Whole(256, x.Flow(3000, 2, n(6, 0x18), n(5, 32), n(10, 3), n(16, 7), n(17, 8), back(1, 80), back(2, 2), back(6, 0x10))),
	}})

	syn := x.Words(0x45b80028, 0, 64<<24|6<<16, 0xc0000207, 0xc6336401, 50000<<16|443, 0, 0, 0x5002<<16|1000, 0)
	inIP := slices.Concat(x.Words(0x4500003c, 0, 64<<24|4<<16, 0x0a000001, 0x0a000002), syn)
	header := func(packet []byte) []byte { return x.Tagged(1, x.Words(11, len(packet), 0), x.Opaque(packet)) }
	gateway := x.Tagged(1003, x.Words(1, 0x0a000001, 64496, 64500, 64501, 1, 2, 2, 64510, 64511, 0, 100))
	translated := [][]byte{x.Tagged(1020, x.Words(1234, 443)), header(syn), x.Tagged(1007, x.Words(1, 0xcb007109, 0))}
	portName := x.Tagged(1005, x.Opaque([]byte("Ethernet1")))
	sflow := func(samples ...[]byte) [][]byte { return [][]byte{x.SFlow(1, samples...)} }
	tests = append(tests,
		test{"sFlow", usual + ",src_tunnel", "127.0.0.1 syn ef 40 1 2 AS64500 AS64511 (none)", sflow(x.Sample(100, header(syn), gateway))},
		test{"sFlow, a damaged path", "src_as,tcp_flags", "? syn", sflow(x.Sample(100, header(syn), x.Tagged(1003, x.Words(0, 1, 2, 3, 1<<30, 2, 1<<30))))},
		test{"sFlow, a tunnel", "client_tunnel,dst_tunnel,dscp,src_as", "10.0.0.1 10.0.0.2 ef ?", sflow(x.Sample(100, gateway, header(inIP)))},
		test{"sFlow, NAT", "src_nat,src_nat_port,dst_nat,dst_nat_port", "203.0.113.9 tcp/1234 (none) (none)", sflow(x.Sample(100, translated...))},
		test{"sFlow, no header", "tcp_flags,dscp,packet_size", "(none) cs0 468", sflow(x.Sample(100, x.SampledIP(468)))},
		test{"sFlow, names", names, "Ethernet1 ?", sflow(x.Tagged(2, x.Words(1, 1, 1), portName), x.Sample(100, header(syn)))},
		test{"sFlow, expanded names", names, "? Ethernet1", sflow(x.Tagged(4, x.Words(1, 0, 2, 1), portName), x.Sample(100, header(syn)))},
	)
	for _, tt := range tests {
		if got := printed(t, tt.fields, tt.datagrams...); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
