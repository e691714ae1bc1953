package gossip

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// Calling back. Behind NAT or a firewall a node can call others, and they cannot call it. So it
// asks a few peers to connect to both of its ports. If all who answer have failed, it says so, takes
// no part, and goes on asking. One success settles it for the run: later trouble is the trees' to notice.

// callBackPeers is how many a node asks at once, since the fault may be a peer's.
const callBackPeers = 3

func (g *Gossip) checkReach(ctx context.Context) {
	if g.reached {
		return
	}
	peers := slices.DeleteFunc(g.members.peers(), func(peer member) bool { return peer.site == g.config.Site })
	peers = sample(peers, callBackPeers)
	outcomes := make(chan *peerv1.CallBack, len(peers))
	for _, peer := range peers {
		g.calls.start(func() { outcomes <- g.askToCallBack(peer) })
	}
	failure := ""
	for i := 0; i < len(peers) && !g.reached; i++ {
		select {
		case outcome := <-outcomes:
			if outcome != nil {
				failure = outcome.GetFailure()
				g.reached = failure == ""
			}
		case <-ctx.Done():
			return
		}
	}
	if failure != "" {
		g.warn("other nodes cannot connect to this one, so it takes no part; correct --advertise and open its ports. "+
			"Behind NAT, give it --dial-out in place of --join", "", "cause", failure)
	}
	if g.reached || failure != "" {
		g.announce(func(own *peerv1.Member) { own.Unreachable = !g.reached })
	}
}

// askToCallBack returns nil if the peer does not answer.
func (g *Gossip) askToCallBack(peer member) *peerv1.CallBack {
	c, err := g.transport.dial(peer.site, peer.gossip.String(), callBackMark)
	if err != nil {
		return nil
	}
	defer c.Close()
	s, outcome := newStream(c, true), &peerv1.CallBack{}
	s.timeout = dialTimeout + helloTimeout
	if s.swap(g.channels.own, outcome) != nil {
		return nil
	}
	return outcome
}

func (g *Gossip) callBack(c *conn) {
	s, caller := newStream(c, false), &peerv1.Caller{}
	if s.receive(caller) != nil || !g.believesAll(caller.GetGossip(), caller.GetListen()) {
		return
	}
	outcome := &peerv1.CallBack{}
	if err := g.tryPorts(c.closed, caller, c.site); err != nil {
		outcome.Failure = string(g.config.Site) + " tried: " + err.Error()
	}
	_ = s.send(outcome) // it asks again
}

func (g *Gossip) believesAll(addresses ...string) bool {
	return !slices.ContainsFunc(addresses, func(text string) bool {
		address, err := netip.ParseAddrPort(text)
		return err != nil || !g.members.believes(address)
	})
}

// tryPorts only connects to gRPC's, since a node serves that once it has joined.
func (g *Gossip) tryPorts(ctx context.Context, caller *peerv1.Caller, site dht.Site) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout+time.Second)
	defer cancel()
	listen, err := Dial(ctx, g.config.Network, caller.GetListen())
	if err != nil {
		return err
	}
	_ = listen.Close()
	gossip, err := g.config.Guard.Dial(ctx, g.transport.route(caller.GetGossip()), site)
	if err == nil {
		_ = gossip.Close()
	}
	return err
}
