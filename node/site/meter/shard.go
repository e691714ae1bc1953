package meter

import "github.com/treeline-net/treeline/node/site/flow"

// Judge counts toward congestion a delta that another meter made, so that one
// meter can judge a site whose frames are spread over several.
func (m *Meter) Judge(d *flow.Delta) { m.detector.Add(d) }

// Add counts in another meter's stats.
func (s *Stats) Add(more Stats) {
	s.Frames += more.Frames
	s.IPPackets += more.IPPackets
	s.IPBytes += more.IPBytes
	s.Duplicates += more.Duplicates
	s.NotIP += more.NotIP
	s.Malformed += more.Malformed
	s.TunnelFragments += more.TunnelFragments
	s.Restored += more.Restored
	s.BadTransport += more.BadTransport
	s.Late += more.Late
	s.Forgotten += more.Forgotten
	s.Flows += more.Flows
	s.Begun += more.Begun
	s.Evicted += more.Evicted
}
