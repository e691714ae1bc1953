package alert

import (
	"context"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// The most bytes of a field's value in a key, and in a notice.
const maxKeyValue, maxFieldValue = 64, 256

// judgeEvents judges a tick. One of rules that lack the alert's types is no sign of quiet.
func (e *evaluator) judgeEvents(ctx context.Context, tick eventTick) {
	if !e.active {
		return
	}
	types, err := e.rule.findTypes(e.service.config.Rules.Current())
	if err != nil {
		return
	}
	c := e.rule.Condition
	c.Zone, c.AtSites = e.rule.topic.Zone, types[0].AtSites()
	hearing := e.rule.hearing(tick.EventTick, types[0].Name)
	known := len(e.state.Incidents)
	e.state.Begin(e.since, e.service.now())
	if tick.place == "" {
		e.state.Hear(c, hearing, e.service.sitesIn(c.Zone))
	} else {
		e.state.HearFrom(c, tick.place, hearing)
	}
	e.judged(known)
	e.followPlaces(ctx, e.state.Places())
}

// hearing picks a tick's events of the type that fires the alert, and of any that resolves it.
func (r *rule) hearing(tick query.EventTick, fires string) *judge.Hearing {
	events, leftOut := tick.Events()
	a := tick.Answer
	h := &judge.Hearing{
		Tick: a.Tick, Sites: a.Sites, Expected: a.Expected, Missing: a.Missing,
		Warming: a.Warming > 0, LeftOut: leftOut > 0,
	}
	count, bytes := 0, 0
	for i := range events {
		ev := &events[i]
		switch {
		case ev.Type.Name == fires:
			count++
			bytes += sizeOf(ev)
			h.Sightings = append(h.Sightings, r.sighting(ev, false))
		case strings.EqualFold(ev.Type.Name, r.written.GetResolvedBy()):
			h.Sightings = append(h.Sightings, r.sighting(ev, true))
		}
	}
	// What was left out may be of this type, for any key, and may have followed an end.
	if h.LeftOut && (count >= placement.MaxShown || bytes >= placement.MaxShownBytes) {
		h.Sightings = slices.DeleteFunc(h.Sightings, func(s judge.Sighting) bool { return s.Ends })
		h.Sightings = append(h.Sightings, judge.Sighting{Key: judge.Others})
	}
	return h
}

// sizeOf is an event's size with its names spelt out, which is more than it takes in a report.
func sizeOf(ev *event.Event) int {
	const perEvent, perField = 16, 5
	size := perEvent + len(ev.Type.Name)
	var value []byte
	for i, v := range ev.Fields {
		value = v.Append(value[:0])
		size += perField + len(ev.Type.Fields[i].Name) + len(value)
	}
	return size
}

func (r *rule) sighting(ev *event.Event, ends bool) judge.Sighting {
	s := judge.Sighting{Ends: ends, Fields: map[string]string{}}
	by := r.written.GetBy()
	key := make([]string, 1+len(by))
	for i, value := range ev.Fields {
		name := ev.Type.Fields[i].Name
		if i == ev.Type.Place {
			s.Place, key[0] = dht.Vertex(value.Text()), name+"="+value.Text()
			continue
		}
		s.Fields[name] = catalog.Label(value.Any(), maxFieldValue)
		if at := slices.Index(by, name); at >= 0 {
			key[1+at] = name + "=" + catalog.Label(value.Any(), maxKeyValue)
		}
	}
	s.Key = strings.Join(key, keySeparator)
	return s
}
