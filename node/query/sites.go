package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/peers"
)

// The states of a site that the trees tell, besides those that gossip does.
const (
	live        = "live"
	unreachable = string(gossip.Unreachable)
	late        = "late"
	noData      = "no data"
	dormant     = "dormant"
	unjudged    = "unjudged"
)

// hostsTried is how far down a vertex's rank an inquiry goes to find its host.
const hostsTried = 3

// An inquiry follows a tree down to wherever sites drop out of it.
type inquiry struct {
	*Service
	metric     string
	spec       uint64
	excuse     string // the state of a site that the tree has as dormant
	membership gossip.Membership
	view       dht.View

	mu      sync.Mutex
	reasons map[dht.Site]string
}

// Sites lists those of a zone, and says of each that a metric's answers lack why they do.
func (s *Service) Sites(ctx context.Context, topic aggregate.Topic) (*treelinev1.SitesResponse, error) {
	known, view, err := s.viewOf(ctx, topic)
	if err != nil {
		return nil, err
	}
	q := &inquiry{
		Service: s, metric: topic.Metric, spec: known.SpecHash(topic.Metric),
		membership: known.Membership, view: view, reasons: map[dht.Site]string{}, excuse: dormant,
	}
	if spec := known.Spec(topic.Metric); spec != nil && spec.ListsStates() {
		q.excuse = unjudged
	}

	// Asked about one site, the question is why its zone lacks it.
	top := topic.Zone
	if len(view.Children(top)) == 0 {
		top, _ = view.Parent(top)
	}
	ctx, cancel := context.WithTimeout(ctx, treeTimeout)
	defer cancel()
	q.explain(ctx, top)

	response := &treelinev1.SitesResponse{Self: string(known.Site)}
	for _, name := range view.Sites(topic.Zone) {
		absence := string(known.Absent[name])
		site := &treelinev1.Site{Site: string(name), State: cmp.Or(absence, q.reasons[name], live)}
		if relay, dialsOut := known.Relays[name]; dialsOut {
			site.Relay = new(string(relay))
		} else if address, ok := known.Addresses[name]; ok {
			site.Address = new(address.String())
		}
		if known.Running(name) {
			site.Hosts = new(absence == "" && !known.Declined.Has(name))
		}
		response.Sites = append(response.Sites, site)
	}
	s.addProblems(ctx, response.Sites)
	return response, nil
}

// maxAsked is the most sites that one inquiry asks why they have no data, or no verdict.
const maxAsked = 100

func (s *Service) addProblems(ctx context.Context, sites []*treelinev1.Site) {
	otherState := func(site *treelinev1.Site) bool { return site.GetState() != noData && site.GetState() != unjudged }
	lacking := slices.DeleteFunc(slices.Clone(sites), otherState)
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, site := range lacking[:min(len(lacking), maxAsked)] {
		asking.Go(func() {
			// A node that does not answer has no problem to show.
			described, _ := s.StatusAt(ctx, dht.Site(site.GetSite()))
			if input := described.GetInput(); input != nil {
				site.Problem = input.Problem
			}
			if advice := described.GetCongestion().GetAdvice(); site.GetState() == unjudged && len(advice) > 0 {
				site.Problem = new(strings.Join(advice, "; "))
			}
		})
	}
}

// StatusAt asks the node of a site for its status.
func (s *Service) StatusAt(ctx context.Context, site dht.Site) (*treelinev1.StatusResponse, error) {
	response, err := treelinev1.NewTreelineClient(s.Peers.To(site)).Status(ctx, &treelinev1.StatusRequest{})
	if err != nil || response.GetSite() != string(site) {
		return nil, silentSite(site)
	}
	return response, nil
}

func silentSite(site dht.Site) error {
	return status.Errorf(codes.Unavailable, `site %s does not answer; "treeline sites" shows whether it is down`, site)
}

// explain finds a reason for each site beneath v that v does not cover.
func (q *inquiry) explain(ctx context.Context, v dht.Vertex) {
	host, reports := q.reportsTo(ctx, v)
	var deeper sync.WaitGroup
	defer deeper.Wait()
	for _, child := range q.view.Children(v) {
		best := bestReport(reports, child)
		switch {
		case best == nil && host.Vertex() == child:
			q.blame(child, late) // it reports to itself, and has yet to close a tick
		case best == nil:
			deeper.Go(func() { q.explainSilence(ctx, child) })
		case best.GetLate():
			q.blame(child, late)
		case int(best.GetSites()) >= len(q.view.Sites(child)):
		case int(best.GetDormant()) >= len(q.view.Sites(child)):
			q.blame(child, q.excuse)
		case len(q.view.Children(child)) == 0:
			q.blame(child, noData)
		default:
			deeper.Go(func() { q.explain(ctx, child) })
		}
	}
}

// bestReport picks among the hosts that report one vertex, as during a failover: one
// that is on time, with the most sites. It is nil if there is none.
func bestReport(reports []*treelinev1.Vertex, v dht.Vertex) (best *treelinev1.Vertex) {
	for _, r := range reports {
		better := best == nil || best.GetLate() || !r.GetLate() && r.GetSites() > best.GetSites()
		if r.GetVertex() == string(v) && better {
			best = r
		}
	}
	return best
}

// explainSilence asks a vertex that does not report whether its spec is the cause.
func (q *inquiry) explainSilence(ctx context.Context, v dht.Vertex) {
	q.blame(v, unreachable)
	if site := q.view.Sites(v)[0]; q.membership.Absent[site] == "" {
		ctx, cancel := context.WithTimeout(ctx, peers.Timeout/4)
		defer cancel()
		if _, err := q.childrenAt(ctx, site, q.metric, q.spec); errors.Is(err, errOtherSpec) {
			q.blame(v, string(gossip.OtherSpec))
		}
	}
}

func (q *inquiry) blame(v dht.Vertex, reason string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, site := range q.view.Sites(v) {
		q.reasons[site] = reason
	}
}

// reportsTo asks v's host about its children, failing over as the children do.
func (q *inquiry) reportsTo(ctx context.Context, v dht.Vertex) (dht.Site, []*treelinev1.Vertex) {
	tried := 0
	for host := range q.view.Candidates(q.metric, v) {
		reports, err := q.childrenAt(ctx, host, q.metric, q.spec)
		if err == nil {
			return host, slices.DeleteFunc(reports, func(r *treelinev1.Vertex) bool { return r.GetParent() != string(v) })
		}
		tried++
		if tried == hostsTried {
			break
		}
	}
	return "", nil
}
