package sim

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/testnet/sim/probe"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// exporter is where every site's datagrams come from.
var exporter = netip.MustParseAddrPort("192.0.2.1:50000")

// A fedSite is the production site of a node whose probe hands it frames or datagrams.
type fedSite struct {
	*site.Site
	exports *input.Exports // nil if it captures
	frame   packet.Frame
}

func (n *node) newFedSite() (*fedSite, error) {
	c := n.cluster
	s, err := site.New(site.Config{
		Name: n.site, Window: c.specs[0].Window, Since: workload.Tick(n.since), Metrics: metric.Plain(c.specs),
		FlowKey: c.seed,
	})
	if err != nil {
		return nil, err
	}
	fed := &fedSite{Site: s, frame: packet.Frame{Link: packet.LinkEthernet}}
	if n.probe.Kind != probe.Capture {
		fed.exports = input.NewExports(netflow.Config{Live: true})
	}
	return fed, nil
}

// feedSite takes the second that the node is closing through its site, and to its engine.
func (n *node) feedSite() {
	if n.fed == nil {
		fed, err := n.newFedSite()
		if err != nil {
			n.cluster.fail(err)
			return
		}
		n.fed = fed
	}
	feed := &n.cluster.history.At(n.index, n.closed).Feed
	if n.fed.exports == nil {
		n.fed.capture(feed, n.closed)
	} else {
		n.fed.collect(feed, n.closed)
	}
	closed := n.fed.Tick(workload.Tick(n.closed))
	if n.aside {
		return
	}
	for _, w := range closed.Windows {
		n.engine.Close(n.now(), w)
	}
}

func (s *fedSite) capture(feed *workload.Feed, second int) {
	start := workload.Time(0).UnixNano()
	for _, burst := range feed.Captured {
		for i := burst.From; i < burst.To; i++ {
			s.frame.Time = start + int64(burst.Time(i))
			s.frame.Data = probe.AppendFrame(s.frame.Data[:0], burst.Flow, i)
			s.frame.Length = probe.LinkHeader + burst.Sizes[i%2]
			s.Add(&s.frame)
		}
	}
	if feed.Dropped > 0 {
		s.DropFrames(feed.Dropped, workload.LargestPacket, workload.Tick(second), "frames were lost in the full ring")
	}
}

func (s *fedSite) collect(feed *workload.Feed, second int) {
	for _, export := range feed.Exports {
		if !export.Lost {
			s.exports.Take(s.Site, exporter, workload.Time(export.At).UnixNano(), export.Data)
		}
	}
	s.exports.Look(s.Site, workload.Tick(second))
}
