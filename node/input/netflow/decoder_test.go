package netflow_test

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

var (
	router    = netip.MustParseAddrPort("203.0.113.1:40000")
	v9, ipfix = x.Stream{Version: 9, Domain: 1}, x.Stream{Version: 10, Domain: 1}
)

type recorder struct {
	*netflow.Decoder
	records []netflow.Record
}

func decode(rate uint32, datagrams ...[]byte) *recorder {
	r := &recorder{}
	r.Decoder = netflow.NewDecoder(netflow.Config{Rates: netflow.Rates{Default: rate}, OnRecord: func(record *netflow.Record) { r.records = append(r.records, *record) }})
	for _, datagram := range datagrams {
		r.Add(router, 1, datagram)
	}
	return r
}

// udpFrame carries 200 bytes of IP from 192.0.2.1:50000 to 198.51.100.1:53.
func udpFrame() []byte {
	var c packettest.Capture
	c.UDP(0, 200)
	return c.Frames[0].Data[:61]
}

type recordCase struct {
	name     string
	datagram []byte
	want     string // ends, then the exported, forward and reverse counts, rate and duration
}

func recordCases() []recordCase {
	const download, query = "6 198.51.100.1:443 192.0.2.7:50000 ", "17 192.0.2.1:50000 198.51.100.1:53 "
	const plain = download + "{1000 2} {1000 2} {0 0} "
	n, ends := x.Number, x.Flow(0, 0)[:5:5]
	long := func(id int, value uint64) x.Field { return x.Field{ID: id, Value: x.Uint(8, value)} }
	with := func(more ...x.Field) []byte { return ipfix.Whole(256, x.Flow(1000, 2, more...)) }
	header := x.Tagged(1, x.Words(1, 218, 4), x.Opaque(udpFrame()))
	sampledIP := x.Tagged(3, x.Words(200, 17, 0xc0000201, 0xc6336401, 50000, 53, 0, 0))
	return []recordCase{
		{"v5, over the uptime's wrap", x.NetFlow5(0, 0x4000|100, 1), plain + "100 3s"},
		{"v9", v9.Whole(256, x.Flow(1000, 2, n(22, 1000), n(21, 5000))), plain + "1 4s"},
		{"v9's high numbers have no enterprise", v9.Whole(256, x.Flow(1000, 2, n(0x8001, 9))), plain + "1 0s"},
		{"seconds", with(n(150, 10), n(151, 310)), plain + "1 5m0s"},
		{"milliseconds", with(long(152, 1e12), long(153, 1e12+250), n(150, 1), n(151, 2)), plain + "1 250ms"},
		{"NTP", with(long(154, 7<<32), long(155, 8<<32|1<<31)), plain + "1 1.5s"},
		{"before the export", with(n(158, 3e6), n(159, 1e6)), plain + "1 2s"},
		{"duration", with(n(162, 1500)), plain + "1 1.5ms"},
		{"unset start", with(long(152, 0), long(153, 1e12)), plain + "1 0s"},
		{"interval", with(n(34, 10)), plain + "10 0s"},
		{"random interval", with(n(50, 20)), plain + "20 0s"},
		{"interval and space", with(n(305, 2), n(306, 3)), plain + "2.5 0s"},
		{"no space", with(n(305, 5), n(306, 0)), plain + "1 0s"},
		{"packet interval alone", with(n(305, 50)), plain + "50 0s"},
		{"time", with(n(307, 100), n(308, 900)), plain + "10 0s"},
		{"population", with(n(305, 1), n(309, 2), n(310, 512)), plain + "256 0s"},
		{"probability", with(long(311, math.Float64bits(0.125))), plain + "8 0s"},
		{"short probability", with(n(311, int(math.Float32bits(0.25)))), plain + "4 0s"},
		{"impossible probability", with(long(311, math.Float64bits(math.NaN()))), plain + "1 0s"},
		{"a vendor's field", with(x.Field{ID: 1, Enterprise: 9, Value: make([]byte, 300), Variable: true}, n(34, 3)), plain + "3 0s"},
		{"deltas before totals", with(n(85, 7), n(86, 7)), plain + "1 0s"},
		{"totals", ipfix.Whole(256, append(ends, n(85, 1000), n(86, 2))), plain + "1 0s"},
		{"firewall", v9.Whole(256, append(ends, n(231, 5), n(232, 6))), download + "{5 0} {5 0} {6 0} 1 0s"},
		{"biflow", with(x.Field{ID: 1, Enterprise: 29305, Value: x.Words(80)}, x.Field{ID: 2, Enterprise: 29305, Value: []byte{1}}), download + "{1000 2} {1000 2} {80 1} 1 0s"},
		{"empty IPv6 fields", with(x.Address(27, "::"), x.Address(28, "::")), plain + "1 0s"},
		{"inner headers", with(x.Address(27, "2001:db8::1"), x.Address(28, "2001:db8::2"), n(4, 58)), "58 [2001:db8::1]:0 [2001:db8::2]:0 {1000 2} {1000 2} {0 0} 1 0s"},
		{"no addresses", ipfix.Whole(256, []x.Field{n(1, 9)}), "0 0.0.0.0:0 0.0.0.0:0 {9 0} {9 0} {0 0} 1 0s"},
		{"packet report", ipfix.Whole(256, []x.Field{{ID: 315, Value: udpFrame(), Variable: true}}), query + "{200 1} {200 1} {0 0} 1 0s"},
		{"sFlow header", x.SFlow(0, x.Tagged(2, x.Words(1, 2)), x.Sample(512, x.Tagged(1001, x.Words(1)), sampledIP, header)), query + "{218 1} {200 1} {0 0} 512 0s"},
		{"sFlow IPv4 record", x.SFlow(0, x.Sample(512, sampledIP)), query + "{200 1} {200 1} {0 0} 512 0s"},
		{"sFlow expanded", x.SFlow(0, x.Tagged(3, x.Words(0, 0, 0, 64, 0, 0, 0, 1, 0, 2, 1), header)), query + "{218 1} {200 1} {0 0} 64 0s"},
	}
}

func TestRecords(t *testing.T) {
	for _, c := range recordCases() {
		d := decode(0, c.datagram)
		if len(d.records) != 1 || d.Stats().Malformed > 0 {
			t.Errorf("%s: got %+v", c.name, d.Stats())
			continue
		}
		r := d.records[0]
		if got := fmt.Sprint(r.Protocol, r.Src, r.Dst, r.Exported, r.Forward, r.Reverse, r.Rate, r.Duration); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestDeltaIsScaledAndNamesTheServer(t *testing.T) {
	var d flow.Delta
	if !decode(0, x.NetFlow5(0, 10, 1)).records[0].Delta(&d) || d.Server.Port() != 443 || d.Down != (flow.Counts{Bytes: 10000, Packets: 20}) || d.Up.Bytes != 0 {
		t.Errorf("got %+v", d)
	}
}

func TestWhichRateApplies(t *testing.T) {
	n, other := x.Number, x.Stream{Version: 10, Domain: 2}
	states := func(s x.Stream, record ...x.Field) []byte { return s.Message(s.Options(300, record...)) }
	announced, _ := ipfix.Options(300, n(149, 1), n(34, 10))
	const unrated = 0
	for _, c := range []struct {
		name     string
		before   [][]byte
		stream   x.Stream
		fields   []x.Field
		override uint32
		want     float64
	}{
		{"none", nil, v9, nil, 0, 1},
		{"override", nil, v9, []x.Field{n(48, 1)}, 7, 7},
		{"stated beats the override", [][]byte{states(v9, n(1, 99), n(34, 10))}, v9, nil, 7, 10},
		{"changed", [][]byte{states(v9, n(1, 0), n(34, 10)), states(v9, n(1, 0), n(34, 20))}, v9, nil, 0, 20},
		{"the record's own", [][]byte{states(v9, n(1, 0), n(34, 10))}, v9, []x.Field{n(34, 5)}, 0, 5},
		{"v9 interface", [][]byte{states(v9, n(2, 3), n(34, 30)), states(v9, n(2, 4), n(34, 40))}, v9, []x.Field{n(10, 3)}, 0, 30},
		{"template", [][]byte{states(ipfix, n(145, 256), n(34, 30)), states(ipfix, n(145, 257), n(34, 40))}, ipfix, nil, 0, 30},
		{"sampler", [][]byte{states(ipfix, n(302, 1), n(34, 10)), states(ipfix, n(302, 2), n(34, 20))}, ipfix, []x.Field{n(302, 1)}, 0, 10},
		{"the only sampler", [][]byte{states(ipfix, n(302, 1), n(34, 10))}, ipfix, nil, 0, 10},
		{"one of two samplers", [][]byte{states(ipfix, n(302, 1), n(34, 10)), states(ipfix, n(302, 2), n(34, 20))}, ipfix, nil, 0, unrated},
		{"an unknown sampler", [][]byte{states(ipfix, n(302, 1), n(34, 10))}, ipfix, []x.Field{n(302, 2)}, 0, unrated},
		{"another domain's table", [][]byte{states(other, n(48, 1), n(50, 10))}, ipfix, []x.Field{n(48, 1)}, 0, 10},
		{"its own domain first", [][]byte{states(ipfix, n(149, 1), n(34, 10)), states(other, n(149, 2), n(34, 20))}, ipfix, nil, 0, 10},
		{"a rate is still to come", [][]byte{ipfix.Message(announced)}, ipfix, nil, 0, unrated},
		{"stated as none", [][]byte{states(ipfix, n(149, 1), n(34, 0))}, ipfix, nil, 0, 1},
	} {
		r := decode(c.override, append(c.before, c.stream.Whole(256, x.Flow(1, 1, c.fields...)))...).records
		if len(r) != 1 || r[0].Rate != max(c.want, 1) || r[0].Unrated != (c.want == unrated) {
			t.Errorf("%s: got %+v, want the rate %v", c.name, r, c.want)
		}
	}
}

func TestTemplatesBelongToTheirStream(t *testing.T) {
	record := x.Flow(1000, 2)
	for _, c := range []struct {
		stream x.Stream
		from   string
		domain int
		found  bool
	}{
		{ipfix, router.String(), 1, true},
		{ipfix, router.String(), 2, false},
		{ipfix, "203.0.113.1:40001", 1, false},
		{v9, "203.0.113.1:40001", 1, true},
		{v9, "203.0.113.2:40000", 1, false},
	} {
		d := decode(0, c.stream.Message(c.stream.Template(256, record)))
		c.stream.Domain = c.domain
		d.Add(netip.MustParseAddrPort(c.from), 1, c.stream.Message(x.Data(256, record)))
		exporters := d.Exporters()
		missing := slices.Equal(exporters[len(exporters)-1].Missing, []netflow.TemplateID{{Domain: uint32(c.domain), ID: 256}})
		if (len(d.records) == 1) != c.found || missing == c.found || (d.Stats().UndecodedSets == 0) != c.found {
			t.Errorf("%+v: got %+v", c, exporters)
		}
	}
}

func TestSkippedSequenceNumbers(t *testing.T) {
	at := func(s x.Stream, sequence int) []byte { s.Sequence = sequence; return s.Whole(256, x.Flow(1, 1)) }
	for name, c := range map[string]struct {
		datagrams [][]byte
		lost      uint64
	}{
		"v5":      {[][]byte{x.NetFlow5(0, 0, 30), x.NetFlow5(30, 0, 30), x.NetFlow5(90, 0, 30)}, 30},
		"v9":      {[][]byte{at(v9, -1), at(v9, 0), at(v9, 3)}, 2},
		"IPFIX":   {[][]byte{at(ipfix, 5), at(ipfix, 9), at(ipfix, 2), at(ipfix, 10)}, 3},
		"sFlow":   {[][]byte{x.SFlow(1), x.SFlow(3)}, 1},
		"restart": {[][]byte{at(v9, 1e6), at(v9, 0), at(v9, 1), at(v9, 3)}, 1},
	} {
		l := listenWith(netflow.Config{})
		l.hear(c.datagrams...)
		if got := l.lost(); got != c.lost {
			t.Errorf("%s: lost %d, want %d", name, got, c.lost)
		}
	}
}

func TestLimits(t *testing.T) {
	d, record := decode(0), x.Flow(1, 1)
	for id := range netflow.MaxTemplates + 10 {
		d.Add(router, 1, ipfix.Whole(256+id, record))
	}
	if stats := d.Stats(); stats.Evicted != 10 || stats.Records != netflow.MaxTemplates+10 {
		t.Errorf("too many templates: %+v", stats)
	}
	from := router.Addr()
	arrive := func(at time.Duration) {
		from = from.Next()
		d.Add(netip.AddrPortFrom(from, 1), int64(at), x.NetFlow5(0, 0, 1))
	}
	for range netflow.MaxExporters {
		arrive(time.Minute)
	}
	arrive(time.Hour + time.Second) // by when the first has been silent long enough
	if exporters := d.Exporters(); d.Stats().Refused != 1 || len(exporters) != netflow.MaxExporters || exporters[0].Address == router.Addr() {
		t.Errorf("too many exporters: %+v", d.Stats())
	}
}

func TestDamageAndOtherProtocols(t *testing.T) {
	whole := v9.Whole(256, x.Flow(1, 1))
	dns := append([]byte{0, 9, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0}, "\x07example\x03org\x00\x00\x01\x00\x01"...)
	if d := decode(0, dns, nil); d.Stats().NotExport != 2 || len(d.Exporters()) != 0 {
		t.Errorf("DNS: %+v", d.Stats())
	}
	huge := ipfix.Whole(256, []x.Field{{ID: 1, Value: x.Uint(8, math.MaxUint64)}})
	empty := ipfix.Whole(256, []x.Field{{ID: 1}})
	if d := decode(0, whole, whole[:len(whole)-8], huge, empty, x.NetFlow5(0, 0, 2)[:100]); d.Stats().Malformed != 4 || len(d.records) != 1 {
		t.Errorf("damage: %+v", d.Stats())
	}
}

func TestAnyLayoutGivesTheSameTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream, size := rapid.SampledFrom([]x.Stream{v9, ipfix}).Draw(t, "stream"), rapid.IntRange(1, 5).Draw(t, "size")
		order := rapid.Permutation([]int{0, 1, 2, 3, 4}).Draw(t, "order")
		var records [][]x.Field
		var want flow.Counts
		for range rapid.IntRange(1, 20).Draw(t, "records") {
			bytes, packets := rapid.Uint64Max(1<<(8*size)-1).Draw(t, "bytes"), rapid.Uint8().Draw(t, "packets")
			fields := []x.Field{
				{ID: 1, Value: x.Uint(size, bytes)}, {ID: 2, Value: []byte{packets}}, x.Address(8, "192.0.2.1"), {ID: 210},
				{ID: 82, Variable: true, Value: make([]byte, rapid.IntRange(0, 400).Draw(t, "name"))},
			}
			var record []x.Field
			for _, i := range order {
				record = append(record, fields[i])
			}
			records, want = append(records, record), flow.Counts{Bytes: want.Bytes + bytes, Packets: want.Packets + uint64(packets)}
		}
		stats := decode(3, stream.Message(stream.Template(256, records[0]), x.Data(256, records...))).Stats()
		if stats.Records != uint64(len(records)) || stats.Exported != want || stats.Scaled.Bytes != 3*want.Bytes {
			t.Fatalf("got %+v, want %v", stats, want)
		}
	})
}

func TestRunningTotalsCountOnce(t *testing.T) {
	var datagrams [][]byte
	for _, record := range [][2]int{{7, 1000}, {7, 2000}, {7, 3500}, {8, 4000}, {8, 500}} {
		fields := slices.Concat(x.Flow(0, 0)[:5], []x.Field{x.Number(150, record[0]), x.Number(85, record[1]), x.Number(86, record[1]/100)})
		datagrams = append(datagrams, ipfix.Whole(256, fields))
	}
	var got []uint64
	for _, r := range decode(0, datagrams...).records {
		got = append(got, r.Forward.Bytes)
	}
	if want := []uint64{1000, 1000, 1500, 4000, 500}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
