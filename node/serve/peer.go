package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/overlay"
)

type peer struct {
	peerv1.UnimplementedPeerServer
	links *overlay.Overlay
	node  Node
}

func (p *peer) Link(stream peerv1.Peer_LinkServer) error { return p.links.Accept(stream) }

func (p *peer) Children(ctx context.Context, request *peerv1.ChildrenRequest) (*peerv1.ChildrenResponse, error) {
	if p.node == nil {
		return p.UnimplementedPeerServer.Children(ctx, request)
	}
	response := &peerv1.ChildrenResponse{}
	return response, inspect(ctx, p.node, func(s State) error {
		response.Spec = s.hashOf(request.GetMetric())
		for _, c := range s.Engine.Children(request.GetMetric()) {
			child := &treelinev1.Vertex{
				Vertex: string(c.Child), Parent: new(string(c.Parent)), Host: new(string(c.Host)),
				Sites: new(uint32(c.Sites)), Cost: new(c.Cost), Exact: new(c.Exact), Late: new(c.Late), Dormant: uint32(c.Dormant),
			}
			if g := c.Grant; g != nil {
				child.Grant = &treelinev1.Grant{
					Absolute: g.Absolute, Share: g.Share, Relative: g.Relative, Coarse: g.Coarse, Focus: uint32(c.Focus),
				}
			}
			response.Children = append(response.Children, child)
		}
		return nil
	})
}
