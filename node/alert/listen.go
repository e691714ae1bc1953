package alert

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

// The most bytes of a field's value in a key, and in a notice.
const maxKeyValue, maxFieldValue = 64, 256

// A heard tick is of a place, or with none of the alert's zone.
type heard struct {
	place dht.Vertex
	*treelinev1.EventTick
}

// A listener follows the events of one file for a watch.
type listener struct {
	*watch
	file    string
	ticks   chan heard
	helpers *sync.WaitGroup
	places  map[dht.Vertex]context.CancelFunc
}

// listen asks for recent events too, among which are those that no sender has judged.
func (l *listener) listen(ctx context.Context, zone, place dht.Vertex) {
	request := &treelinev1.WatchEventsRequest{Rules: l.file, Zone: string(zone), Recent: true}
	for warned := false; ctx.Err() == nil; pause(ctx, followRetry) {
		err := l.sender.FollowEvents(ctx, request, func(tick *treelinev1.EventTick) error {
			if tick.GetCoverage().GetSites() == 0 {
				return nil // it tells no more than a tick that does not come
			}
			select {
			case l.ticks <- heard{place, tick}:
				warned = false
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if !warned && place == "" && ctx.Err() == nil {
			warnUnjudged(l.log, err)
			warned = true
		}
	}
}

// hear judges a tick. One of rules that lack the alert's types is no sign of quiet.
func (l *listener) hear(ctx context.Context, h heard) {
	cluster, err := l.sender.Cluster(ctx)
	if err != nil || !l.ruled {
		return
	}
	r := l.rule
	types, err := r.findTypes(cluster.Rules)
	if err != nil {
		return
	}
	c, known := r.Condition, len(l.state.Incidents)
	c.Zone, c.AtSites = r.topic.Zone, types[0].AtSites()
	if l.state.Begin(l.since, cluster.Now); h.place == "" {
		l.state.Hear(c, r.hearing(h.EventTick, types[0]), cluster.sitesIn(c.Zone))
	} else {
		l.state.HearFrom(c, h.place, r.hearing(h.EventTick, types[0]))
	}
	l.judged(known)
	l.followPlaces(ctx, l.state.Places())
}

func (l *listener) followPlaces(ctx context.Context, wanted []dht.Vertex) {
	for place, stop := range l.places {
		if !slices.Contains(wanted, place) {
			stop()
			delete(l.places, place)
		}
	}
	for _, place := range wanted {
		if l.places[place] == nil {
			ctx, stop := context.WithCancel(ctx)
			l.places[place] = stop
			l.helpers.Go(func() { l.listen(ctx, place, place) })
		}
	}
}

func (r *rule) hearing(tick *treelinev1.EventTick, fires ruleset.Shown) *judge.Hearing {
	coverage := tick.GetCoverage()
	h := &judge.Hearing{
		Tick: aggregate.Tick(tick.GetTime().GetSeconds()), Sites: int(coverage.GetSites()), Expected: int(coverage.GetExpected()),
		Missing: api.Strings[dht.Site](coverage.GetMissing()), Warming: coverage.GetWarming() > 0, LeftOut: tick.GetLeftOut() > 0,
	}
	count, bytes := 0, 0
	for _, e := range tick.GetEvents() {
		ends := strings.EqualFold(e.GetType(), r.written.GetResolvedBy())
		if e.GetType() == fires.Name {
			count, bytes = count+1, bytes+proto.Size(e)
		} else if !ends {
			continue
		}
		h.Sightings = append(h.Sightings, r.sighting(e, fires.Fields[fires.Place].Name, ends))
	}
	// What was left out may be of this type, for any key, and may have followed an end.
	if h.LeftOut && (count >= placement.MaxShown || bytes >= placement.MaxShownBytes) {
		h.Sightings = append(slices.DeleteFunc(h.Sightings, func(s judge.Sighting) bool { return s.Ends }), judge.Sighting{Key: judge.Others})
	}
	return h
}

func (r *rule) sighting(e *treelinev1.Event, placeField string, ends bool) judge.Sighting {
	s, by := judge.Sighting{Ends: ends, Fields: map[string]string{}}, r.written.GetBy()
	key := make([]string, 1+len(by))
	for _, f := range e.GetFields() {
		if f.GetName() == placeField {
			s.Place, key[0] = dht.Vertex(f.GetText()), placeField+"="+f.GetText()
			continue
		}
		s.Fields[f.GetName()] = ruleset.Label(api.FieldValue(f), maxFieldValue)
		if i := slices.Index(by, f.GetName()); i >= 0 {
			key[1+i] = by[i] + "=" + ruleset.Label(api.FieldValue(f), maxKeyValue)
		}
	}
	s.Key = strings.Join(key, keySeparator)
	return s
}
