package incident

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/query"
)

// How many incidents a listing gives unless it is told, and at most.
const (
	DefaultListed = 100
	MaxListed     = 1000
)

// A selection is a request that has been checked.
type selection struct {
	since, until time.Time
	zone         dht.Vertex
	kinds        []string
	limit        int
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func parseSelection(request *treelinev1.ListIncidentsRequest, now time.Time) (s selection, err error) {
	const advice = "give how long ago, like 12h, or a time with its offset, like 2027-01-01T22:00:00Z"
	s.since, err = units.TimeOrAgo(cmp.Or(request.GetSince(), "24h"), now)
	if err != nil {
		return s, invalid("bad since %.40q; %s", request.GetSince(), advice)
	}
	s.until, err = units.TimeOrAgo(cmp.Or(request.GetUntil(), "0s"), now)
	switch {
	case err != nil:
		return s, invalid("bad until %.40q; %s", request.GetUntil(), advice)
	case s.until.Before(s.since):
		return s, invalid("since is later than until; it is 24h unless you give it")
	case request.GetLimit() > MaxListed:
		return s, invalid("ask for at most %d incidents", MaxListed)
	}
	s.limit = int(cmp.Or(request.GetLimit(), DefaultListed))
	s.kinds = strings.Fields(strings.ToLower(strings.ReplaceAll(request.GetKind(), ",", " ")))
	for _, kind := range s.kinds {
		if !slices.Contains(Kinds, kind) {
			return s, invalid("unknown kind %.40q; %s", kind, spelling.Suggest(kind, Kinds))
		}
	}
	s.zone, err = query.ParseZone(request.GetZone())
	return s, err
}

func (s selection) picks(i *Incident) bool {
	inPeriod := !i.GetBegan().AsTime().After(s.until) && (isOpen(i) || !overBy(i).Time().Before(s.since))
	return inPeriod && (len(s.kinds) == 0 || slices.Contains(s.kinds, i.GetKind())) && s.concerns(i)
}

// concerns goes by an incident's sites. One that names none, or not all, concerns every part of its zone.
func (s selection) concerns(i *Incident) bool {
	if slices.ContainsFunc(namesOf(i.GetSites()), func(site string) bool { return s.zone.MayHold(dht.Site(site)) }) {
		return true
	}
	allNamed := len(i.GetSites()) > 0 && len(i.GetSites()) < MaxSites
	common := dht.Common(s.zone, dht.Vertex(i.GetZone()))
	return common == s.zone || !allNamed && common == dht.Vertex(i.GetZone())
}

// List gives the stored incidents that a request asks for. Its errors are gRPC statuses.
func List(
	ctx context.Context, records Records, request *treelinev1.ListIncidentsRequest, view View, now time.Time,
) (*treelinev1.ListIncidentsResponse, error) {
	if id := spelling.Tidy(request.GetId()); id != "" {
		return find(ctx, records, id, view, now)
	}
	s, err := parseSelection(request, now.Truncate(time.Second))
	if err != nil {
		return nil, err
	}
	listing := listAround(ctx, records, s.since, s.until)
	merged, _ := merge(incidentsOf(listing))
	merged = slices.DeleteFunc(merged, func(i *Incident) bool { return !s.picks(i) || view.hides(i) })
	slices.Reverse(merged)
	response := &treelinev1.ListIncidentsResponse{
		Since: timestamppb.New(s.since), Until: timestamppb.New(s.until),
		LeftOut: uint32(max(len(merged)-s.limit, 0)), UnheardSites: uint32(len(listing.Unheard)),
	}
	if listing.More {
		response.LeftOut = max(response.GetLeftOut(), 1)
	}
	for _, i := range merged[:min(len(merged), s.limit)] {
		response.Incidents = append(response.Incidents, view.Of(i))
	}
	return response, nil
}

// listAround includes the records that may turn out to be parts of the period's incidents.
func listAround(ctx context.Context, records Records, since, until time.Time) history.Listing {
	margin := time.Duration(relapseTime) * time.Second
	return records.List(ctx, history.Incidents, since.Add(-margin), until.Add(margin), 0)
}

func incidentsOf(listing history.Listing) (all []*Incident) {
	for _, v := range versionsOf(listing) {
		all = append(all, v.Incident)
	}
	return all
}

func find(
	ctx context.Context, records Records, id string, view View, now time.Time,
) (*treelinev1.ListIncidentsResponse, error) {
	listing := records.Find(ctx, history.Incidents, id)
	found := slices.DeleteFunc(incidentsOf(listing), view.hides)
	switch {
	case len(found) == 0 && len(listing.Unheard) > 0:
		return nil, status.Errorf(codes.Unavailable, "incident %.40q is not found, but %s may keep it and does not answer",
			id, listing.Unheard[0])
	case len(found) == 0:
		return nil, status.Errorf(codes.NotFound, `no incident has the ID %.40q; "treeline incidents" lists them`, id)
	}
	since, until := found[0].GetBegan().AsTime(), now.Truncate(time.Second)
	if !isOpen(found[0]) {
		until = overBy(found[0]).Time()
	}
	_, byID := merge(slices.DeleteFunc(incidentsOf(listAround(ctx, records, since, until)), view.hides))
	return &treelinev1.ListIncidentsResponse{
		Since: timestamppb.New(since), Until: timestamppb.New(until), UnheardSites: uint32(len(listing.Unheard)),
		Incidents: []*Incident{view.Of(cmp.Or(byID[id], found[0]))},
	}, nil
}
