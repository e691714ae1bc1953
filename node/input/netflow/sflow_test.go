package netflow_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

// An agent samples packets of one byte on two ports, and drops samples on the first.
type agent struct {
	dropped            int // for each that is sent
	hidesDrops         bool
	sharesDrops        bool // one counter serves both ports
	pool               func(sent, taken, packets int) int
	from               int // where its counters begin
	restartAt, lostOne int // at this datagram; in so many
	swaps              bool
}

func TestAnAgentsDropsCount(t *testing.T) {
	const rate, datagrams = 100, 3000
	for name, a := range map[string]agent{
		"none":                 {},
		"drops":                {dropped: 9},
		"few":                  {dropped: 1},
		"the pool alone":       {dropped: 3, hidesDrops: true},
		"no pool":              {dropped: 9, pool: func(int, int, int) int { return 0 }},
		"a pool of those sent": {dropped: 9, pool: func(sent, _, _ int) int { return sent * rate }},
		"a polled pool":        {dropped: 1, pool: func(_, _, packets int) int { return packets - packets%50_000 }},
		"one counter for all":  {dropped: 4, sharesDrops: true},
		"old drops":            {from: 1e6},
		"wrap":                 {dropped: 9, from: 1<<32 - 1000},
		"restart":              {dropped: 9, from: 1<<32 - 1e8, restartAt: 1500},
		"lost datagrams":       {lostOne: 3},
		"lost and dropped":     {dropped: 4, lostOne: 3},
		"reordered":            {dropped: 4, swaps: true},
	} {
		for _, expanded := range []bool{false, true} {
			random := rand.New(rand.NewPCG(1, 2))
			var all [][]byte
			var sent, taken, packets [2]int
			var want, began int
			for i := range datagrams {
				if i == a.restartAt && i > 0 {
					sent, taken, packets, a.from, began = [2]int{}, [2]int{}, [2]int{}, 0, i
				}
				port, passed := i%2, 0
				for range 1 + a.dropped*(1-port) {
					taken[port]++
					passed += 1 + random.IntN(2*rate-1)
				}
				sent[port]++
				packets[port] += passed
				s := x.Source{ID: port, Sequence: sent[port], Rate: rate, Pool: a.from + packets[port], Expanded: expanded}
				if a.pool != nil {
					s.Pool = a.pool(sent[port], taken[port], packets[port])
				}
				if a.sharesDrops {
					port = 0
				}
				if !a.hidesDrops {
					s.Drops = a.from + taken[port] - sent[port]
				}
				if a.lostOne == 0 || i%a.lostOne != 1 {
					all = append(all, x.SFlow(1+i-began, s.Sample(x.SampledIP(1))))
				}
				want += passed
			}
			for i := 10; a.swaps && i+2 < len(all); i += 7 {
				all[i], all[i+2] = all[i+2], all[i]
			}
			l := listenWith(netflow.Config{})
			l.hear(all...)
			if math.Abs(float64(l.bytes)/float64(want)-1) > 0.03 || l.Stats().Scaled.Packets != uint64(rate*len(all)) {
				t.Errorf("%s: counted %d packets of %d: %+v", name, l.bytes, want, l.Stats())
			}
		}
	}
}

func TestTheDropsBeforeAFirstSample(t *testing.T) {
	for source, want := range map[x.Source]uint64{
		{Sequence: 1, Rate: 100, Pool: 1000, Drops: 9}:  1000,
		{Sequence: 50, Rate: 100, Pool: 1000, Drops: 9}: 100, // nobody was listening
		{Sequence: 1, Rate: 100, Pool: 100, Drops: 9}:   100, // they are other ports'
	} {
		l := listenWith(netflow.Config{})
		l.hear(x.SFlow(1, source.Sample(x.SampledIP(1))))
		if l.bytes != want {
			t.Errorf("%+v: counted %d packets, want %d", source, l.bytes, want)
		}
	}
}

func TestEverySampledHeaderThatHoldsIP(t *testing.T) {
	frame := udpFrame()
	ip, snap := frame[14:], "\xaa\xaa\x03\x00\x00\x00\x08\x00"
	zeros := func(n int) string { return string(make([]byte, n)) }
	label, bottom := "\x00\x01\x00\x40", "\x00\x02\x01\x40"
	for protocol, prefixes := range map[int][]string{
		1: {string(frame[:14])}, 2: {zeros(13) + snap}, 3: {zeros(14) + snap, zeros(20) + snap}, 4: {zeros(13) + snap},
		5: {"\x18\x41\x03\xcc", "\x18\x41\x08\x00", "\x18\x41\x03\x00\x80\x00\x00\x00\x08\x00"}, 6: {"\x10\x01\x00"},
		7: {"\xff\x03\x00\x21", "\x21"}, 8: {zeros(36) + snap},
		9: {snap, "\xaa\xaa\x03\x00\x80\xc2\x00\x07\x00\x00" + string(frame[:14])}, 10: {"", snap}, 11: {""},
		13: {bottom, label + bottom, bottom + zeros(4) + string(frame[:14])},
		14: {"\xff\x03\x00\x21", "\x0f\x00\x08\x00", "\xff\x03\x02\x81" + bottom},
		15: {zeros(26) + snap}, 16: {zeros(30) + snap}, 17: {zeros(14) + snap},
	} {
		for _, prefix := range prefixes {
			l, header := listenWith(netflow.Config{}), slices.Concat([]byte(prefix), ip)
			l.hear(x.SFlow(1, x.Sample(10, x.Tagged(1, x.Words(protocol, len(prefix)+204, 4), x.Opaque(header)))))
			if l.bytes != 2000 || l.last.Dst.String() != "198.51.100.1:53" {
				t.Errorf("protocol %d after %x: %+v", protocol, prefix, l.last)
			}
		}
	}
}

func TestAnAgentThatSamplesBothSidesCountsOnce(t *testing.T) {
	// The packets of a Source's samples enter by port 1 and leave by port 2.
	const entry, exit, rate, rounds = 1, 2, 100, 50
	for name, ports := range map[string][]int{"entry": {entry}, "exit": {exit}, "both": {entry, exit}} {
		for _, expanded := range []bool{false, true} {
			l := listenWith(netflow.Config{})
			for i := 1; i <= rounds; i++ {
				var samples [][]byte
				for _, port := range ports {
					source := x.Source{ID: port, Sequence: i, Rate: rate, Pool: i * rate, Expanded: expanded}
					samples = append(samples, source.Sample(x.SampledIP(1)))
				}
				l.hear(x.SFlow(i, samples...))
			}
			if l.bytes != rounds*rate {
				t.Errorf("%s, expanded %t: %d bytes, want %d", name, expanded, l.bytes, rounds*rate)
			}
		}
	}
}
