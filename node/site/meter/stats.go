package meter

import "github.com/treeline-net/treeline/node/site/packet"

// Stats counts what a meter has seen.
// Invariant: Frames = IPPackets + Duplicates + TunnelFragments + NotIP + Malformed.
type Stats struct {
	Frames     uint64
	IPPackets  uint64
	IPBytes    uint64
	Duplicates uint64
	NotIP      uint64
	Malformed  uint64
	// TunnelFragments are later fragments of tunnels' packets, whose bytes counted with the packet inside.
	TunnelFragments uint64

	Restored     uint64 // frames that moved from Duplicates to IPPackets, as they turned out to begin a flood
	BadTransport uint64 // IP packets that count as traffic only: their TCP or UDP header was unreadable
	Late         uint64 // frames stamped before a second that had closed
	Forgotten    uint64 // packets whose duplicates could pass, because that filter was full
	Flows        uint64 // in the table now
	Begun        uint64 // flows that have ever entered it
	Evicted      uint64 // flows that left it because it was full
}

func (s *Stats) count(p *packet.Packet) {
	s.IPPackets++
	s.IPBytes += uint64(p.Length)
	if p.BadTransport {
		s.BadTransport++
	}
}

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
