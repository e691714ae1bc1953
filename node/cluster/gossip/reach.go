package gossip

import (
	"context"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
)

// Calling back. Behind NAT or a firewall a node can call others, and they cannot call it. So it
// asks a few peers to connect to both of its ports. If all who answer have failed, it says so, takes
// no part, and goes on asking. One success settles it for the run: later trouble is the trees' to notice.

// callBackPeers is how many a node asks in turn, since the fault may be a peer's.
const callBackPeers = 2

func (g *Gossip) checkReach(ctx context.Context) {
	if g.reached {
		return
	}
	peers := slices.DeleteFunc(g.members.peers(), func(peer member) bool { return peer.site == g.config.Site })
	peers = sample(peers, callBackPeers)
	failure := ""
	for _, peer := range peers {
		outcome := make(chan *peerv1.CallBack, 1)
		g.calls.start(func() { outcome <- g.askToCallBack(peer) })
		select {
		case answer := <-outcome:
			if answer != nil {
				failure = answer.GetFailure()
				g.reached = failure == ""
			}
		case <-ctx.Done():
			return
		}
		if g.reached {
			break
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
	c, err := g.transport.dial(peer.site, g.transport.route(peer.gossip.String()), callBackMark)
	if err != nil {
		return nil
	}
	defer c.Close()
	s, outcome := newStream(c, true), &peerv1.CallBack{}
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
	for _, address := range []string{caller.GetListen(), caller.GetGossip()} {
		tried, err := g.transport.route(address)(c.closed)
		if err != nil {
			outcome.Failure = string(g.config.Site) + " tried: " + err.Error()
			break
		}
		_ = tried.Close()
	}
	_ = s.send(outcome) // it asks again
}

func (g *Gossip) believesAll(addresses ...string) bool {
	return !slices.ContainsFunc(addresses, func(text string) bool {
		address, err := netip.ParseAddrPort(text)
		return err != nil || !g.members.believes(address)
	})
}
