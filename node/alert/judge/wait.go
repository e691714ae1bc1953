package judge

import (
	"maps"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate"
)

const (
	// sharedAfter is the age at which a wait goes into Waiting. A key that flickers
	// then costs no gossip, and a new sender loses no more than this.
	sharedAfter = 3 * time.Second
	// longestBlank is how long past a tick's turn waits go on without an answer. It
	// outlasts a takeover.
	longestBlank = 15 * time.Second
	// mostDisorder is how far an answer may lie behind the tick before it, unless
	// the clock has been set back.
	mostDisorder = 5 * time.Second
)

// waits hold since when each key has been due to fire or to resolve. They go by a
// hash of the key and of which of the two it is due for.
type waits map[uint64]aggregate.Tick

func between(from, to aggregate.Tick) time.Duration { return to.Time().Sub(from.Time()) }

// beginWaits returns the test of whether a key has been due for long enough. A wait
// that is not asked about at this answer ends.
func (s *State) beginWaits(a *aggregate.Answer) func(key string, wait time.Duration) bool {
	before, blank := s.waits, a.Every+longestBlank
	if s.tick != 0 && between(s.tick, a.Tick) > blank {
		before = nil
	}
	s.waits, s.Waiting = waits{}, nil
	return func(key string, wait time.Duration) bool {
		id := xxhash.Sum64String(key)
		if s.firing(key) != nil {
			id = ^id
		}
		since, found := before[id]
		// One that is long overdue is from a sender that nobody followed in time.
		if !found || between(since, a.Tick) > wait+blank {
			since = a.Tick
		}
		age := between(since, a.Tick)
		if age >= wait {
			return true
		}
		s.waits[id] = since
		if age+a.Every > sharedAfter {
			s.Waiting = s.Waiting.with(waits{id: since})
		}
		return false
	}
}

func (w waits) with(more waits) waits {
	if w == nil {
		return maps.Clone(more)
	}
	maps.Copy(w, more)
	return w
}

// followClock brings back the ticks that a clock has left in the future. They
// would keep every alert from firing or resolving until they came round.
func (s *State) followClock(a *aggregate.Answer) {
	future := func(tick aggregate.Tick) bool { return between(a.Tick, tick) > a.Every+mostDisorder }
	if future(s.tick) {
		s.tick = a.Tick - 1
	}
	maps.DeleteFunc(s.waits, func(_ uint64, since aggregate.Tick) bool { return future(since) })
	for n, i := range s.Incidents {
		if i.Firing() && future(i.Began.Tick) {
			s.Incidents[n].Began.Tick = a.Tick - 1
		}
	}
	for site, since := range s.MissingSince {
		if future(since) {
			s.MissingSince[site] = a.Tick // after every incident's beginning, so none resolves without it
		}
	}
}
