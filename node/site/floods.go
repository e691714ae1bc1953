package site

import (
	"net/netip"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/siterules"
	"github.com/treeline-net/treeline/precision"
)

// floods is a site's watch for them. It is idle unless the site has the metric.
type floods struct {
	watch   *flood.Watch
	open    flow.Counts // all the traffic of the open second
	attacks siterules.Floods
}

// FollowFloods gives the site the cluster's settings, and the targets that are flooded over all sites.
// It takes them up in its next Tick.
func (s *Site) FollowFloods(settings *flood.Settings, flooded []netip.Prefix) {
	s.config.Floods = settings
	s.floods.watch.Tell(flooded)
}

func (f *floods) take(d *flow.Delta, source flood.Source) {
	f.open.Bytes += d.Up.Bytes + d.Down.Bytes
	f.open.Packets += d.Up.Packets + d.Down.Packets
	f.watch.Add(d, source)
}

func (s *Site) followFloods() {
	if s.windows.floods != nil {
		s.floods.watch.Follow(s.config.Floods, s.windows.mask, len(s.config.Roster))
	}
}

// fillFloods puts the rises of the second in the metric's window, before that closes.
func (s *Site) fillFloods(second *second) {
	s.followFloods()
	if s.windows.floods == nil {
		return
	}
	// Where an exporter sends in batches, it is their size that must be learnt, and not the mean.
	unheard := s.sight.exported && s.sight.heard < second.tick
	s.floods.watch.Fill(s.windows.floods, flood.Second{
		Blind:     s.sight.blind || s.sight.ended || unheard,
		Unsettled: s.Held() > 0 && tickThrough(s.records.Settled()) >= second.tick,
	})
}

// trackFloods follows the closing of the windows.
func (s *Site) trackFloods() {
	f := &s.floods
	f.attacks = siterules.Floods{Traffic: f.open}
	f.open = flow.Counts{}
	if w := s.windows.floods; w != nil {
		f.attacks.Open = f.watch.Track(w)
	}
}

// widenRises is widen for the metric of floods, all of whose keys count in packets or about that.
func (d *doubts) widenRises(w *aggregate.Window, tick aggregate.Tick) {
	const mostUnits = 1.5 // in a packet that fills an Ethernet frame
	scale := func(packets uint64) uint64 { return uint64(mostUnits * float64(packets)) }
	if d.weights.Packets > 0 {
		w.Sample(0, scale(d.weights.Packets))
	}
	for _, m := range d.misses {
		if m.Name != "packets" {
			continue
		}
		m.Estimated = m.Estimated || m.Unseen != precision.Estimate{}
		m.Lost, m.Spurious, m.Unseen = scale(m.Lost+m.Unseen.Most()), scale(m.Spurious), precision.Estimate{}
		w.Miss(m.Loss)
	}
	w.Miss(aggregate.Loss{Through: tick, Unseen: d.unplayed.Packets})
}
