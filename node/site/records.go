package site

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/playback"
)

// AddRecord counts a short flow record in the open second, and plays a long one from then
// on, at its own pace. Of the signs of congestion it gives only utilisation.
func (s *Site) AddRecord(r *flow.Record) {
	if s.config.Keeper != nil {
		s.ownership.place(&r.Delta)
		s.config.Keeper.Record(r)
	}
	if r.Late {
		s.sight.unseen.Late += r.Up.Packets + r.Down.Packets
	}
	outcome := s.records.Add(r)
	if outcome == playback.Full {
		over := r.Arrived + int64(min(r.Duration, flow.LongestTimeout)+playback.Margin)
		s.Lose(tickThrough(over), "more long flow records came than can be played at once")
	}
	switch {
	case outcome == playback.Playing:
	case r.Sampled:
		s.takeLoad(&r.Delta, flood.Sample)
	default:
		s.takeLoad(&r.Delta, flood.Record)
	}
}

func (s *Site) countPlayed(d *flow.Delta) { s.takeLoad(d, flood.Played) }

func (s *Site) takeLoad(d *flow.Delta, source flood.Source) {
	s.count(d, source)
	s.verdicts.AddLoad(d)
}

// SetLinks gives the site the ports whose utilisation its exporters measure, in place of the last ones.
func (s *Site) SetLinks(links []congestion.Link) { s.verdicts.SetLinks(links) }

// Held is for how many seconds after it is due a flow record may count, as far as those
// so far show. One that is lost leaves the site short for so long.
func (s *Site) Held() aggregate.Tick { return tickThrough(int64(s.records.Held())) }

// AwaitsExport reports whether the exporters' silence up to a tick is only that of long
// flows whose next records are not yet due.
func (s *Site) AwaitsExport(tick aggregate.Tick) bool {
	return s.records.Awaits(tick.Time().UnixNano())
}

// playRecords hands the windows this second's part of each long record.
func (s *Site) playRecords(second *second) {
	sight, end := &s.sight, second.tick.Time().UnixNano()
	if second.tick <= sight.blindThrough && sight.heard == second.tick { // exports came, and could not be counted
		s.records.Since = end
	}
	sight.awaited = s.records.Awaits(end)
	played := s.records.Play(end, s.countPlayed)

	if sight.blind {
		s.resumed = second.tick
	}
	// After a silence, the first long record waits for its margin.
	settled := max(tickThrough(s.records.Settled()), s.resumed+min(s.Held(), marginTicks))
	if s.Held() > 0 {
		sight.settled = min(settled, second.tick)
	}
	if played.Sampled {
		sight.unseen.Sampled = 1
	}
	sight.unseen.Lag = played.Lag
	sight.unseen.Dropped += played.Dropped
	sight.doubts.unplayed = played.Unplayed
	sight.longest, sight.lacksPackets = played.Longest, played.LacksPackets
}

// marginTicks is from the last tick before a record comes to the first that is full of it.
const marginTicks = aggregate.Tick(playback.Margin/time.Second) + 1

// tickThrough is the first tick that ends at or after a time.
func tickThrough(at int64) aggregate.Tick {
	return aggregate.Tick((at + int64(time.Second) - 1) / int64(time.Second))
}
