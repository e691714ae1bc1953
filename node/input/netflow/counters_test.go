package netflow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
)

const created, teardown, denied, update = 1, 2, 3, 5

// event is a Cisco firewall's record of size times 100 bytes up and 3,000 down.
func (n hosts) event(kind, id, size int, more ...x.Field) []x.Field {
	counters := numbers(233, kind, 148, id, 231, 100*size, 232, 3000*size, 298, size, 299, 2*size)
	return n.up(append(counters, more...)...)
}

func sized(size int) string { return fmt.Sprintf("{%d %d} {%d %d}", 100*size, size, 3000*size, 2*size) }

func TestAFirewallsEvents(t *testing.T) {
	testStories(t, func(n hosts) []storyCase {
		e := n.event
		older := func(kind int) x.Field { return x.Number(40005&0x7fff, kind).Of(9) }
		bare := func(kind, id int) []x.Field { return n.up(numbers(233, kind, 148, id)...) }
		old := func(kind, bytes int) []x.Field { return n.up(append(numbers(148, 7, 231, bytes), older(kind))...) }
		oldest := func(id, bytes int) []x.Field { return n.up(append(numbers(148, id, 85, bytes), older(teardown))...) }
		delta := func(kind, bytes int) []x.Field { return n.up(numbers(233, kind, 148, 7, 1, bytes, 2, 1)...) }
		began := func(ms uint64) x.Field { return x.Long(152, 1e12+ms) }
		aged := func(age time.Duration) []x.Field {
			return []x.Field{began(0), x.Long(323, 1e12+uint64(age.Milliseconds()))}
		}
		return []storyCase{
			{
				"updates and their sum",
				inTurn(bare(created, 7), e(update, 7, 1), e(update, 7, 2), e(teardown, 7, 3)),
				sized(3), "",
			},
			{"in one datagram", atOnce(e(update, 7, 1), e(teardown, 7, 1)), sized(1), ""},
			{"a teardown alone", inTurn(bare(denied, 0), e(teardown, 7, 3)), sized(3), ""},
			{"a lost update", inTurn(e(update, 7, 1), e(teardown, 7, 3)), sized(3), ""},
			{"an overtaken update", overtaken(inTurn(e(update, 7, 1), e(update, 7, 2), e(teardown, 7, 3))), sized(3), ""},
			{
				"two with the same ends",
				inTurn(e(update, 7, 1), e(update, 8, 2), e(teardown, 7, 1), e(teardown, 8, 5)),
				sized(6), "",
			},
			{"an ID in use again", inTurn(e(update, 7, 1), e(teardown, 7, 1), e(update, 7, 2), e(teardown, 7, 2)), sized(3), ""},
			{"no ID", inTurn(e(teardown, 0, 5), e(update, 0, 2), e(teardown, 0, 2), e(teardown, 0, 2)), sized(9), ""},
			{
				"no ID, and a lost teardown",
				inTurn(e(update, 0, 5), bare(created, 0), e(update, 0, 2), e(teardown, 0, 2)),
				sized(7), "",
			},
			{
				"known by their starts",
				inTurn(e(update, 0, 1, began(0)), e(update, 0, 2, began(9)),
					e(teardown, 0, 4, began(0)), e(teardown, 0, 2, began(9))),
				sized(6), "",
			},
			{"a last delta", inTurn(e(update, 7, 5), e(teardown, 7, 1)), sized(6), ""},
			{"older than the collector", inTurn(e(update, 7, 1), e(teardown, 7, 9000, aged(time.Hour)...)), sized(1), ""},
			{"as old, with no updates", inTurn(e(teardown, 7, 9000, aged(time.Hour)...)), sized(9000), ""},
			{"the older event", inTurn(old(update, 500), old(teardown, 700)), "{700 0} {0 0}", ""},
			{"a sum past 2^32", inTurn(old(update, 3e9), old(update, 3e9), old(teardown, 7e9)), "{7000000000 0} {0 0}", ""},
			{"a total at each teardown", inTurn(oldest(7, 500), oldest(8, 700), oldest(8, 900)), "{2100 0} {0 0}", ""},
			{"deltas to the end", inTurn(delta(created, 60), delta(update, 500), delta(teardown, 560)), "{1120 3} {0 0}", ""},
		}
	})
}

func TestAnyLossAndOrderOfUpdatesGivesTheTeardownsSum(t *testing.T) {
	n := families[0]
	rapid.Check(t, func(t *rapid.T) {
		var records [][]x.Field
		want := 0
		for id := range rapid.IntRange(1, 4).Draw(t, "connections") {
			sum := 0
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, 9), 0, 5).Draw(t, "updates") {
				sum += size
				if rapid.Bool().Draw(t, "arrives") {
					records = append(records, n.event(update, id+1, size))
				}
			}
			records = append(records, n.event(teardown, id+1, sum))
			want += sum
		}
		h := hear(atOnce(rapid.Permutation(records).Draw(t, "order")...).Arrivals(9, true))
		if got := fmt.Sprint(h.sent[n.client], h.sent[n.server]); got != sized(want) {
			t.Fatalf("got %s, want %s", got, sized(want))
		}
	})
}

func TestRunningTotals(t *testing.T) {
	testStories(t, func(n hosts) []storyCase {
		total := func(packets int, more ...int) []x.Field {
			return n.up(numbers(append(more, 85, 1000*packets, 86, packets)...)...)
		}
		want := func(packets int) string { return fmt.Sprintf("{%d %d} {0 0}", 1000*packets, packets) }
		afterHours := inTurn(total(1), total(2))
		afterHours[1].At = 2 * time.Hour
		return []storyCase{
			{"no start", inTurn(total(1), total(3), total(3), total(4)), want(4), ""},
			{"in one datagram", atOnce(total(1), total(3)), want(3), ""},
			{"a flow starts again", inTurn(total(5), total(7), total(2), total(3)), want(10), ""},
			{"an end is stated", inTurn(total(1, 136, 2), total(2, 136, 3), total(5, 136, 1), total(5, 136, 1)), want(12), ""},
			{"after hours", afterHours, want(3), ""},
			{"two starts", inTurn(total(1, 150, 7), total(2, 150, 8), total(3, 150, 7)), want(5), ""},
			{"a start before each export", inTurn(total(1, 158, 1e6), total(2, 158, 11e6)), want(2), ""},
			{"two IDs", inTurn(total(1, 148, 7), total(2, 148, 8)), want(3), ""},
			{"overtaken", overtaken(inTurn(total(1), total(2), total(3))), want(3), ""},
			{"out of order in a datagram", atOnce(total(3, 150, 7, 151, 30), total(2, 150, 7, 151, 20)), want(3), ""},
			{"past 2^32", inTurn(total(4e6), total(5e6), total(6e6)), want(6e6), ""},
			{"beside deltas", inTurn(total(7, 1, 1000, 2, 1), total(9, 1, 2000, 2, 2)), want(3), ""},
			{"packets alone", inTurn(total(1, 1, 1000), total(3, 1, 2000)), want(3), ""},
			{"outgoing", inTurn(n.up(numbers(171, 1000, 172, 1)...), n.up(numbers(171, 2000, 172, 2)...)), want(2), ""},
			{"of layer 2", inTurn(n.up(numbers(353, 1000, 431, 1)...), n.up(numbers(353, 2000, 431, 2)...)), want(2), "layer 2"},
		}
	})
}

func TestABiflowsTotals(t *testing.T) {
	n := families[0]
	total := func(up, down int) []x.Field { return n.up(x.Number(85, up), x.Number(85, down).Of(29305)) }
	h := hear(inTurn(total(10, 500), total(10, 900), total(30, 900)).Arrivals(10, false))
	if got := fmt.Sprint(h.sent[n.client], h.sent[n.server]); got != "{30 0} {900 0}" {
		t.Errorf("got %s", got)
	}
}

func (n hosts) inAndOut(in, inPackets, out, outPackets int, more ...int) []x.Field {
	return n.up(numbers(append(more, 1, in, 2, inPackets, 23, out, 24, outPackets)...)...)
}

func TestOutgoingCounters(t *testing.T) {
	const repeats = "203.0.113.1 repeats its incoming counters"
	testStories(t, func(n hosts) []storyCase {
		r := n.inAndOut
		return []storyCase{
			{"the reverse", inTurn(r(2000, 40, 90000, 70)), "{2000 40} {90000 70}", ""},
			{"a smaller reverse", inTurn(r(90000, 70, 2000, 40)), "{90000 70} {2000 40}", ""},
			{"a query and its answer", inTurn(r(60, 1, 76, 1, 4, 17)), "{60 1} {76 1}", ""},
			{"an echo, of a biflow", inTurn(r(60, 1, 900, 2), r(840, 10, 840, 10, 4, 17)), "{900 11} {1740 12}", ""},
			{"only the reverse", inTurn(r(0, 0, 900, 2)), "{0 0} {900 2}", ""},
			{"a repeat", inTurn(r(2000, 4, 2000, 4)), "{2000 4} {0 0}", repeats},
			{"after translation", inTurn(r(2000, 4, 2080, 4), r(60, 1, 80, 1)), "{2060 5} {0 0}", repeats},
			{"after drops", inTurn(r(20000, 20, 19000, 19)), "{20000 20} {0 0}", repeats},
			{"at egress", inTurn(r(0, 0, 900, 2, 61, 1)), "{900 2} {0 0}", ""},
			{"the only ones", inTurn(n.up(numbers(23, 900, 24, 2)...)), "{900 2} {0 0}", ""},
		}
	})
}

func TestHindsightKnowsWhatOutgoingCountersMean(t *testing.T) {
	n := families[0]
	arrivals := inTurn(n.inAndOut(840, 10, 840, 10, 4, 17), n.inAndOut(60, 1, 900, 2)).Arrivals(9, false)
	again, config := newHearing()
	again.Decoder = hear(arrivals).Hindsight(config)
	again.take(arrivals)
	if got := again.sent[n.server]; got != (flow.Counts{Bytes: 1740, Packets: 12}) {
		t.Errorf("got %v", got)
	}
}

func TestClientsAndServers(t *testing.T) {
	const cisco, want = 9, "{200 3} {5000 4}"
	testStories(t, func(n hosts) []storyCase {
		id := 12236
		if strings.Contains(n.client, ":") {
			id = 12238
		}
		ends := []x.Field{
			x.Address(id, n.client).Of(cisco), x.Address(id+1, n.server).Of(cisco),
			x.Number(12241, 443).Of(cisco), x.Number(4, 6),
		}
		counters := numbers(231, 200, 232, 5000, 298, 3, 299, 4)
		payload := numbers(231, 80, 232, 4840, 298, 3, 299, 4)
		network := slices.Concat(payload, []x.Field{x.Long(8338, 200).Of(cisco), x.Long(8337, 5000).Of(cisco)})
		return []storyCase{
			{"in Cisco's elements", inTurn(slices.Concat(ends, counters)), want, ""},
			{"with IP headers", inTurn(slices.Concat(ends, network)), want, ""},
			{"beside a packet's ends", inTurn(slices.Concat(ends, n.down(0), counters)), want, ""},
			{"beside their sum", inTurn(slices.Concat(ends, counters, numbers(1, 5200, 2, 7))), want, ""},
			{"beside the forward counters", inTurn(slices.Concat(n.up(), counters, numbers(1, 200, 2, 3))), want, ""},
			{"the destination began", inTurn(slices.Concat(n.down(0), counters, numbers(239, 2))), want, ""},
		}
	})
}

func TestVendorsEnds(t *testing.T) {
	const cisco, vmware = 9, 6876
	for _, record := range [][]x.Field{
		{
			x.Address(12236, "10.0.0.1").Of(cisco), x.Address(12237, "10.0.0.2").Of(cisco),
			x.Number(12240, 5000).Of(cisco), x.Number(12241, 53).Of(cisco), x.Number(4, 17), x.Number(231, 1),
		},
		x.Flow(1, 1,
			x.Number(880, 17).Of(vmware), x.Address(881, "10.0.0.1").Of(vmware), x.Address(882, "10.0.0.2").Of(vmware),
			x.Number(886, 5000).Of(vmware), x.Number(887, 53).Of(vmware)),
	} {
		r := hearRecords(ipfix.Whole(256, record))[0]
		if got := fmt.Sprint(r.Protocol, r.Src, r.Dst); got != "17 10.0.0.1:5000 10.0.0.2:53" {
			t.Errorf("got %s", got)
		}
	}
}

func hearRecords(datagram []byte) (records []netflow.Record) {
	d := netflow.NewDecoder(netflow.Config{OnRecord: func(r *netflow.Record) { records = append(records, *r) }})
	d.Add(router, 1, datagram)
	return records
}

func TestBytesThatAreLeftOutAreNamed(t *testing.T) {
	n := families[0]
	for _, c := range []struct {
		record  []x.Field
		note    string
		harmful bool
	}{
		{n.up(x.Long(3, 900).Of(15397)), "203.0.113.1 sends elements that are not read (3 of enterprise 15397)", true},
		{n.up(x.Number(1, 60), x.Long(176, 900).Of(3054)), "(176 of enterprise 3054)", false},
		{n.up(x.Number(1, 60), x.Number(20, 900)), "(20)", false},
		{n.up(x.Number(352, 900)), "only layer 2 bytes", true},
		{n.up(x.Number(1, 0), x.Number(352, 900)), "layer 2 bytes in records that have no IP bytes", false},
		{n.up(x.Number(1, 60), x.Number(352, 74), x.Number(22, 1).Of(29305), x.Number(5, 0)), "", false},
	} {
		notes := hear(inTurn(c.record, c.record).Arrivals(10, false)).Notes()
		if c.note == "" && len(notes) == 0 {
			continue
		}
		if len(notes) != 1 || c.note == "" || !strings.Contains(notes[0].Saw, c.note) ||
			(notes[0].Change != "") != c.harmful {
			t.Errorf("got %q, want %q", notes, c.note)
		}
	}
}

func TestNotesHaveALimit(t *testing.T) {
	var story x.Story
	for id := range 2000 {
		story = append(story, x.Export{Record: x.Flow(1, 1, x.Long(id, 1).Of(99))})
	}
	notes := hear(story.Arrivals(10, true)).Notes()
	if len(notes) != 1024 || !strings.Contains(notes[1023].Saw, "too many") {
		t.Errorf("got %d notes", len(notes))
	}
}

func TestPacketReports(t *testing.T) {
	frame, packet := x.Field{ID: 315, Value: udpFrame(), Variable: true}, x.Field{ID: 313, Value: udpFrame()[14:]}
	for want, record := range map[string][]x.Field{
		"{218 1} {200 1}": {frame, x.Number(312, 218)},
		"{200 1} {200 1}": {packet},
		"{300 1} {300 1}": families[1].up(x.Number(224, 300)),
		"{900 3} {900 3}": {packet, x.Number(1, 900), x.Number(2, 3)},
		"{60 1} {0 0}":    {{ID: 315, Value: []byte{12: 8, 6, 59: 0}, Variable: true}, x.Number(312, 60)},
	} {
		r := hearRecords(ipfix.Whole(256, record))[0]
		if got := fmt.Sprint(r.Exported, r.Forward); got != want || r.Unsized {
			t.Errorf("got %+v, want %s", r, want)
		}
	}
}

func TestNetFlow1And7(t *testing.T) {
	record := x.NetFlow5(0, 0, 1)[24:]
	v1 := slices.Concat(x.Words(1<<16|2, 0, 0, 0), record, record)
	v7 := slices.Concat(x.Words(7<<16|2, 0, 0, 0, 0, 100), record, x.Words(0), record, x.Words(0))
	for _, datagram := range [][]byte{v1, v7} {
		var got []string
		for _, r := range hearRecords(datagram) {
			got = append(got, fmt.Sprint(r.Protocol, r.Src, r.Dst, r.Forward, r.Rate, r.Duration))
		}
		if want := slices.Repeat([]string{"6 198.51.100.1:443 192.0.2.7:50000 {1000 2} 1 3s"}, 2); !slices.Equal(got, want) {
			t.Errorf("version %d: got %q", datagram[1], got)
		}
	}
	if got := hearRecords(append(v1, 0)); len(got) > 0 {
		t.Errorf("another protocol that begins with 1 gave %v", got)
	}
}

func TestAddressesThatAreNotReadAreNamed(t *testing.T) {
	testStories(t, func(n hosts) []storyCase {
		foreign := x.Address(77, "2001:db8::1").Of(12345)
		return []storyCase{
			{"alone", atOnce(append(counts(1), foreign)), "{0 0} {0 0}", "counts under 0.0.0.0"},
			{"beside the standard ones", atOnce(n.down(0, append(counts(1), foreign)...)), downloaded(1), ""},
		}
	})
}

func TestATeardownInPlainCounters(t *testing.T) {
	testStories(t, func(n hosts) []storyCase {
		event := func(kind, packets int) []x.Field { return n.down(0, counts(packets, 233, kind, 148, 7)...) }
		return []storyCase{
			{"the sum", inTurn(event(5, 2), event(5, 3), event(2, 5), event(2, 5)), downloaded(10), ""},
			{"a last delta", inTurn(event(5, 2), event(5, 3), event(2, 6)), downloaded(11), ""},
			{"a steady flow", inTurn(event(5, 2), event(2, 2)), downloaded(4), ""},
		}
	})
}
