package workload

import (
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// A Route is a way that flows take through the sites. Each site has one of its own,
// at its place in the roster, and the others follow those.
type Route struct {
	Sites []int   // the first is where its flows begin
	Share float64 // of the flows that begin there
	// Steady flows begin with the run and never end. They send the same in every second.
	Steady bool
}

// OwnRoutes are those of sites that share no traffic.
func OwnRoutes(sites int) []Route {
	routes := make([]Route, sites)
	for site := range routes {
		routes[site] = Route{Sites: []int{site}, Share: 1}
	}
	return routes
}

// A Flow is one direction of a TCP session. Its packets are evenly spaced and
// numbered from 0, and the first is its SYN.
type Flow struct {
	ID    uint32
	Key   Key
	Sizes [2]int        // of its even and its odd packets, from the IP header on
	Start time.Duration // into the run
	Rate  int           // packets a second; an even number

	packets, route int
}

// firstServer, 11.0.0.0, keeps the heaviest key from being an address that no router forwards.
const firstServer Key = 11 << 24

// sizeMix is drawn from for each flow. An exporter's record hides that its packets differ.
var sizeMix = [][2]int{{1500, 1500}, {1500, 1500}, {1500, 1500}, {1500, 60}, {576, 200}}

// Time is when a packet passes.
func (f *Flow) Time(packet int) time.Duration {
	whole, rest := packet/f.Rate, packet%f.Rate
	return f.Start + time.Duration(whole)*time.Second + time.Duration(rest)*time.Second/time.Duration(f.Rate)
}

// sentBy counts the packets that have passed by the end of a second.
func (f *Flow) sentBy(second int) int {
	elapsed := time.Duration(second)*time.Second - f.Start
	if elapsed <= 0 {
		return 0
	}
	whole, rest := elapsed/time.Second, elapsed%time.Second
	sent := int(whole)*f.Rate + int((rest*time.Duration(f.Rate)+time.Second-1)/time.Second)
	return min(sent, f.packets)
}

// A Burst is a flow's packets from From up to, but not including, To.
type Burst struct {
	*Flow
	From, To int
}

// Packets counts them.
func (b Burst) Packets() uint64 { return uint64(b.To - b.From) }

// Bytes adds up their sizes.
func (b Burst) Bytes() uint64 {
	odd := b.To/2 - b.From/2
	return uint64(odd*b.Sizes[1] + (b.To-b.From-odd)*b.Sizes[0])
}

// A packetSource makes Flows packet by packet, and sends them along routes.
type packetSource struct {
	*flowSource
	routes  []Route
	choices [][]int // by site: the routes that begin there
	running []*Flow
	begun   uint32
	keys    Tally
}

// NewPackets returns a source for the metrics traffic and top_dst whose seconds have
// Bursts. It makes one for each route.
func NewPackets(f Flows, routes []Route, specs []aggregate.Spec, sites int, seed uint64) Source {
	s := &packetSource{flowSource: newFlowSource(f, specs, sites, seed), routes: routes, choices: make([][]int, sites)}
	for i, route := range routes {
		s.choices[route.Sites[0]] = append(s.choices[route.Sites[0]], i)
	}
	for site := range sites {
		for range f.Steady {
			flow := s.begin(site, true)
			flow.Start = time.Duration(s.sites[site].rng.Int64N(int64(time.Second) / int64(flow.Rate)))
			flow.packets = math.MaxInt
		}
	}
	return s
}

func (s *packetSource) Next(second int) ([]Second, error) {
	for i := range s.sites {
		for at := range s.sites[i].arrivals {
			flow := s.begin(i, false)
			flow.Start = time.Duration(second-1)*time.Second + time.Duration(at*float64(time.Second))
		}
	}
	seconds := make([]Second, len(s.routes))
	for _, flow := range s.running {
		burst := Burst{flow, flow.sentBy(second - 1), flow.sentBy(second)}
		seconds[flow.route].Bursts = append(seconds[flow.route].Bursts, burst)
	}
	s.running = slices.DeleteFunc(s.running, func(flow *Flow) bool { return flow.sentBy(second) == flow.packets })
	for i, route := range s.routes {
		along := &seconds[i]
		along.Metrics, along.Flows = s.addUp(along.Bursts)
		if route.Steady {
			along.Grain, _ = s.addUp(grains(along.Bursts))
		}
	}
	return seconds, nil
}

func grains(bursts []Burst) (grains []Burst) {
	for _, burst := range bursts {
		perMillisecond := (burst.Rate + 999) / 1000
		grains = append(grains, Burst{burst.Flow, 1, 1 + 2*perMillisecond}) // with no SYN
	}
	return grains
}

// begin draws all of a flow but its start.
func (s *packetSource) begin(site int, steady bool) *Flow {
	rng, drawn := s.sites[site].rng, s.draw(&s.sites[site])
	s.begun++
	flow := &Flow{ID: s.begun, Key: firstServer + drawn.Key, Sizes: sizeMix[rng.IntN(len(sizeMix))]}
	pair := float64(flow.Sizes[0] + flow.Sizes[1])
	flow.Rate = 2 * int(math.Ceil(s.Speed/pair))
	flow.packets = int(math.Ceil(2 * float64(drawn.Amount) / pair))
	left := rng.Float64()
	for _, i := range s.choices[site] {
		if route := s.routes[i]; route.Steady == steady && left >= 0 {
			flow.route = i
			left -= route.Share
		}
	}
	s.running = append(s.running, flow)
	return flow
}

func (s *packetSource) addUp(bursts []Burst) (inputs []Input, begun int) {
	s.keys.Reset()
	var bytes, packets uint64
	for _, burst := range bursts {
		s.keys.Add(burst.Key, burst.Bytes())
		bytes += burst.Bytes()
		packets += burst.Packets()
		if burst.From == 0 {
			begun++
		}
	}
	return s.inputs(bytes, packets, begun, &s.keys), begun
}
