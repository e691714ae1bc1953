package site

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// A Status is how a site stands after a tick. It shares nothing that the site changes,
// so any goroutine may keep it.
type Status struct {
	Stats      meter.Stats
	Congestion congestion.Status
	AreasBy    string                      // what makes an area, in words
	Rules      map[uint64]siterules.Status // by the hash of each file; nil before the first tick
	Memory     Memory
}

// Memory is what a site has learnt, and takes up again after a restart. Two compare
// equal unless the later one is worth storing.
type Memory struct {
	Baselines  congestion.Baselines
	Checkpoint *siterules.Checkpoint // the last that was due; it may be nil
	Floods     *flood.Memory         // it may be nil
}

// Status describes the site.
func (s *Site) Status() Status {
	status := Status{
		Stats: s.Stats(), Congestion: s.Congestion(), AreasBy: s.verdicts.judging.describe(s.verdicts.mask),
		Memory: Memory{s.verdicts.stored, s.checkpoint, s.floods.watch.Memory()},
	}
	if s.rules != nil && s.tick != 0 {
		status.Rules = s.rules.Status()
	}
	return status
}

// Stats returns the counts so far or, with shards, as of the last tick.
func (s *Site) Stats() meter.Stats { return s.packets.Stats() }

// Congestion is as of the last tick.
func (s *Site) Congestion() congestion.Status { return s.verdicts.Status() }

// Span is the length of the site's own window, that of its congestion signs.
func (s *Site) Span() time.Duration { return s.config.Window }

// LastTick is the end of the last second that was closed, or 0.
func (s *Site) LastTick() aggregate.Tick { return s.tick }

// Window returns the window of the spec with this hash, or nil. It stays the site's.
func (s *Site) Window(spec uint64) *aggregate.Window {
	if w := s.windows.find(spec); w != nil {
		return w.window
	}
	return nil
}
