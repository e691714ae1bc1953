package serve

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/peers"
)

// The states of a site that the trees tell, besides those that gossip does.
const (
	live        = "live"
	unreachable = "unreachable"
	late        = "late"
	noData      = "no data"
	dormant     = "dormant"
)

// hostsTried is how far down a vertex's rank an inquiry goes to find its host.
const hostsTried = 3

// An inquiry follows a tree down to wherever sites drop out of it.
type inquiry struct {
	*public
	metric     string
	spec       uint64
	membership gossip.Membership

	mu      sync.Mutex
	view    dht.View
	reasons map[dht.Site]string
}

func (p *public) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	name, err := parseTopic(cmp.Or(request.GetMetric(), "traffic"), request.GetZone())
	if err != nil {
		return nil, err
	}
	q := &inquiry{public: p, metric: name.Metric, reasons: map[dht.Site]string{}}
	response := &treelinev1.SitesResponse{}
	if err := inspect(ctx, p.node, func(s State) error {
		response.Self, q.membership, q.view = string(s.Site), s.Membership, s.Engine.ViewFor(name.Metric)
		q.spec = s.hashOf(name.Metric)
		return s.checkTopic(name)
	}); err != nil {
		return nil, err
	}
	q.view.Shape = dht.NewShape(q.membership.Roster) // the engine's own is not to be shared

	// Asked about one site, the question is why its zone lacks it.
	top := name.Zone
	if len(q.view.Children(top)) == 0 {
		top, _ = q.view.Parent(top)
	}
	ctx, cancel := context.WithTimeout(ctx, treeTimeout)
	defer cancel()
	q.explain(ctx, top)

	m := q.membership
	for _, name := range q.view.Sites(name.Zone) {
		site := &treelinev1.Site{Site: string(name), State: cmp.Or(string(m.Absent[name]), q.reasons[name], live)}
		if address, known := m.Addresses[name]; known {
			site.Address = new(address.String())
		}
		if m.Running(name) {
			site.Hosts = new(m.Absent[name] == "" && !m.Declined.Has(name))
		}
		response.Sites = append(response.Sites, site)
	}
	p.addProblems(ctx, response.Sites)
	return response, nil
}

// maxAsked is the most sites that one inquiry asks why they have no data.
const maxAsked = 100

func (p *public) addProblems(ctx context.Context, sites []*treelinev1.Site) {
	lacking := slices.DeleteFunc(slices.Clone(sites), func(s *treelinev1.Site) bool { return s.GetState() != noData })
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, site := range lacking[:min(len(lacking), maxAsked)] {
		asking.Go(func() {
			// A node that does not answer has no problem to show.
			status, _ := p.Status(ctx, &treelinev1.StatusRequest{Site: site.GetSite()})
			if input := status.GetInput(); input != nil {
				site.Problem = input.Problem
			}
		})
	}
}

// explain finds a reason for each site beneath v that v does not cover.
func (q *inquiry) explain(ctx context.Context, v dht.Vertex) {
	host, reports := q.reportsTo(ctx, v)
	var deeper sync.WaitGroup
	defer deeper.Wait()
	for _, child := range q.view.Children(v) {
		var best *treelinev1.Vertex
		for _, r := range reports {
			if r.GetVertex() == string(child) && (best == nil || best.GetLate() || !r.GetLate() && r.GetSites() > best.GetSites()) {
				best = r
			}
		}
		switch {
		case best == nil && host.Vertex() == child:
			q.blame(child, late) // it reports to itself, and has yet to close a tick
		case best == nil:
			deeper.Go(func() { q.explainSilence(ctx, child) })
		case best.GetLate():
			q.blame(child, late)
		case int(best.GetSites()) >= len(q.view.Sites(child)):
		case int(best.GetDormant()) >= len(q.view.Sites(child)):
			q.blame(child, dormant)
		case len(q.view.Children(child)) == 0:
			q.blame(child, noData)
		default:
			deeper.Go(func() { q.explain(ctx, child) })
		}
	}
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
	var silent dht.Set
	for range hostsTried {
		q.mu.Lock()
		view := q.view
		view.Down = view.Down.Union(silent)
		host, found := view.Host(q.metric, v)
		q.mu.Unlock()
		if !found {
			break
		}
		if reports, err := q.childrenAt(ctx, host, q.metric, q.spec); err == nil {
			return host, slices.DeleteFunc(reports, func(r *treelinev1.Vertex) bool { return r.GetParent() != string(v) })
		}
		silent = silent.Union(dht.Set{host})
	}
	return "", nil
}
