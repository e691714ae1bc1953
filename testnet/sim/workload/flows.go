package workload

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
)

// A generated key is an IPv4 address: a block, and a rank within it. Block 0 is
// common to all sites, the last is the surge's, and the sites take the others in turn.
const (
	rankBits    = 20
	localBlocks = 1<<(32-rankBits) - 2

	// MaxKeys is the most keys in a block.
	MaxKeys = 1 << rankBits
	// SurgeKey is the key that a surge goes to.
	SurgeKey Key = (localBlocks + 1) << rankBits
)

// LargestPacket is the size of a full packet, from its IP header on.
const LargestPacket = 1500

// Flows describes generated traffic. Flows begin at random, each toward one
// destination, and are sent at a steady speed.
type Flows struct {
	Rate     float64 // new flows a second at the mean site
	SiteSkew float64 // the sites' rates fall as 1/rank^SiteSkew, shuffled

	Keys  int
	Zipf  float64
	Local float64 // the share of flows that go to their site's own keys

	Pareto            float64
	Smallest, Largest float64 // bytes
	HeavySites        float64 // the share of sites whose cap is HeavyLargest instead
	HeavyLargest      float64
	Speed             float64 // bytes a second
	Steady            int     // flows that never end, at each site; only for NewPackets

	// In second SurgeAt, if that is not 0, a new key jumps to SurgeShare of the
	// window's total. It does so at every site, so that no site has more of it to see.
	SurgeAt    int
	SurgeShare float64
}

type flowSource struct {
	Flows
	specs []aggregate.Spec
	ranks zipf
	sites []flowSite
}

type flowSite struct {
	rng           *rand.Rand
	rate, largest float64
	block         Key
	prints        *rand.PCG // of its flows; nil if no metric needs them
	unsent        []unsent
	beforeSurge   uint64 // bytes in the window at the surge

	keys           Tally
	bytes, packets uint64
	parts          []Part
}

// unsent is the rest of a flow that is under way.
type unsent struct {
	Count
	print overlap.Fingerprint
}

// NewFlows returns a source for the metrics traffic and top_dst.
func NewFlows(f Flows, specs []aggregate.Spec, sites int, seed uint64) Source {
	return newFlowSource(f, specs, sites, seed)
}

func newFlowSource(f Flows, specs []aggregate.Spec, sites int, seed uint64) *flowSource {
	s := &flowSource{Flows: f, specs: specs, ranks: newZipf(f.Keys, f.Zipf), sites: make([]flowSite, sites)}
	rng := rand.New(rand.NewPCG(seed, 0))
	var sum float64
	for rank := range sites {
		sum += math.Pow(float64(rank+1), -f.SiteSkew)
	}
	for i, rank := range rng.Perm(sites) {
		s.sites[i] = flowSite{
			rng: rand.New(rand.NewPCG(rng.Uint64(), rng.Uint64())), block: Key(1+i%localBlocks) << rankBits,
			rate: f.Rate * float64(sites) * math.Pow(float64(rank+1), -f.SiteSkew) / sum, largest: f.Largest,
		}
		if CarriesFlows(specs) {
			s.sites[i].prints = rand.NewPCG(seed, 1<<32+uint64(i))
		}
	}
	for _, i := range rng.Perm(sites)[:int(math.Round(f.HeavySites*float64(sites)))] {
		s.sites[i].largest = f.HeavyLargest
	}
	return s
}

func (s *flowSource) Close() {}

func (s *flowSource) Name(key Key) string {
	var address [4]byte
	binary.BigEndian.PutUint32(address[:], uint32(key))
	return string(address[:])
}

func (s *flowSource) Next(second int) ([]Second, error) {
	seconds, workers := make([]Second, len(s.sites)), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(s.sites); i += workers {
				seconds[i] = s.second(&s.sites[i], second)
			}
		})
	}
	group.Wait()
	return seconds, nil
}

func (s *flowSource) second(site *flowSite, second int) Second {
	site.keys.Reset()
	site.bytes, site.packets, site.parts = 0, 0, site.parts[:0]
	// Each flow adds at most one entry, so the list can be rewritten as it is read.
	running := site.unsent
	site.unsent = site.unsent[:0]
	for _, flow := range running {
		site.send(flow, s.Speed)
	}
	flows := 0
	for at := range site.arrivals {
		site.begin(s.draw(site), s.Speed*(1-at))
		flows++
	}
	if second <= s.SurgeAt && second > s.SurgeAt-int(s.specs[0].Window/time.Second) {
		site.beforeSurge += site.bytes
	}
	if second == s.SurgeAt {
		size := float64(site.beforeSurge) * s.SurgeShare / (1 - s.SurgeShare)
		site.begin(Count{SurgeKey, uint64(size)}, size)
	}
	inputs := s.inputs(site.bytes, site.packets, flows, &site.keys)
	return Second{Flows: flows, Metrics: inputs, Parts: slices.Clone(site.parts)}
}

// arrivals yields the moments, from 0 to 1, at which flows begin in the site's next second.
func (site *flowSite) arrivals(yield func(float64) bool) {
	at := site.rng.ExpFloat64() / site.rate
	for at < 1 && yield(at) {
		at += site.rng.ExpFloat64() / site.rate
	}
}

// draw gives a new flow's key and size.
func (s *flowSource) draw(site *flowSite) Count {
	key := Key(s.ranks.draw(site.rng))
	if site.rng.Float64() < s.Local {
		key |= site.block
	}
	size := min(s.Smallest*math.Exp(site.rng.ExpFloat64()/s.Pareto), site.largest)
	return Count{key, uint64(size)}
}

func (s *flowSource) inputs(bytes, packets uint64, flows int, keys *Tally) []Input {
	inputs := make([]Input, len(s.specs))
	for i := range s.specs {
		if s.specs[i].Kind == aggregate.Keyed {
			inputs[i] = Input{Sums: []uint64{bytes}, Keys: slices.Clone(keys.Counts())}
		} else {
			inputs[i] = Input{Sums: []uint64{bytes, packets, uint64(flows)}}
		}
	}
	return inputs
}

func (site *flowSite) begin(whole Count, room float64) {
	flow := unsent{Count: whole}
	if site.prints != nil {
		flow.print = overlap.Fingerprint(site.prints.Uint64())
	}
	site.send(flow, room)
}

// send counts up to room bytes of a flow, and leaves the rest for the next second.
func (site *flowSite) send(flow unsent, room float64) {
	sent := min(flow.Amount, uint64(room))
	site.keys.Add(flow.Key, sent)
	site.bytes += sent
	site.packets += (sent + LargestPacket - 1) / LargestPacket
	if site.prints != nil {
		site.parts = append(site.parts, Part{flow.print, sent})
	}
	if sent < flow.Amount {
		flow.Amount -= sent
		site.unsent = append(site.unsent, flow)
	}
}
