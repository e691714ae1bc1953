package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// How many verdicts Why gives unless it is told, and at most.
const (
	DefaultVerdicts = 20
	MaxVerdicts     = 100
)

// WhyPurpose is that for which the right to a site's clients is lent.
const WhyPurpose = "why"

// Why gives the reasons for the state of a site or an area, or for all that is raised in a zone.
// A site answers at its next tick. The response may name clients, whoever asks.
func (s *Service) Why(ctx context.Context, request *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error) {
	zone, err := ParseZone(request.GetZone())
	if err != nil {
		return nil, err
	}
	known := s.Overlay.Snapshot()
	if err := checkZone(known, zone); err != nil {
		return nil, err
	}
	area, limit := strings.TrimSpace(request.GetArea()), cmp.Or(request.GetLimit(), DefaultVerdicts)
	switch {
	case limit > MaxVerdicts:
		return nil, status.Errorf(codes.InvalidArgument, "ask for at most %d verdicts", MaxVerdicts)
	case known.Roster.Sites().Has(dht.Site(zone)):
		return s.whyAt(ctx, dht.Site(zone), area, limit)
	case area != "":
		return nil, status.Errorf(codes.InvalidArgument, "%s is a zone; name the site that has the area", zone)
	}
	return s.whyIn(ctx, zone, limit)
}

func (s *Service) whyAt(
	ctx context.Context, site dht.Site, area string, limit uint32,
) (*treelinev1.WhyResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, peers.Timeout)
	defer cancel()
	if site == s.Overlay.Snapshot().Site {
		return s.Feed.Why(ctx, area, int(limit))
	}
	request := &treelinev1.WhyRequest{Zone: string(site), Area: area, Limit: limit}
	ctx = s.Peers.Guard().Lend(ctx, site.Vertex(), WhyPurpose)
	response, err := treelinev1.NewTreelineClient(s.Peers.To(site)).Why(ctx, request)
	switch status.Code(err) {
	case codes.OK, codes.NotFound, codes.FailedPrecondition, codes.ResourceExhausted:
		return response, err
	}
	return nil, silentSite(site)
}

// whyIn asks the sites that have the worst of what the zone's trees list.
func (s *Service) whyIn(ctx context.Context, zone dht.Vertex, limit uint32) (*treelinev1.WhyResponse, error) {
	raised, coverage, err := s.raisedIn(ctx, zone)
	if err != nil {
		return nil, err
	}
	wanted := map[dht.Site]uint32{} // how many verdicts
	for _, key := range raised[:min(len(raised), int(limit))] {
		site, _ := aggregate.SplitAreaKey(key.Key)
		wanted[site]++
	}

	all := &treelinev1.WhyResponse{Coverage: coverage, LeftOut: uint32(max(len(raised)-int(limit), 0))}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for site, count := range wanted {
		asking.Go(func() {
			response, err := s.whyAt(ctx, site, "", min(count+1, MaxVerdicts)) // its own comes first, raised or not
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				all.Unanswered = append(all.Unanswered, string(site))
			}
			all.Verdicts = append(all.Verdicts, response.GetVerdicts()...)
		})
	}
	asking.Wait()

	slices.Sort(all.Unanswered)
	all.Verdicts = slices.DeleteFunc(all.Verdicts, func(v *treelinev1.Verdict) bool { return severityOf(v) == 0 })
	slices.SortStableFunc(all.Verdicts, func(a, b *treelinev1.Verdict) int {
		return cmp.Or(cmp.Compare(severityOf(b), severityOf(a)), cmp.Compare(a.GetSite(), b.GetSite()))
	})
	all.Verdicts = all.Verdicts[:min(len(all.Verdicts), int(limit))]
	return all, nil
}

func severityOf(v *treelinev1.Verdict) uint64 { return api.Severity(v.GetCongestion().GetState()) }

// raisedIn lists a zone's raised sites and areas, the worst first, and gives the coverage of the sites.
func (s *Service) raisedIn(ctx context.Context, zone dht.Vertex) ([]aggregate.KeyRange, *treelinev1.Coverage, error) {
	ctx, cancel := context.WithTimeout(ctx, peers.Timeout)
	defer cancel()
	var sites, areas *aggregate.Answer
	var asking errgroup.Group
	fetch := func(answer **aggregate.Answer, metric string) {
		asking.Go(func() (err error) {
			*answer, err = s.latest(ctx, aggregate.Topic{Metric: metric, Zone: zone})
			return err
		})
	}
	fetch(&sites, builtin.CongestedSites)
	fetch(&areas, builtin.CongestedAreas)
	if err := asking.Wait(); err != nil {
		return nil, nil, err
	}
	raised := slices.Concat(sites.Top, areas.Top)
	slices.SortStableFunc(raised, func(a, b aggregate.KeyRange) int { return cmp.Compare(b.Hi, a.Hi) })
	return raised, api.EncodeAnswer(sites, 1).GetCoverage(), nil
}

// latest is for a call that has passed admission.
func (s *Service) latest(ctx context.Context, topic aggregate.Topic) (*aggregate.Answer, error) {
	subscription, err := s.Cache.Subscribe(ctx, topic, priority.Interactive)
	if err != nil {
		return nil, s.Admission.refusal(priority.Interactive, err)
	}
	defer subscription.Close()
	first, err := subscription.first(ctx)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable,
			`the zone's host has given no answer; name a site, or see "treeline tree %s"`, topic.Metric)
	}
	return first.Answer, nil
}
