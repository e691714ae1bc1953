package netflow_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
)

const ingress, egress = 0, 1

// counts is the counters of so many packets of 1,000 bytes, and more numbers.
func counts(packets int, more ...int) []x.Field {
	return numbers(append(more, 1, 1000*packets, 2, packets)...)
}

func downloaded(packets int) string { return fmt.Sprintf("{0 0} {%d %d}", 1000*packets, packets) }

func TestIngressAndEgress(t *testing.T) {
	const twice = "203.0.113.1 exports the same packets at ingress and at egress"
	testStories(t, func(n hosts) []storyCase {
		via := func(side, in, out, packets int, more ...int) []x.Field {
			return counts(packets, append(more, 61, side, 10, in, 14, out)...)
		}
		in := func(port, packets int, more ...int) []x.Field {
			return n.down(port, via(ingress, 1, 2, packets, more...)...)
		}
		out := func(port, packets int, more ...int) []x.Field {
			return n.down(port, via(egress, 1, 2, packets, more...)...)
		}
		bare := func(side, port int) []x.Field { return n.down(port, counts(5, 61, side)...) }
		translated := append(x.Ends(6, at(n.server, 443), at(n.outside, 1024)), via(ingress, 1, 2, 5)...)
		lineCards := atOnce(in(0, 5), out(0, 5))
		lineCards[1].Domain = 2
		meterMoved := inTurn(in(0, 5), out(1, 3))
		meterMoved[1].At = 10 * time.Minute
		return []storyCase{
			{"ingress first", atOnce(in(0, 5), out(0, 5), in(1, 3), out(1, 3)), downloaded(8), twice},
			{"egress first", inTurn(out(0, 5), out(1, 3), in(0, 5), out(2, 1), in(1, 3), in(2, 1)), downloaded(9), twice},
			{"cut apart", inTurn(out(0, 2), in(0, 5), out(0, 7), in(0, 4)), downloaded(9), twice},
			{
				"no interfaces",
				inTurn(bare(ingress, 0), bare(egress, 0), bare(egress, 1), bare(egress, 2), bare(ingress, 1)),
				downloaded(15), twice,
			},
			{"no way out", inTurn(n.down(0, counts(5, 61, ingress, 10, 1)...), out(0, 5)), downloaded(5), twice},
			{"on two line cards", lineCards, downloaded(5), twice},
			{"sampled apart", inTurn(in(0, 1, 34, 100), out(1, 1, 34, 100)), downloaded(100), twice},
			{"through a NAT", inTurn(translated, out(0, 5)), downloaded(5), twice},
			{
				"running totals",
				inTurn(n.down(0, numbers(61, 0, 85, 9)...), n.down(0, numbers(61, 1, 85, 9)...)),
				"{0 0} {9 0}", twice,
			},
			{"only egress", inTurn(out(0, 5), out(0, 5), out(1, 3)), downloaded(13), ""},
			{"one WAN port", inTurn(in(0, 5), n.up(via(egress, 2, 1, 5)...)), "{5000 5} {5000 5}", ""},
			{"egress of another input", inTurn(in(0, 5), n.down(1, via(egress, 3, 2, 5)...)), downloaded(10), ""},
			{"a probe's way back", inTurn(in(0, 5), n.up(via(egress, 1, 2, 5)...), out(1, 3)), "{5000 5} {8000 8}", ""},
			{"the meter moved", meterMoved, downloaded(8), ""},
		}
	})
}

// during gives a record the seconds from Epoch in which its packets passed, by a
// clock that is right.
func during(record []x.Field, from, to int) []x.Field {
	ms := func(second int) uint64 { return uint64(x.Epoch.UnixMilli()) + 1000*uint64(second) }
	return append(record, x.Long(152, ms(from)), x.Long(153, ms(to)))
}

func TestTwoVantages(t *testing.T) {
	const same = "203.0.113.1 and 203.0.113.2 tell of the same flows"
	testStories(t, func(n hosts) []storyCase {
		by := func(exporter, second int, record []x.Field) x.Export {
			return x.Export{Exporter: exporter, At: time.Duration(second) * time.Second, Record: record}
		}
		d := func(port, packets int, more ...int) []x.Field { return n.down(port, counts(packets, more...)...) }
		portless := append(x.Ends(6, at(n.server, 0), at(n.client, 0)), counts(5)...)
		biflow := n.up(numbers(231, 100, 298, 1, 232, 5000, 299, 5)...)
		var sampled x.Story
		for port := range 20 {
			sampled = append(sampled, by(1, 0, d(port, 1, 34, 10)), by(2, 0, d(port, 1, 34, 10)))
		}
		return []storyCase{
			{
				"one tap",
				x.Story{by(1, 0, d(0, 5)), by(1, 0, d(1, 3)), by(2, 1, d(1, 3)), by(2, 1, d(0, 5))},
				downloaded(8), same,
			},
			{
				"two domains",
				x.Story{{Domain: 1, Record: d(0, 5)}, {Domain: 2, Record: d(0, 5)}},
				downloaded(5), "domain 2) tell of",
			},
			{
				"cut apart",
				x.Story{by(1, 30, d(0, 3)), by(2, 45, d(0, 5)), by(1, 60, d(0, 6)), by(2, 70, d(0, 4))},
				downloaded(9), same,
			},
			{"one misses some", x.Story{by(1, 0, d(0, 4)), by(2, 0, d(0, 5)), by(2, 0, d(1, 1))}, downloaded(6), same},
			{"a firewall and a router", x.Story{by(1, 0, biflow), by(2, 9, d(0, 5))}, "{100 1} {5000 5}", same},
			{
				"a long timeout",
				x.Story{by(1, 10, during(d(0, 5), 0, 5)), by(2, 290, during(d(0, 5), 0, 5))},
				downloaded(5), same,
			},
			{"halves", x.Story{by(1, 0, d(0, 5)), by(2, 0, d(1, 5))}, downloaded(10), ""},
			{"one direction each", x.Story{by(1, 0, d(0, 5)), by(2, 0, n.up(counts(5)...))}, "{5000 5} {5000 5}", ""},
			{"sums of flows", x.Story{by(1, 0, portless), by(2, 0, portless)}, downloaded(10), ""},
			{"a flow moves", x.Story{by(1, 45, during(d(0, 5), 0, 30)), by(2, 75, during(d(0, 5), 30, 60))}, downloaded(10), ""},
			{
				"it is told of late",
				x.Story{by(2, 31, during(d(0, 5), 20, 30)), by(1, 40, during(d(0, 5), 0, 10))},
				downloaded(10), "",
			},
			{"minutes apart", x.Story{by(1, 0, d(0, 5)), by(2, 200, d(0, 5))}, downloaded(10), ""},
			{"samples, once the overlap is proved", sampled, downloaded(10 * (20 + 7)), same + " from samples"},
		}
	})
}

// The naive twin is the list of packets itself.
func TestProbesThatCutAnywhereCountEachPacketOnce(t *testing.T) {
	n := families[0]
	rapid.Check(t, func(t *rapid.T) {
		var story x.Story
		want, probes, timed := 0, rapid.IntRange(1, 5).Draw(t, "probes"), rapid.Bool().Draw(t, "timed")
		for port := range rapid.IntRange(1, 3).Draw(t, "flows") {
			perSecond := rapid.SliceOfN(rapid.IntRange(1, 9), 1, 60).Draw(t, "packets in each second")
			for probe := range probes {
				lag := rapid.IntRange(0, 30).Draw(t, "lag")
				for from := 0; from < len(perSecond); {
					to, packets := rapid.IntRange(from+1, len(perSecond)).Draw(t, "cut"), 0
					for _, more := range perSecond[from:to] {
						packets += more
					}
					record := n.down(port, counts(packets)...)
					if timed {
						record = during(record, from, to)
					}
					story = append(story, x.Export{Exporter: probe, At: time.Duration(to+lag) * time.Second, Record: record})
					from = to
				}
			}
			for _, packets := range perSecond {
				want += packets
			}
		}
		slices.SortStableFunc(story, func(a, b x.Export) int { return cmp.Compare(a.At, b.At) })
		got := hear(story.Arrivals(10, true)).sent[n.server]
		if got != (flow.Counts{Bytes: 1000 * uint64(want), Packets: uint64(want)}) {
			t.Fatalf("got %v, want %d packets", got, want)
		}
	})
}

func TestSpotChecksFindAnOverlapThatBeginsLate(t *testing.T) {
	const perDatagram, apart, shared = 30, 40_000, 9000
	h, datagram := hear(nil), x.NetFlow5(0, 0, perDatagram)
	send := func(exporter byte, sequence, firstFlow int) {
		binary.BigEndian.PutUint32(datagram[16:], uint32(exporter)<<24+uint32(sequence)) // each has its own
		for j := range perDatagram {
			binary.BigEndian.PutUint32(datagram[24+48*j:], uint32(1+firstFlow+j))
		}
		h.Add(netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, exporter}), 1), 1, datagram)
	}
	i := 0
	for ; i < apart; i += perDatagram {
		send(1, i, i)
		send(2, i, 1<<24+i)
	}
	if len(h.Notes()) > 0 {
		t.Errorf("got %q", h.Notes())
	}
	for end := i + shared; i < end; i += perDatagram {
		send(1, i, i)
		send(2, i, i)
	}
	// Some 64 flows pass before one is checked, and 3,000 less than once in 10^20 runs.
	if got := h.Stats().Repeated; got < shared-3000 || got > shared || len(h.Notes()) != 1 {
		t.Errorf("%d records were repeats, with %q", got, h.Notes())
	}
}

// BenchmarkVantages decodes records that are each of a new flow, at 100,000 a second.
func BenchmarkVantages(b *testing.B) {
	const perDatagram = 30
	for _, exporters := range []int{1, 2} {
		b.Run(fmt.Sprint(exporters), func(b *testing.B) {
			d, datagram := netflow.NewDecoder(netflow.Config{}), x.NetFlow5(0, 0, perDatagram)
			for i := 0; i < b.N; i += perDatagram {
				turn := i / perDatagram
				binary.BigEndian.PutUint32(datagram[16:], uint32(turn/exporters*perDatagram))
				for j := range perDatagram {
					binary.BigEndian.PutUint32(datagram[24+48*j:], uint32(i+j+1))
				}
				from := netip.AddrFrom4([4]byte{203, 0, 113, byte(turn % exporters)})
				d.Add(netip.AddrPortFrom(from, 1), int64(i)*10_000, datagram)
			}
		})
	}
}
