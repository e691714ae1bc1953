package siterules

import (
	"maps"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/site/congestion"
)

const (
	// MaxAreaEvents is the most changes of areas that rules hear of in a second. The rest follow, the worst first.
	MaxAreaEvents = 100
	// maxCheckpointedAreas is the most congested areas that a checkpoint names.
	maxCheckpointedAreas = congestion.MaxListed
)

// toldAreas are the areas that one file's rules last heard of as raised.
type toldAreas struct {
	states map[congestion.Area]congestion.State
	// heldThrough is the tick up to which those from before a restart are not lowered.
	heldThrough aggregate.Tick
	changes     int // to and from congested, which are worth a checkpoint
}

// supply pushes an event for each area that has been raised, or whose state has changed since.
func (t *toldAreas) supply(s *Second, push func(typeID int, fields ...event.Value)) {
	room := MaxAreaEvents
	tell := func(area congestion.Area, now *congestion.Verdict) {
		was, told := t.states[area]
		if room == 0 || now.State == was || now.State < was && s.Tick <= t.heldThrough {
			return
		}
		room--
		t.note(area, now.State)
		suffering, clients := clientsOf(now)
		// One that was raised before the mask was set still has its finer name.
		push(event.AreaCongestion, event.Value{}, text(s.mask.Text(area.String())), event.TextOf(now.State.String()),
			known(told, event.TextOf(was.String())), signsOf(now), suffering, clients)
	}
	for i := range s.Congestion.Areas {
		tell(s.Congestion.Areas[i].Area, &s.Congestion.Areas[i].Verdict)
	}
	// An area of a site that cannot see has not recovered.
	if s.Blind || s.Congestion.Resuming || s.Congestion.State < congestion.Normal && s.Congestion.JudgedAreas == 0 {
		return
	}
	var lowered []congestion.Area
	for area, was := range t.states {
		if s.StateOf(area) < was {
			lowered = append(lowered, area)
		}
	}
	slices.SortFunc(lowered, func(a, b congestion.Area) int { return strings.Compare(a.String(), b.String()) })
	for _, area := range lowered {
		tell(area, &congestion.Verdict{State: s.StateOf(area)})
	}
}

func (t *toldAreas) note(area congestion.Area, state congestion.State) {
	if state == congestion.Congested || t.states[area] == congestion.Congested {
		t.changes++
	}
	delete(t.states, area)
	if state >= congestion.Warning {
		t.states[area] = state
	}
}

// congested names some of the congested areas, for a checkpoint.
func (t *toldAreas) congested(under func(string) string) []string {
	names := map[string]bool{}
	for area, state := range t.states {
		if state == congestion.Congested {
			names[under(area.String())] = true
		}
	}
	return slices.Sorted(maps.Keys(names))[:min(len(names), maxCheckpointedAreas)]
}

func (t *toldAreas) resume(congested []string, heldThrough aggregate.Tick) {
	for _, name := range congested {
		t.states[congestion.ParseArea(name)], t.heldThrough = congestion.Congested, heldThrough
	}
}

func signsOf(v *congestion.Verdict) event.Value { return event.TextOf(strings.Join(v.Raised(), ",")) }

// clientsOf gives how many clients suffer, and of how many, if that is known.
func clientsOf(v *congestion.Verdict) (suffering, clients event.Value) {
	judged := v.State >= congestion.Normal && v.Clients > 0
	return known(judged, event.IntOf(int64(v.Suffering))), known(judged, event.IntOf(int64(v.Clients)))
}
