package metric_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const firstTick = aggregate.Tick(packettest.Start / 1e9)

func (s *shelf) site(owns string, inbox *site.Inbox) *site.Site {
	predicate, err := field.CompilePredicate(owns, field.Files{})
	measuring, fault := site.New(site.Config{Name: "a", Metrics: s.Current().Metrics, Owns: predicate, Inbox: inbox})
	if err = errors.Join(err, fault); err != nil {
		s.t.Fatal(err)
	}
	return measuring
}

// cells gives the values and keys of a metric at the site's last tick, which must be exact.
func (s *shelf) cells(site *site.Site, name string) map[string]float64 {
	s.t.Helper()
	m := s.Current().Find(name)
	w := site.Window(m.Hash())
	answer, err := aggregate.Combine(m.Spec, dht.Root, w.Tick(), dht.Set{"a"}, []aggregate.Report{w.Read("a", nil)}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	cells := map[string]float64{}
	for _, v := range answer.Values {
		if v.Known && v.Lo == v.Hi && !answer.Keyed {
			cells[v.Name] = v.Lo
		}
	}
	for _, k := range answer.Top {
		if keys, err := m.ParseKey(k.Key); err != nil || len(keys) != 1 || m.Key.Format(keys[0]) != k.Key || k.Lo != k.Hi {
			s.t.Errorf("%s: %v reads back as %q, %v", name, k, keys, err)
		}
		cells[k.Key] = float64(k.Lo)
	}
	return cells
}

type datagram struct {
	src, dst, client netip.AddrPort
	vlan, size       int
}

// datagrams go both ways, and each flow wanders among VLANs.
func datagrams(count int) (all []datagram, c packettest.Capture) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		form := [][2]string{{"192.0.%d.7:50000", "198.51.100.%d:53"}, {"[2001:db8:%d::7]:50000", "[2001:db8:f::%d]:123"}}[random.IntN(2)]
		client, server := netip.MustParseAddrPort(fmt.Sprintf(form[0], 1+random.IntN(3))), netip.MustParseAddrPort(fmt.Sprintf(form[1], 1+random.IntN(2)))
		d := datagram{client, server, client, random.IntN(3), 500 + i}
		if random.IntN(2) == 0 {
			d.src, d.dst = server, client
		}
		headers := map[bool]int{true: 28, false: 48}[client.Addr().Is4()]
		c.Add(packettest.Segment{At: time.Duration(i) * time.Millisecond, From: d.src, To: d.dst, Flags: "udp", Payload: d.size - headers})
		if f := &c.Frames[i]; d.vlan != 0 {
			f.Data, f.Length = slices.Insert(f.Data, 12, binary.BigEndian.AppendUint16([]byte{0x81, 0}, 0xe000|uint16(d.vlan))...), f.Length+4
		}
		all = append(all, d)
	}
	return all, c
}

func TestMetricsAgreeWithCountingEachPacket(t *testing.T) {
	s := newShelf(t)
	s.save("groups", "192.0.0.0/16 wide\n192.0.2.0/24 narrow\n2001:db8:1::/48 six")
	s.save("db", mmdb(t, map[string]mmdbtype.Map{
		"192.0.2.0/24":    {"autonomous_system_number": mmdbtype.Uint32(64500), "country": mmdbtype.Map{"iso_code": mmdbtype.String("JP")}},
		"2001:db8:1::/48": {"asn": mmdbtype.String("AS64501"), "country_code": mmdbtype.String("NZ")},
	}))
	named := func(a netip.AddrPort, names ...string) string {
		for i, prefix := range []string{"192.0.2.0/24", "2001:db8:1::/48", "192.0.0.0/16"}[:len(names)] {
			if netip.MustParsePrefix(prefix).Contains(a.Addr()) {
				return names[i]
			}
		}
		return "(unlisted)"
	}
	masked := func(a netip.AddrPort, v4, v6 int) netip.Prefix {
		return netip.PrefixFrom(a.Addr(), map[bool]int{true: v4, false: v6}[a.Addr().Is4()]).Masked()
	}
	twins := map[string]func(datagram) any{
		"every: 1s":                            func(datagram) any { return "bytes" },
		"key: src":                             func(d datagram) any { return d.src.Addr() },
		"key: client":                          func(d datagram) any { return d.client.Addr() },
		"key: dst_prefix":                      func(d datagram) any { return masked(d.dst, 24, 48) },
		"key: src, mask: {ipv4: 23, ipv6: 47}": func(d datagram) any { return masked(d.src, 23, 47) },
		"key: dst_port":                        func(d datagram) any { return fmt.Sprint("udp/", d.dst.Port()) },
		"key: vlan":                            func(d datagram) any { return []string{"untagged", "1", "2"}[d.vlan] },
		"key: src_group, key_file: groups":     func(d datagram) any { return named(d.src, "narrow", "six", "wide") },
		"key: dst_as, key_file: db":            func(d datagram) any { return named(d.dst, "AS64500", "AS64501") },
		"key: client_country, key_file: db":    func(d datagram) any { return named(d.client, "JP", "NZ") },
		"key: flow, mask: 16": func(d datagram) any {
			end := func(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(masked(a, 16, 48).Addr(), a.Port()) }
			return fmt.Sprint("udp ", end(d.src), " > ", end(d.dst))
		},
	}
	predicates := map[string]func(datagram) bool{
		"true":                       func(datagram) bool { return true },
		"dst_port == 53":             func(d datagram) bool { return d.dst.Port() == 53 },
		"vlan == 2 or src_port < 60": func(d datagram) bool { return d.vlan == 2 || d.src.Port() < 60 },
	}
	all, c := datagrams(300)
	for owns, owned := range predicates {
		for where, picked := range predicates {
			for rest, keyOf := range twins {
				s.apply("{name: m, value: bytes, predicate: " + where + ", " + rest + "}")
				site, want := s.site(owns, nil), map[string]float64{}
				for i, d := range all {
					if site.Add(&c.Frames[i]); owned(d) && picked(d) {
						want[fmt.Sprint(keyOf(d))] += float64(d.size)
					}
				}
				site.Tick(firstTick + 5)
				if got := s.cells(site, "m"); !maps.Equal(got, want) {
					t.Errorf("%s where %s, owning %s:\n got %v\nwant %v", rest, where, owns, got, want)
				}
			}
		}
	}
}

func TestSessionsBelongToTheClientsDirection(t *testing.T) {
	s := newShelf(t)
	s.want(`
- {name: waits, value: rtt, key: server, edges: [10, 50]}
- {name: slowest, kind: max, value: rtt, predicate: server == "198.51.100.1"}
- {name: opened, value: sessions, key: src}
- {name: back, value: [sessions, sent], predicate: src_port == 443}`, "created")
	var c packettest.Capture
	for i, rtt := range []int{10, 11, 50, 80} {
		c.AddDownload(packettest.Download{
			Client: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(50000+i)), RTT: time.Duration(rtt) * time.Millisecond, Segments: 2,
			Server: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 51, 100, byte(1 + i/3)}), 443),
		})
	}
	c.Sort()
	site := s.site("", nil)
	for i := range c.Frames {
		site.Add(&c.Frames[i])
	}
	site.Tick(firstTick + 5)
	for name, want := range map[string]map[string]float64{
		"waits":   {"198.51.100.1: up to 10 ms": 1, "198.51.100.1: 10 to 50 ms": 2, "198.51.100.2: over 50 ms": 1},
		"slowest": {"max_ms": 50, "samples": 3},
		"opened":  {"192.0.2.1": 4},
		"back":    {"sessions": 0, "sent": 0},
	} {
		if got := s.cells(site, name); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestDelayAndQUICAreValues(t *testing.T) {
	s := newShelf(t)
	s.want(`
- {name: queues, value: delay, key: client, edges: [100], every: 1s}
- {name: greetings, kind: max, value: quic_rtt, every: 1s}
- {name: handshakes, kind: max, value: rtt, every: 1s}`, "created")
	c, err := packettest.Parse(`0s < A seq=1 ack=1 len=100
40ms > A seq=1 ack=101
100ms < A seq=101 ack=1 len=3000
140ms > A seq=1 ack=3101
1s < A seq=3101 ack=1 len=3000
1.3s > A seq=1 ack=6101`)
	if err != nil {
		t.Fatal(err)
	}
	client, server := netip.MustParseAddrPort("192.0.2.1:50000"), netip.MustParseAddrPort("198.51.100.1:443")
	initial := func(dst, src string) []byte {
		return append([]byte("\xc0\x00\x00\x00\x01\x08"+dst+"\x08"+src+"\x00\x44\x96"), make([]byte, 1174)...)
	}
	c.AddDatagram(1400*time.Millisecond, client, server, initial("anywhere", "a client"), 96)
	c.AddDatagram(1401*time.Millisecond, server, client, initial("a client", "a server"), 96)
	c.AddDatagram(1471*time.Millisecond, client, server, initial("a server", "a client"), 96)
	site := s.site("", nil)
	for i := range c.Frames {
		if i == 4 {
			site.Tick(firstTick + 1)
		}
		site.Add(&c.Frames[i])
	}
	site.Tick(firstTick + 2)
	for name, want := range map[string]map[string]float64{
		"queues":     {"192.0.2.1: over 100 ms": 1},
		"greetings":  {"max_ms": 70, "samples": 1},
		"handshakes": {"samples": 0},
	} {
		if got := s.cells(site, name); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRecordedLines(t *testing.T) {
	for _, c := range []struct {
		spec, lines, skipped string
		want                 map[string]float64
	}{
		{"value: [a, b]", "\ufeff1 2\r\n\r\n 3\t4e1", "", map[string]float64{"a": 4, "b": 42}},
		{"value: n", "1\n-1\n0.5\nNaN\n1,000\nx 1\n1e14\n2\n", "2 3 4 5 6 7 ", map[string]float64{"n": 3}},
		{"value: n, key: page", "/a b 1\n/A 2\n/a b 3\n7\n\x1b[0m 1\n", "4 5 ", map[string]float64{"/a b": 4, "/A": 2}},
		{"value: n", "1\n" + strings.Repeat(" ", 1<<20) + "5\nx\n2\n", "2 3 ", map[string]float64{"n": 3}},
		{
			"value: n, key: page", "a, 1\na,2\na;4\n\"a\",\"8\",\r\n,,\na ,\t16\n\"b, \"\"c\"\",\",1\n/?x=1,2 3\n10.0.0.1,5\n\"e 4\",6", "",
			map[string]float64{"a": 31, `b, "c",`: 1, "/?x=1,2": 3, "10.0.0.1": 5, "e 4": 6},
		},
		{"value: n, key: page", "a 5,120\na,5,120\na;1,5\na,\"5,120\"\na 5\u00a0120\n,5\na,1", "1 2 3 4 5 6 ", map[string]float64{"a": 1}},
		{"value: [a, b, c]", "1,2,3\n1; 2; 3\n1,500 2\n1,,2\n", "3 4 ", map[string]float64{"a": 2, "b": 4, "c": 6}},
		{"value: n, key: page", "a,b,1\ra;b;1\ra,2\r\ra,x\ra,4\r", "1 2 5 ", map[string]float64{"a": 6}},
		{"value: n, key: page", "\xff\xfea\x00,\x007\x00\r\x00\n\x00", "", map[string]float64{"a": 7}},
		{"value: wait, kind: min, unit: s", "0.25\n3", "", map[string]float64{"min_s": 0.25, "samples": 2}},
		{"value: wait, kind: distribution, key: page, edges: 0.5", "é 0.5\né 0.501", "", map[string]float64{"é: up to 0.5": 1, "é: over 0.5": 1}},
		{"value: n", strings.Repeat("1\n", 3*api.MaxPoints+1), "", map[string]float64{"n": 3*api.MaxPoints + 1}},
	} {
		s, inbox, skipped := newShelf(t), site.NewInbox("a", time.Now), ""
		site := s.site("", inbox)
		s.want("{name: m, input: record, every: 1s, "+c.spec+"}", "created") // the site has yet to hear of it
		m := s.Current().Find("m")
		if err := m.ReadPoints(strings.NewReader(c.lines), func(batch []*treelinev1.Point) error {
			points, err := m.Points(batch)
			return errors.Join(err, inbox.AddPoints(m, points))
		}, func(err error) { skipped += err.Error()[len("line "):][:1] + " " }); err != nil {
			t.Fatal(err)
		}
		tick := aggregate.Tick(time.Now().Unix() + 1)
		site.Blind(tick)
		site.Follow(s.Current().Metrics, nil)
		site.Tick(tick)
		if got := s.cells(site, "m"); !maps.Equal(got, c.want) || skipped != c.skipped {
			t.Errorf("%s: got %v and skipped %q", c.spec, got, skipped)
		}
	}
}

func TestPointsAreBounded(t *testing.T) {
	inbox, m := site.NewInbox("a", time.Now), compile(t, "{name: m, input: record, value: n}")
	if err := inbox.AddPoints(m, make([]metric.Point, site.MaxWaitingPoints)); err != nil {
		t.Fatal(err)
	}
	if err := inbox.AddPoints(m, make([]metric.Point, 1)); !errors.Is(err, site.ErrPointsFull) {
		t.Errorf("got %v", err)
	}
}

func TestPredicatesAndKeysDoNotAllocate(t *testing.T) {
	s := newShelf(t)
	s.save("groups", "192.0.2.0/24 acme")
	s.save("db", mmdb(t, map[string]mmdbtype.Map{"192.0.2.0/24": {"asn": mmdbtype.String("AS1")}}))
	path := &flowkey.Path{Src: netip.MustParseAddrPort("192.0.2.1:53"), Dst: netip.MustParseAddrPort("192.0.2.2:53"), Marks: flowkey.Marks{Known: flowkey.VLAN, VLAN: 700}}
	for _, key := range []string{"src", "dst_prefix", "flow, mask: 24", "src_port", "vlan", "src_group, key_file: groups", "dst_as, key_file: db"} {
		s.apply(`{name: m, value: bytes, predicate: 'src in "192.0.2.0/24" and dst_port in [1, 53]', key: ` + key + "}")
		m, buffer := s.Current().Find("m"), make([]byte, 0, 64)
		if n := testing.AllocsPerRun(10, func() { m.Where.Judge(path); m.KeyOf(buffer, path) }); n > 0 {
			t.Errorf("%s: %v allocations", key, n)
		}
	}
}
