// Package wan stands between a node and its peers on loopback, and makes the
// paths to them slow or broken, with no help from the kernel.
//
// A Network acts on the connections that its node dials, in both directions. So a
// fault between two nodes takes a Path at each of them. A cut is silent, as a real one
// is: dials time out, and a connection stalls and goes on in order when the cut heals.
package wan

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// A Path is the way to one address. The zero Path is sound.
type Path struct {
	Delay         time.Duration // in each direction
	CutOut, CutIn bool
	// Vacant refuses whatever is sent to a port that a node has given up, since
	// another program may have taken it.
	Vacant bool
}

// A Network is one node's paths. It is safe for concurrent use.
type Network struct {
	mu      sync.Mutex
	paths   map[string]Path
	changed chan struct{} // closed when paths is replaced
}

// New returns a network whose paths are all sound.
func New() *Network { return &Network{changed: make(chan struct{})} }

// Set replaces the paths, by address, for open connections too. It keeps the map.
func (n *Network) Set(paths map[string]Path) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.changed)
	n.paths, n.changed = paths, make(chan struct{})
}

func (n *Network) path(address string) (Path, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.paths[address], n.changed
}

// Dial opens a TCP connection, which takes a round trip.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	for _, cut := range []direction{outward, inward} {
		if err := n.cross(ctx, address, cut, time.Now()); err != nil {
			return nil, err
		}
	}
	if path, _ := n.path(address); path.Vacant {
		return nil, fmt.Errorf("no node is at %s any more", address)
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return n.connect(address, far), nil
}

// A direction says whether a path is cut that way.
type direction func(Path) bool

func outward(p Path) bool { return p.CutOut }
func inward(p Path) bool  { return p.CutIn }

// cross waits until what was sent at a moment has reached the path's other end.
func (n *Network) cross(ctx context.Context, address string, cut direction, sent time.Time) error {
	for {
		path, changed := n.path(address)
		var arrived <-chan time.Time
		if left := path.Delay - time.Since(sent); !cut(path) {
			if left <= 0 {
				return nil
			}
			arrived = time.After(left)
		}
		select {
		case <-arrived:
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
