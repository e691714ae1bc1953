package serve

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
)

const (
	// hostsAtOnce is how many hosts one Tree call asks at a time.
	hostsAtOnce = 32
	// treeTimeout ends the asking. The hosts not reached by then stay unknown.
	treeTimeout = 8 * time.Second
)

// A treeWalk lays out a tree by this node's view, and notes whom to ask for grants.
type treeWalk struct {
	view     dht.View
	metric   string
	depth    uint32
	vertices []*treelinev1.Vertex
	// byParentHost groups the vertices by the node to which they report.
	byParentHost map[dht.Site][]*treelinev1.Vertex
}

func (p *public) Tree(ctx context.Context, request *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	name, err := parseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	walk := treeWalk{metric: name.Metric, depth: request.GetDepth(), byParentHost: map[dht.Site][]*treelinev1.Vertex{}}
	var spec uint64
	var membership gossip.Membership
	if err := inspect(ctx, p.node, func(s State) error {
		walk.view, membership, spec = s.Engine.ViewFor(name.Metric), s.Membership, s.hashOf(name.Metric)
		return s.checkTopic(name)
	}); err != nil {
		return nil, err
	}
	walk.view.Shape = dht.NewShape(membership.Roster) // the engine's own is not to be shared
	walk.visit(name.Zone, 0)

	ctx, cancel := context.WithTimeout(ctx, treeTimeout)
	defer cancel()
	var hosts errgroup.Group
	hosts.SetLimit(hostsAtOnce)
	for host, vertices := range walk.byParentHost {
		hosts.Go(func() error {
			children, err := p.childrenAt(ctx, host, name.Metric, spec)
			fillIn(vertices, children)
			return err
		})
	}
	_ = hosts.Wait() // what a silent host would have said stays absent
	if top := walk.vertices[0]; top.Parent == nil {
		coverRoot(top, walk.vertices)
	}
	return &treelinev1.TreeResponse{Metric: name.Metric, Vertices: walk.vertices}, nil
}

var errOtherSpec = errors.New("the host is on another spec")

func (p *public) childrenAt(ctx context.Context, host dht.Site, metric string, spec uint64) ([]*treelinev1.Vertex, error) {
	response, err := peerv1.NewPeerClient(p.admission.peers.To(host)).Children(ctx, &peerv1.ChildrenRequest{Metric: metric})
	if err == nil && response.GetSpec() != spec {
		return nil, errOtherSpec
	}
	return response.GetChildren(), err
}

// coverRoot counts the sites that the root covers, since it has no parent to say so.
func coverRoot(root *treelinev1.Vertex, vertices []*treelinev1.Vertex) {
	for _, v := range vertices {
		if v.GetParent() == root.GetVertex() && v.Sites != nil && !v.GetLate() {
			root.Sites = new(root.GetSites() + v.GetSites())
			excuse(root, v.GetDormant())
		}
	}
}

// excuse takes dormant sites out of those that a vertex is expected to cover.
func excuse(v *treelinev1.Vertex, dormant uint32) {
	v.Dormant, v.Expected = v.Dormant+dormant, v.Expected-min(dormant, v.Expected)
}

func (w *treeWalk) visit(id dht.Vertex, level uint32) {
	v := &treelinev1.Vertex{Vertex: string(id), Level: level, Expected: uint32(len(w.view.Sites(id)))}
	w.vertices = append(w.vertices, v)
	if host, live := w.view.Host(w.metric, id); live {
		v.Host = new(string(host))
	}
	if parent, ok := w.view.Parent(id); ok {
		v.Parent = new(string(parent))
		if host, live := w.view.Host(w.metric, parent); live {
			w.byParentHost[host] = append(w.byParentHost[host], v)
		}
	}
	if w.depth == 0 || level < w.depth {
		for _, child := range w.view.Children(id) {
			w.visit(child, level+1)
		}
	}
}

// fillIn completes vertices with what their parents' host says of them.
func fillIn(vertices, children []*treelinev1.Vertex) {
	for _, v := range vertices {
		for _, child := range children {
			if child.GetVertex() == v.GetVertex() && child.GetParent() == v.GetParent() && child.GetHost() == v.GetHost() {
				v.Sites, v.Grant = child.Sites, child.GetGrant()
				v.Cost, v.Exact, v.Late = child.Cost, child.Exact, child.Late
				excuse(v, child.GetDormant())
			}
		}
	}
}
