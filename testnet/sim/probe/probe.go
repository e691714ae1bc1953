// Package probe stands between a simulated site's packets and its node: a capture whose
// kernel drops some, an sFlow agent, or a router's cache of flows. It makes real frames
// and datagrams, and shares no code with what reads them.
//
// A probe is part of the network, so it works on while its node is down.
package probe

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A Kind is a way in which a node learns of packets.
type Kind string

// The kinds.
const (
	Capture  Kind = "capture"
	SFlow    Kind = "sflow"
	IPFIX    Kind = "ipfix"
	NetFlow9 Kind = "netflow9"
)

// Kinds names them all.
func Kinds() []string {
	return []string{string(Capture), string(SFlow), string(IPFIX), string(NetFlow9)}
}

// HasCache reports whether it adds packets up by flow, and so has timeouts.
func (k Kind) HasCache() bool { return k == IPFIX || k == NetFlow9 }

// Config describes one site's probe. Each packet, sample and datagram takes its chance alone.
type Config struct {
	Kind     Kind
	Sampling int     // one packet in so many
	Drops    float64 // the share of packets that the kernel drops, or of samples that an agent does
	Loss     float64 // the share of datagrams that never arrive

	Active, Inactive time.Duration // the timeouts of a cache
}

// Holds is the longest from a packet until its datagram. It is 0 without a cache.
func (c Config) Holds() time.Duration {
	if !c.Kind.HasCache() {
		return 0
	}
	return c.Active + 2*time.Second // a cache is swept once a second, and sends in the next
}

// A probe turns the packets of each second, in order, into a feed.
type probe interface {
	see(second int, bursts []workload.Burst) workload.Feed
}

type source struct {
	workload.Source
	routes []workload.Route
	probes []probe
	loss   []*lottery
}

// Attach gives a Feed to each site of a source of packets.
func Attach(packets workload.Source, routes []workload.Route, configs []Config, seed uint64) workload.Source {
	s, seeds := &source{Source: packets, routes: routes}, rand.New(rand.NewPCG(seed, 5))
	for _, config := range configs {
		rng := rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64()))
		s.probes = append(s.probes, newProbe(config, rng))
		s.loss = append(s.loss, newLottery(config.Loss, rng))
	}
	return s
}

func newProbe(config Config, rng *rand.Rand) probe {
	switch config.Kind {
	case Capture:
		return &capture{drops: newLottery(config.Drops, rng)}
	case SFlow:
		return newAgent(config, rng)
	default:
		return newCache(config, rng)
	}
}

func (s *source) Next(second int) ([]workload.Second, error) {
	seconds, err := s.Source.Next(second)
	if err != nil {
		return nil, err
	}
	passing := make([][]workload.Burst, len(s.probes))
	for i, route := range s.routes {
		for _, site := range route.Sites {
			passing[site] = append(passing[site], seconds[i].Bursts...)
		}
		seconds[i].Bursts = nil // nobody else needs them kept
	}
	for site, p := range s.probes {
		feed := p.see(second, passing[site])
		for i := range feed.Exports {
			feed.Exports[i].Lost = s.loss[site].hit()
		}
		seconds[site].Feed = feed
	}
	return seconds, nil
}

// A lottery picks each of a run of things with the same chance. It draws the
// distance to the next that it picks, so the others cost nothing.
type lottery struct {
	rng    *rand.Rand
	chance float64
	skip   int
}

func newLottery(chance float64, rng *rand.Rand) *lottery {
	l := &lottery{rng: rng, chance: chance}
	l.redraw()
	return l
}

func (l *lottery) redraw() {
	const never = 1 << 62
	l.skip = never
	if l.chance > 0 {
		l.skip = int(min(l.rng.ExpFloat64()/-math.Log1p(-l.chance), never))
	}
}

// pick calls picked for each number from from up to to that wins.
func (l *lottery) pick(from, to int, picked func(int)) {
	for l.skip < to-from {
		from += l.skip + 1
		l.redraw()
		picked(from - 1)
	}
	l.skip -= to - from
}

// hit reports whether the next thing wins.
func (l *lottery) hit() (won bool) {
	l.pick(0, 1, func(int) { won = true })
	return won
}
