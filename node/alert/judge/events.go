package judge

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// A Sighting is an event that fires an alert for a key, or that ends it.
type Sighting struct {
	Key    string
	Place  dht.Vertex // where it arose
	Ends   bool
	Fields map[string]string
}

// A Hearing is one tick of the events derived in a zone, or at a site.
type Hearing struct {
	Tick      aggregate.Tick
	Sightings []Sighting // in order

	Sites, Expected int
	Missing         []dht.Site // the first of them
	// Warming says that rules somewhere in it may have missed a match, and LeftOut
	// that it had more events than it shows.
	Warming, LeftOut bool
}

// lacks reports whether a site at or beneath a place may be missing.
func (h *Hearing) lacks(place dht.Vertex) bool {
	return len(h.Missing) < h.Expected-h.Sites || slices.ContainsFunc(h.Missing, place.MayHold)
}

// Begin is called before each Hear. An alert with no past begins at since, or as long
// ago as a takeover can last if that is later: a past that is lost must not fire again.
func (s *State) Begin(since, now aggregate.Tick) {
	if s.Through == 0 {
		s.Through = max(since, now-aggregate.Tick(longestBlank.Seconds()))
	}
	s.tick = max(s.tick, s.Through)
	if between(now, s.tick) <= mostDisorder {
		return
	}
	// The clock has been set back.
	s.tick, s.Through, s.places = now-1, now-1, nil
	for n := range s.Incidents {
		if i := &s.Incidents[n]; i.Firing() {
			i.Began.Tick, i.last, i.doubted = min(i.Began.Tick, s.tick), 0, 0
		}
	}
}

// Hear takes the next tick of the alert's zone, whose sites are given. One that is
// no newer than the last, or than Through, is passed over.
func (s *State) Hear(c Condition, h *Hearing, sites []dht.Site) {
	if h.Tick <= s.tick {
		return
	}
	before, skipped := s.tick, h.Tick > s.tick+1
	s.tick = h.Tick
	if !skipped {
		sites = h.Missing
	}
	for at := range s.firingPlaces() { // those of adopted incidents come before any limit
		s.addPlace(at, before)
	}
	if c.AtSites {
		s.fallBehind(sites, before)
	}
	s.take(c, h, func(seen Sighting) bool { return s.places[seen.Place].isNewsFromZone(h.Tick) })
	for n := range s.Incidents {
		i := &s.Incidents[n]
		if i.doubted == 0 || skipped || h.Warming || h.LeftOut || h.lacks(i.Place) {
			i.doubted = h.Tick
		}
		s.endIfQuiet(c, i, h, i.doubted)
	}
	s.movePlaces(h, before)
}

// take applies those sightings of a tick that are news.
func (s *State) take(c Condition, h *Hearing, isNews func(Sighting) bool) {
	open, known := s.listOpen(), len(s.Incidents)
	for _, seen := range h.Sightings {
		n, fires := open[seen.Key]
		switch {
		case !isNews(seen):
		case seen.Ends:
			// An end that comes late is no match for an event that followed it.
			if fires && h.Tick >= s.Incidents[n].latest() {
				s.end(&s.Incidents[n], h, true)
				delete(open, seen.Key)
			}
		case seen.Key == Others, !fires && max(len(open), len(s.Incidents)-known) >= MaxFiring:
			s.fire(Sighting{Key: Others, Place: c.Zone}, h)
		default:
			open[seen.Key] = s.fire(seen, h)
		}
	}
}

// fire begins a key's incident, or prolongs it, and returns its index. One that began
// and ended in this very tick goes on, since the tick is part of an incident's identity.
func (s *State) fire(seen Sighting, h *Hearing) int {
	n := slices.IndexFunc(s.Incidents, func(i Incident) bool { return i.Key == seen.Key && i.Firing() })
	if n < 0 {
		s.Through = s.tick
		n = slices.IndexFunc(s.Incidents, Incident{Key: seen.Key, Began: h.evidence()}.same)
	}
	if n < 0 {
		n = len(s.Incidents)
		begun := Incident{Key: seen.Key, Place: seen.Place, Fields: seen.Fields, Began: h.evidence()}
		s.Incidents = append(s.Incidents, begun)
	}
	i := &s.Incidents[n]
	i.Ended, i.Answered, i.last = nil, false, max(i.last, h.Tick)
	i.Told, i.unsure = i.Told && !i.unsure, false
	return n
}

// listOpen gives the index of each incident that is firing, but for that of Others.
func (s *State) listOpen() map[string]int {
	open := map[string]int{}
	for n, i := range s.Incidents {
		if i.Firing() && i.Key != Others {
			open[i.Key] = n
		}
	}
	return open
}

func (h *Hearing) evidence() Evidence {
	return Evidence{Tick: h.Tick, Sites: h.Sites, Expected: h.Expected}
}

// latest is the tick of the incident's last event, as far as this sender knows.
func (i *Incident) latest() aggregate.Tick { return max(i.Began.Tick, i.last) }

// endIfQuiet takes the last tick at which an event of the incident may have been missed.
func (s *State) endIfQuiet(c Condition, i *Incident, h *Hearing, doubted aggregate.Tick) {
	if i.Firing() && between(max(i.latest(), doubted), h.Tick) >= c.ResolveAfter {
		s.end(i, h, false)
	}
}

func (s *State) end(i *Incident, h *Hearing, answered bool) {
	i.Ended, i.Answered, s.Through = new(h.evidence()), answered, s.tick
}

// WithoutFields returns a smaller copy, from which the next sender can still resolve all.
func (s *State) WithoutFields() State {
	small := *s
	small.Incidents = slices.Clone(s.Incidents)
	for n := range small.Incidents {
		i := &small.Incidents[n]
		i.Fields, i.Began = nil, i.Began.bare()
		if i.Ended != nil {
			i.Ended = new(i.Ended.bare())
		}
	}
	return small
}
