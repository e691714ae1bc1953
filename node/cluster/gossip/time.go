package gossip

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/cluster/clock"
)

// Comparing clocks. A node asks a few peers for their time, and notes
// its own before and after. If most of them certainly differ from it in one direction,
// it tells the cluster that its clock is skewed, and takes no part until it is right.
// The outcome also sets the time by which the ledger dates the node's writes: its own
// if that is right, and otherwise its peers'.

const (
	// clockPeers is how many clocks a node compares its own with.
	clockPeers = 9
	// clockInterval is the time between comparisons. In doubt it is clockRetry.
	clockInterval = 10 * time.Second
	clockRetry    = time.Second
	// After each that finds the clock right, so many are with one peer alone, as long as that agrees.
	spotChecks = 11
	// The first reply may take clockPatience, and the others clockWait more.
	clockWait     = 700 * time.Millisecond
	clockPatience = 3 * time.Second
)

// CheckClock compares the node's clock with its peers' now. Membership then has
// the verdict.
func (g *Gossip) CheckClock(ctx context.Context) {
	done := make(chan struct{})
	select {
	case g.clockChecks <- done:
		<-done
	case <-ctx.Done():
	}
}

func (g *Gossip) keepTime(ctx context.Context) error {
	var settled time.Time // when a comparison last left no doubt
	var among, spotted int
	var standing clock.Standing
	for {
		done := make(chan struct{})
		select {
		case <-ctx.Done():
			return nil
		case done = <-g.clockChecks:
		case <-time.After(clockRetry):
			calm := !settled.IsZero() && among == min(g.members.count(), clockPeers)
			if calm && time.Since(settled) < clockInterval {
				continue
			}
			if calm && spotted < spotChecks && g.agreesWithOne(ctx) {
				settled, spotted = time.Now(), spotted+1
				continue
			}
		}
		settled, among, spotted = time.Time{}, min(g.members.count(), clockPeers), 0
		if g.compareClocks(ctx, &standing) {
			settled = time.Now()
		}
		close(done)
	}
}

// agreesWithOne reports whether the clock is well within the limit of one peer's, which is taken to be right.
func (g *Gossip) agreesWithOne(ctx context.Context) bool {
	unfit := func(peer member) bool { return peer.GetClockSkewed() || !g.channels.has(peer) }
	samples := g.sampleClocks(ctx, sample(slices.DeleteFunc(g.timekeepers(), unfit), 1))
	if len(samples) == 0 {
		return false
	}
	offset, _ := clock.Judge(samples)
	return offset.Abs() < clock.MaxSkew/4
}

// timekeepers are the peers whose clocks have a say.
func (g *Gossip) timekeepers() []member {
	own, a := g.members.own(), g.attachment.Load()
	hasNoSay := func(peer member) bool {
		beyondRelay := g.config.Uplink != nil && (a == nil || peer.name != a.name)
		return peer.site == own.site || !peer.GetAdmitted() || beyondRelay
	}
	return slices.DeleteFunc(g.members.peers(), hasNoSay)
}

// compareClocks reports whether it found the node's clock right.
func (g *Gossip) compareClocks(ctx context.Context, standing *clock.Standing) bool {
	own, peers := g.members.own(), g.timekeepers()
	alone := len(peers) == 0
	// Of two nodes that disagree, the one that noticed first stands aside.
	if len(peers) == 1 && peers[0].GetClockSkewed() && !own.GetClockSkewed() {
		peers = nil
	}
	// A handshake would widen a sample.
	open := slices.DeleteFunc(slices.Clone(peers), func(peer member) bool { return !g.channels.has(peer) })
	if len(open) >= clockPeers/2 && len(peers) > clockPeers {
		peers = open
	}
	peers = sample(peers, clockPeers)
	steps := g.config.Clock.Steps()
	samples := g.sampleClocks(ctx, peers)
	// Clocks that are known to be wrong cannot, by themselves, condemn one that is not.
	if !own.GetClockSkewed() && !slices.ContainsFunc(samples, func(s clock.Sample) bool { return !s.Skewed }) {
		samples = nil
	}
	right := standing.Weigh(len(peers), samples, steps)
	if len(peers) == 0 {
		g.clockOffset.Store(nil)
	} else if 2*len(samples) >= len(peers) {
		offset, _ := clock.Judge(samples)
		g.clockOffset.Store(&offset)
		if standing.Skewed {
			g.setLedgerTime(offset, steps)
		}
	}
	if right && !alone {
		g.setLedgerTime(0, steps)
	}
	g.announce(func(own *peerv1.Member) { own.ClockSkewed = standing.Skewed })
	return right
}

// setLedgerTime takes how far ahead the clock was when it had made these steps.
func (g *Gossip) setLedgerTime(offset, steps time.Duration) {
	sinceSet := g.config.Clock.Steps() - steps
	g.config.Ledger.SetTime(g.config.Clock.Now().Add(-offset - sinceSet))
}

func (g *Gossip) sampleClocks(ctx context.Context, peers []member) []clock.Sample {
	asked := map[uint64]clock.Sample{}
	for _, peer := range peers {
		nonce := rand.Uint64()
		asked[nonce] = clock.Sample{Before: g.config.Clock.Now(), Skewed: peer.GetClockSkewed()}
		ask := &peerv1.ClockAsk{Nonce: nonce, Name: g.members.name, From: g.address.String()}
		g.send(memberlist.Address{Name: peer.name, Addr: peer.gossip.String()}, &peerv1.Gossip{ClockAsk: ask})
	}
	timeout := time.NewTimer(clockPatience)
	defer timeout.Stop()
	var samples []clock.Sample
	for len(asked) > 0 {
		select {
		case <-ctx.Done():
			return samples
		case <-timeout.C:
			return samples
		case reply := <-g.clockReplies:
			if sample, ours := asked[reply.GetNonce()]; ours {
				delete(asked, reply.GetNonce())
				if len(samples) == 0 {
					timeout.Reset(clockWait)
				}
				sample.Peer, sample.After = time.Unix(0, reply.GetNow()), g.config.Clock.Now()
				samples = append(samples, sample)
			}
		}
	}
	return samples
}

// ClockOffset is how far the node's clock was last found ahead of its peers'
// median. Without peers it is nil.
func (g *Gossip) ClockOffset() *time.Duration { return g.clockOffset.Load() }

// ClockSkewed reports whether the node's clock is too far off for it to take part.
func (g *Gossip) ClockSkewed() bool { return g.members.own().GetClockSkewed() }

// hearTime takes a peer's question or reply.
func (g *Gossip) hearTime(message *peerv1.Gossip) {
	if ask := message.GetClockAsk(); ask != nil && g.believesAll(ask.GetFrom()) {
		g.send(memberlist.Address{Name: ask.GetName(), Addr: ask.GetFrom()}, g.timeFor(ask))
	}
	if reply := message.GetClockReply(); reply != nil {
		select {
		case g.clockReplies <- reply:
		default:
		}
	}
}

func (g *Gossip) timeFor(ask *peerv1.ClockAsk) *peerv1.Gossip {
	return &peerv1.Gossip{ClockReply: &peerv1.ClockReply{Nonce: ask.GetNonce(), Now: g.config.Clock.Now().UnixNano()}}
}

// send goes to the relay at a node that dials out.
func (g *Gossip) send(to memberlist.Address, message *peerv1.Gossip) {
	if list := g.list.Load(); list != nil {
		_ = list.SendToAddress(to, encode(message)) // as good as lost
	}
	g.attachment.Load().post(&peerv1.Relayed{Gossip: message})
}
