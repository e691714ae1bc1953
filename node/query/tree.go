package query

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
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

// Tree describes a metric's tree beneath a zone, to a depth, or whole for 0. It asks each
// host about the vertices that report to it.
func (s *Service) Tree(ctx context.Context, topic aggregate.Topic, depth uint32) (*treelinev1.TreeResponse, error) {
	known, view, err := s.viewOf(ctx, topic)
	if err != nil {
		return nil, err
	}
	spec := known.SpecHash(topic.Metric)
	walk := treeWalk{view: view, metric: topic.Metric, depth: depth, byParentHost: map[dht.Site][]*treelinev1.Vertex{}}
	walk.visit(topic.Zone, 0)

	ctx, cancel := context.WithTimeout(ctx, treeTimeout)
	defer cancel()
	var hosts errgroup.Group
	hosts.SetLimit(hostsAtOnce)
	for host, vertices := range walk.byParentHost {
		hosts.Go(func() error {
			children, err := s.childrenAt(ctx, host, topic.Metric, spec)
			fillIn(vertices, children)
			return err
		})
	}
	_ = hosts.Wait() // what a silent host would have said stays absent
	if top := walk.vertices[0]; top.Parent == nil {
		coverRoot(top, walk.vertices)
	}
	if spec := known.Spec(topic.Metric); spec != nil && spec.ListsStates() {
		for _, v := range walk.vertices {
			v.Dormant, v.Unjudged = 0, v.GetDormant() // the trees carry the two alike
		}
	}
	return &treelinev1.TreeResponse{Metric: topic.Metric, Vertices: walk.vertices}, nil
}

// viewOf checks a topic, and gives the view by which the engine routes its metric.
func (s *Service) viewOf(ctx context.Context, topic aggregate.Topic) (*overlay.Snapshot, dht.View, error) {
	view, err := s.Overlay.ViewFor(ctx, topic.Metric)
	if err != nil {
		return nil, view, unavailable(err)
	}
	known := s.Overlay.Snapshot()
	return known, view, CheckTopic(known, topic)
}

// ChildrenForPeer is this node's part in another's Tree or Sites.
func (s *Service) ChildrenForPeer(ctx context.Context, metric string) (*peerv1.ChildrenResponse, error) {
	children, spec, err := s.Overlay.Children(ctx, metric)
	if err != nil {
		return nil, unavailable(err)
	}
	response := &peerv1.ChildrenResponse{Spec: spec}
	for _, c := range children {
		child := &treelinev1.Vertex{
			Vertex: string(c.Child), Parent: new(string(c.Parent)), Host: new(string(c.Host)),
			Sites: new(uint32(c.Sites)), Dormant: uint32(c.Dormant),
			Cost: new(c.Cost), Exact: new(c.Exact), Late: new(c.Late),
		}
		if g := c.Grant; g != nil {
			child.Grant = &treelinev1.Grant{
				Absolute: g.Absolute, Share: g.Share, Relative: g.Relative, Coarse: g.Coarse, Focus: uint32(c.Focus),
			}
		}
		response.Children = append(response.Children, child)
	}
	return response, nil
}

var errOtherSpec = errors.New("the host is on another spec")

func (s *Service) childrenAt(
	ctx context.Context, host dht.Site, metric string, spec uint64,
) ([]*treelinev1.Vertex, error) {
	response, err := peerv1.NewPeerClient(s.Peers.To(host)).Children(ctx, &peerv1.ChildrenRequest{Metric: metric})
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
			discountDormant(root, v.GetDormant())
		}
	}
}

// discountDormant takes dormant sites out of those that a vertex is expected to cover.
func discountDormant(v *treelinev1.Vertex, dormant uint32) {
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
			sameEdge := child.GetVertex() == v.GetVertex() && child.GetParent() == v.GetParent()
			if sameEdge && child.GetHost() == v.GetHost() {
				v.Sites, v.Grant = child.Sites, child.GetGrant()
				v.Cost, v.Exact, v.Late = child.Cost, child.Exact, child.Late
				discountDormant(v, child.GetDormant())
			}
		}
	}
}
