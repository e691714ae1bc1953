package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// DefaultEvents is how many events a read gives, unless it asks for another number.
const DefaultEvents = 1000

// PlanEvents turns what a client asks of a zone into what keepers are asked.
func PlanEvents(zone dht.Vertex, request *treelinev1.PastEventsRequest, now time.Time) (*peerv1.ListRequest, error) {
	if request.GetLimit() > MaxListed {
		return nil, fmt.Errorf("bad limit %d; give up to %d", request.GetLimit(), MaxListed)
	}
	until, err := parseTime("until", cmp.Or(request.GetUntil(), "0s"), now)
	if err != nil {
		return nil, err
	}
	hourBefore := formatTick(max(min(until, now.Unix())-3600, 0))
	since, until, err := parsePeriod(cmp.Or(request.GetSince(), hourBefore), request.GetUntil(), now)
	plan := &peerv1.ListRequest{
		Kind: eventKind, Since: since, Until: until, Limit: cmp.Or(request.GetLimit(), DefaultEvents), Zone: string(zone),
	}
	if name := spelling.Tidy(request.GetRules()); name != "" {
		plan.Kind += "/" + name
	}
	for _, name := range request.GetTypes() {
		plan.Types = append(plan.Types, spelling.Tidy(name))
	}
	return plan, err
}

// withEventsOf leaves in records of events only those of a request's zone and types, and the gaps.
func withEventsOf(records []*peerv1.Record, request *peerv1.ListRequest) (found []*peerv1.Record) {
	zone, types := dht.Vertex(request.GetZone()), request.GetTypes()
	if zone == dht.Root && len(types) == 0 {
		return records
	}
	for _, r := range records {
		kept := &peerv1.Events{}
		if r.GetBody().UnmarshalTo(kept) != nil || len(kept.GetPlaces()) != len(kept.GetTick().GetEvents()) {
			continue
		}
		var events []*treelinev1.Event
		for i, e := range kept.GetTick().GetEvents() {
			ofType := len(types) == 0 || slices.Contains(types, spelling.Tidy(e.GetType()))
			if ofType && zone.MayHold(dht.Site(kept.GetPlaces()[i])) {
				events = append(events, e)
			}
		}
		if len(events) == 0 && kept.GetTick().GetGap() == nil {
			continue
		}
		kept.Tick.Events, kept.Places = events, nil
		body, _ := anypb.New(kept) // it has just been decoded
		found = append(found, &peerv1.Record{
			Stamp: r.GetStamp(), Begin: r.GetBegin(), End: r.GetEnd(), Mask: r.GetMask(), Body: body,
		})
	}
	return found
}

// ReadEvents puts together the events that the keepers hold for a plan. Rules, types and zones that are
// gone may still have a past, so the caller's error for an unknown one is given only if no event is found.
func (k *Keeper) ReadEvents(
	ctx context.Context, plan *peerv1.ListRequest, unknown error,
) (*treelinev1.PastEventsResponse, error) {
	listing := k.list(ctx, plan)
	ticks, more := latestTicks(listing, int(plan.GetLimit()), k.Overlay.Now())
	if unknown != nil && !slices.ContainsFunc(ticks, func(t *treelinev1.EventTick) bool { return t.GetGap() == nil }) {
		return nil, unknown
	}
	return &treelinev1.PastEventsResponse{
		Since: timeOf(plan.GetSince()), Until: timeOf(plan.GetUntil()), Ticks: ticks, More: more,
		Unheard: api.Strings[string](listing.Unheard),
	}, nil
}

// latestTicks gives whole seconds of a listing, oldest first, until they have enough events.
func latestTicks(listing Listing, enough int, now time.Time) (ticks []*treelinev1.EventTick, more bool) {
	records, events := listing.Records, 0
	for len(records) > 0 && events < enough {
		n := 1
		for n < len(records) && records[n].Begin.Equal(records[0].Begin) {
			n++
		}
		if n == len(records) && listing.More && len(ticks) > 0 {
			break // the listing may lack part of that second
		}
		for _, tick := range ticksOfSecond(records[:n], now) {
			ticks = append(ticks, tick)
			events += len(tick.GetEvents())
		}
		records = records[n:]
	}
	slices.Reverse(ticks)
	return ticks, listing.More || len(records) > 0
}

// ticksOfSecond gives each event once, though two hosts may have shown it while one took over from the other.
func ticksOfSecond(records []Record, now time.Time) (ticks []*treelinev1.EventTick) {
	for _, r := range records {
		kept, isEvents := r.Body.(*peerv1.Events)
		if !isEvents || kept.GetTick() == nil {
			continue
		}
		tick := kept.GetTick()
		if gap := tick.GetGap(); gap != nil && gap.Through == nil && r.End.Before(now) {
			gap.Through = timeOf(r.End.Unix()) // its host was lost
		}
		for _, earlier := range ticks {
			tick.Events = slices.DeleteFunc(tick.Events, func(e *treelinev1.Event) bool {
				isSame := func(other *treelinev1.Event) bool { return proto.Equal(e, other) }
				return earlier.GetRules() == tick.GetRules() && slices.ContainsFunc(earlier.GetEvents(), isSame)
			})
		}
		if len(tick.GetEvents()) > 0 || tick.GetGap() != nil {
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
