package query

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
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/priority"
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
func (s *Service) forward(ctx context.Context, q Query) *treelinev1.Answer {
	if len(metadata.ValueFromIncomingContext(ctx, forwardedKey)) > 0 {
		return nil
	}
	peer := s.forwarder.take(s.Overlay.Snapshot(), q.Class)
	if peer == nil {
		return nil
	}
	marked := metadata.AppendToOutgoingContext(ctx, forwardedKey, "1")
	// The call bears this node's credentials, so it names the class that the caller's gave it.
	answer, err := treelinev1.NewTreelineClient(s.Peers.To(peer.site)).Query(marked, &treelinev1.QueryRequest{
		Metric: q.Metric, Zone: string(q.Zone), Limit: q.Limit, Class: q.Class.String(),
	})
	callersFault := ctx.Err() != nil || status.Code(err) == codes.NotFound
	s.forwarder.release(peer, q.Class, err != nil && !callersFault)
	if err != nil {
		return nil
	}
	s.Admission.counts[q.Class].forwarded.Add(1)
	return answer
}

// forwardTargets picks live nodes, those of the nearest zone first. Among equals
// each node has its own order, so that the load spreads.
func forwardTargets(known *overlay.Snapshot) []dht.Site {
	type candidate struct {
		site     dht.Site
		nearness int
		lot      uint64
	}
	var candidates []candidate
	for site := range known.Addresses {
		if site != known.Site && known.Running(site) && !known.View.Down.Has(site) {
			lot := xxhash.Sum64String(string(known.Site + " " + site))
			candidates = append(candidates, candidate{site, sharedZones(known.Site, site), lot})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(b.nearness-a.nearness, cmp.Compare(a.lot, b.lot))
	})
	var targets []dht.Site
	for _, c := range candidates[:min(len(candidates), ForwardPeers)] {
		targets = append(targets, c.site)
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

// A forwarder takes turns among the nodes to which queries are forwarded.
type forwarder struct {
	mu       sync.Mutex
	chosenBy *overlay.Snapshot
	peers    []*forwardPeer
	turn     int
	inFlight [priority.Classes]int
}

type forwardPeer struct {
	site dht.Site
	// resume is when a peer that failed a class is asked again. Without the pause,
	// a cluster that is full everywhere would handle every query twice.
	resume [priority.Classes]time.Time
}

// take gives the peer whose turn it is, or nil. The caller must release a peer.
func (f *forwarder) take(known *overlay.Snapshot, class priority.Class) *forwardPeer {
	now := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if known != f.chosenBy {
		f.choosePeers(known)
	}
	if f.inFlight[class] >= MaxForwards {
		return nil
	}
	for range f.peers {
		f.turn = (f.turn + 1) % len(f.peers)
		if p := f.peers[f.turn]; !now.Before(p.resume[class]) {
			f.inFlight[class]++
			return p
		}
	}
	return nil
}

// choosePeers replaces the peers. One that stays keeps its pauses.
func (f *forwarder) choosePeers(known *overlay.Snapshot) {
	before := f.peers
	f.peers, f.chosenBy = nil, known
	for _, site := range forwardTargets(known) {
		peer := &forwardPeer{site: site}
		if i := slices.IndexFunc(before, func(p *forwardPeer) bool { return p.site == site }); i >= 0 {
			peer = before[i]
		}
		f.peers = append(f.peers, peer)
	}
}

func (f *forwarder) release(p *forwardPeer, class priority.Class, failed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight[class]--
	if failed {
		p.resume[class] = time.Now().Add(leastRetry[class])
	}
}
