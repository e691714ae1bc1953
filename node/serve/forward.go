package serve

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/admission"
)

// Limits on forwarding.
const (
	ForwardPeers = 3  // the nodes that a node forwards to, each over one connection
	MaxForwards  = 64 // queries of each class that are on their way
)

// forwardedKey marks, in its metadata, a query that must not be forwarded again.
const forwardedKey = "treeline-forwarded"

// forward asks another node a query for which this one has no room. It returns
// nil if the query must be refused.
func (a *Admission) forward(ctx context.Context, q question) *treelinev1.Answer {
	if len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0 {
		return nil
	}
	peer := a.relay.take(q.class)
	if peer == nil {
		return nil
	}
	marked := metadata.AppendToOutgoingContext(ctx, forwardedKey, "1")
	// The call bears this node's credentials, so it names the class that the caller's gave it.
	answer, err := treelinev1.NewTreelineClient(a.peers.To(peer.site)).Query(marked, &treelinev1.QueryRequest{
		Metric: q.Metric, Zone: string(q.Zone), Limit: q.limit, Class: q.class.String(),
	})
	callersFault := ctx.Err() != nil || status.Code(err) == codes.NotFound
	a.relay.release(peer, q.class, err != nil && !callersFault)
	if err != nil {
		return nil
	}
	a.counts[q.class].forwarded.Add(1)
	return answer
}

// forwardTargets picks live nodes, those of the nearest zone first. Among equals
// each node has its own order, so that the load spreads.
func (s State) forwardTargets() []target {
	type candidate struct {
		target
		nearness int
		lot      uint64
	}
	var candidates []candidate
	down := s.Engine.View().Down // by gossip, or for its silence
	for site, address := range s.Addresses {
		if site != s.Site && s.Running(site) && !down.Has(site) {
			candidates = append(candidates, candidate{
				target{site, address}, sharedZones(s.Site, site), xxhash.Sum64String(string(s.Site + " " + site)),
			})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(b.nearness-a.nearness, cmp.Compare(a.lot, b.lot)) })
	var targets []target
	for _, c := range candidates[:min(len(candidates), ForwardPeers)] {
		targets = append(targets, c.target)
	}
	return targets
}

func sharedZones(a, b dht.Site) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return strings.Count(string(a[:same]), "/")
}

// A relay takes turns among the nodes to which queries are forwarded.
type relay struct {
	mu       sync.Mutex
	peers    []*relayPeer
	turn     int
	underway [admission.Classes]int
}

type relayPeer struct {
	target
	// resume is when a peer that failed a class is asked again. Without the pause,
	// a cluster that is full everywhere would handle every query twice.
	resume [admission.Classes]time.Time
}

// aim replaces the nodes. One that stays keeps its pauses.
func (r *relay) aim(targets []target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.peers
	r.peers = nil
	for _, t := range targets {
		peer := &relayPeer{target: t}
		if i := slices.IndexFunc(before, func(p *relayPeer) bool { return p.target == t }); i >= 0 {
			peer = before[i]
		}
		r.peers = append(r.peers, peer)
	}
}

// take gives the peer whose turn it is, or nil. The caller must release a peer.
func (r *relay) take(class admission.Class) *relayPeer {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.underway[class] >= MaxForwards {
		return nil
	}
	for range r.peers {
		r.turn = (r.turn + 1) % len(r.peers)
		if p := r.peers[r.turn]; !now.Before(p.resume[class]) {
			r.underway[class]++
			return p
		}
	}
	return nil
}

func (r *relay) release(p *relayPeer, class admission.Class, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.underway[class]--
	if failed {
		p.resume[class] = time.Now().Add(leastRetry[class])
	}
}
