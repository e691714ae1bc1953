package judge

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// A zone's ticks are not enough for an alert on events. They lack the events of a site
// that was late, and of all sites while a host was being replaced. And they tell that
// some site is warming, but not which. So an alert also hears the own ticks of the
// sites that are behind, and of the places at which it is firing.

// MaxBehind is the most sites whose events an alert fetches at once.
const MaxBehind = 128

// A place is a site or a zone whose events can come by two ways.
type place struct {
	through aggregate.Tick          // up to which all its events have been taken
	taken   map[aggregate.Tick]bool // later ticks, whose events came from the zone
	heard   aggregate.Tick          // its own last tick
	doubted aggregate.Tick          // the last of its own at which a match may have been missed
}

// isNewsFromZone also notes that the tick is taken. A nil place is heard only in its zone.
func (p *place) isNewsFromZone(tick aggregate.Tick) bool {
	if p != nil && tick > p.through {
		p.taken[tick] = true
	}
	return p == nil || tick > p.through
}

func (s *State) addPlace(at dht.Vertex, through aggregate.Tick) {
	if s.places == nil {
		s.places = map[dht.Vertex]*place{}
	}
	if s.places[at] == nil {
		s.places[at] = &place{through: through, taken: map[aggregate.Tick]bool{}}
	}
}

func (s *State) fallBehind(sites []dht.Site, through aggregate.Tick) {
	for _, site := range sites {
		if len(s.places) < MaxBehind {
			s.addPlace(site.Vertex(), through)
		}
	}
}

// movePlaces follows a tick of the zone, and forgets the places that are done with.
func (s *State) movePlaces(h *Hearing, before aggregate.Tick) {
	firing := s.firingPlaces()
	for at := range firing {
		s.addPlace(at, h.Tick)
	}
	for at, p := range s.places {
		if p.through == before && h.Tick == before+1 && !h.lacks(at) {
			p.through = h.Tick
		}
		maps.DeleteFunc(p.taken, func(tick aggregate.Tick, _ bool) bool { return tick <= p.through })
		if !firing[at] && p.through == h.Tick || h.Tick-p.through > placement.RecentTicks {
			delete(s.places, at)
		}
	}
}

func (s *State) firingPlaces() map[dht.Vertex]bool {
	firing := map[dht.Vertex]bool{}
	for _, n := range s.listOpen() {
		firing[s.Incidents[n].Place] = true
	}
	return firing
}

// Places lists those whose own ticks are wanted, the recent ones too.
func (s *State) Places() []dht.Vertex {
	firing := s.firingPlaces()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.places)), func(at dht.Vertex) bool {
		return !firing[at] && s.places[at].through >= s.tick
	})
}

// HearFrom takes the next of a place's own ticks. Those that it skips had no events.
func (s *State) HearFrom(c Condition, at dht.Vertex, h *Hearing) {
	p := s.places[at]
	if p == nil || h.Tick <= p.heard {
		return
	}
	if h.Tick > p.heard+1 || h.Warming || h.LeftOut || h.lacks(at) {
		p.doubted = h.Tick
	}
	// Of a tick that came from the zone, a key's final end is taken again, since what
	// it ends may have come only now.
	ended := map[string]bool{}
	for _, seen := range h.Sightings {
		ended[seen.Key] = seen.Ends
	}
	s.take(c, h, func(seen Sighting) bool {
		return seen.Place == at && h.Tick > p.through && (!p.taken[h.Tick] || seen.Ends && ended[seen.Key])
	})
	p.heard, p.through = h.Tick, max(p.through, h.Tick)
	for n, i := range s.Incidents {
		if i.Place == at && i.Key != Others {
			s.endIfQuiet(c, &s.Incidents[n], h, p.doubted)
		}
	}
}
