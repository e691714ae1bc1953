package probe_test

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/testnet/sim/probe"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Every kind of probe watches the same flows. Each packet is told of once, or as often as its chances say.
func TestProbesTellOfWhatPassed(t *testing.T) {
	const seconds, timeout = 40, time.Second
	configs := []probe.Config{
		{Kind: probe.Capture},
		{Kind: probe.Capture, Drops: 0.1},
		{Kind: probe.SFlow, Sampling: 1},
		{Kind: probe.SFlow, Sampling: 10, Drops: 0.5},
		{Kind: probe.IPFIX, Sampling: 1, Active: timeout, Inactive: timeout},
		{Kind: probe.NetFlow9, Sampling: 5, Active: timeout, Inactive: timeout, Loss: 0.25},
	}
	shares := []float64{1, 0.9, 1, 0.05, 1, 0.15}
	routes := workload.OwnRoutes(len(configs))
	routes[0].Sites = []int{0, 1, 2, 3, 4, 5}
	flows := workload.Flows{Rate: 200, Keys: 10, Pareto: 1, Smallest: 5000, Largest: 20000, Speed: 10000}
	source := probe.Attach(&firstRoute{workload.NewPackets(flows, routes, builtin.Specs(time.Minute)[:1], len(configs), 1), seconds}, routes, configs, 1)

	var passed float64
	told, decoders := make([]float64, len(configs)), make([]*netflow.Decoder, len(configs))
	for site := range decoders {
		decoders[site] = netflow.NewDecoder(netflow.Config{OnRecord: func(r *netflow.Record) { told[site] += float64(r.Forward.Bytes) }})
	}
	for second := 1; second <= seconds+5; second++ {
		all, err := source.Next(second)
		if err != nil {
			t.Fatal(err)
		}
		if second <= seconds {
			passed += float64(all[0].Metrics[0].Sums[0])
		}
		for site, decoder := range decoders {
			for _, burst := range all[site].Feed.Captured {
				told[site] += float64(burst.Bytes())
			}
			for _, export := range all[site].Feed.Exports {
				if !export.Lost {
					decoder.Add(netip.MustParseAddrPort("192.0.2.1:1"), workload.Time(export.At).UnixNano(), export.Data)
				}
			}
		}
	}
	for site, share := range shares {
		if off := math.Abs(told[site]/passed/share - 1); off > 0.08 || share == 1 && off != 0 {
			t.Errorf("%+v told of %v bytes in %v, want %v of them", configs[site], told[site], passed, share)
		}
	}
}

// firstRoute lets through only that route's packets, and none after some second.
type firstRoute struct {
	workload.Source
	last int
}

func (f *firstRoute) Next(second int) ([]workload.Second, error) {
	seconds, err := f.Source.Next(second)
	for route := range seconds {
		if route > 0 || second > f.last {
			seconds[route].Bursts = nil
		}
	}
	return seconds, err
}
