// Package walktest joins the nodes of a walk in one process, and counts what passes between them.
package walktest

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/walk"
)

// A Network carries calls with no delay. Set the exported fields before a walk.
type Network struct {
	Shape *dht.Shape
	// Serve is what each node does with a call.
	Serve func(context.Context, walk.Node, *peerv1.WalkRequest, func(*peerv1.WalkResponse) error) error
	// Calls to the Dead fail at once, and those to the Frozen are never answered.
	Dead, Frozen dht.Set

	mu     sync.Mutex
	bytes  int
	called map[dht.Site]dht.Set
}

// New returns the network of some sites.
func New(sites ...dht.Site) (*Network, error) {
	roster, err := dht.NewRoster(sites...)
	return &Network{Shape: dht.NewShape(roster), called: map[dht.Site]dht.Set{}}, err
}

// Node is that of a site.
func (n *Network) Node(site dht.Site) walk.Node {
	call := func(
		ctx context.Context, host dht.Site, request *peerv1.WalkRequest, receive func(*peerv1.WalkResponse),
	) error {
		n.count(site, host, request)
		switch {
		case n.Dead.Has(host):
			return errors.New("connection refused")
		case n.Frozen.Has(host):
			<-ctx.Done()
			return ctx.Err()
		}
		err := n.Serve(ctx, n.Node(host), request, func(response *peerv1.WalkResponse) error {
			n.count(site, host, response)
			receive(response)
			return nil
		})
		return errors.Join(err, ctx.Err())
	}
	return walk.Node{Site: site, View: dht.View{Shape: n.Shape}, Call: call}
}

func (n *Network) count(caller, host dht.Site, message proto.Message) {
	size := proto.Size(message)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bytes += size
	if !n.called[caller].Has(host) {
		n.called[caller] = n.called[caller].Union(dht.Set{host})
	}
}

// Cost gives the bytes of all messages so far, and the most nodes that one has called.
func (n *Network) Cost() (bytes, mostCalled int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, hosts := range n.called {
		mostCalled = max(mostCalled, len(hosts))
	}
	return n.bytes, mostCalled
}
