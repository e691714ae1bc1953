// Package walk has a task done at every site of a zone, and merges the results on the way back,
// so that no node calls more than the children of the vertices above it.
//
// The node that starts a walk takes the zone's vertex. For each child it calls that child's host,
// which does the same for its own. A node hosts every vertex on the way down to its own site. Each
// call names the sites that it is for, so nodes that disagree on the roster count none twice.
//
// A called node sends progress several times a second. If it fails or falls silent, its site is
// missing, and the next in rank is called for the others. Each level keeps back a little of the
// time, so that what it has merged by the deadline still reaches the top. To cancel a walk cancels
// its calls, and so theirs.
package walk

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
)

// Why a site is missing, unless its task has given a reason.
const (
	Silent  = "its node does not answer"
	TooSlow = "it did not finish in time"
	Unknown = "it is not on the roster of every node yet"
)

// rankName stands for a metric's name in the rank of hosts.
const rankName = "walk"

// A Task is what each site does, and how its results of type R merge and travel.
type Task[R any] interface {
	// Request describes the task to another node. The walk adds the vertex and the sites.
	Request() *peerv1.WalkRequest
	// Do does this site's part, and may report the share that is done. An error leaves the site missing.
	Do(ctx context.Context, report func(share float64)) (R, error)
	// Merge takes the results of any number of different sites, and may keep their memory.
	Merge(parts []R) R
	Encode(result R, into *peerv1.WalkResult) error
	Decode(from *peerv1.WalkResult) (R, error)
}

// A Caller passes a request to a site's node, and each response to receive, until ctx is done.
type Caller func(
	ctx context.Context, host dht.Site, request *peerv1.WalkRequest, receive func(*peerv1.WalkResponse),
) error

// A Node is one that takes part in a walk.
type Node struct {
	Site dht.Site
	View dht.View // its Down is not read, since a walk names its sites
	Call Caller
}

// An Outcome is a task's result over the sites that were asked and are not missing.
type Outcome[R any] struct {
	Result  R
	Missing map[dht.Site]string // with the reason
	// Rerouted says that a host failed, so that the task reached other sites late.
	Rerouted bool
}

// Run has the task done at some sites beneath a vertex, by the deadline of ctx. Several times a
// second it tells progress, which may be nil, how many sites' work is done.
func Run[R any](
	ctx context.Context, node Node, task Task[R], v dht.Vertex, sites dht.Set, progress func(done float64),
) Outcome[R] {
	w := &walk[R]{Node: node, task: task, done: map[dht.Vertex]float64{}}
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/12, time.Second)))
		defer cancel()
	}
	finished := make(chan Outcome[R])
	go func() { finished <- w.host(ctx, v, sites) }()
	beats := time.Tick(heartbeat)
	for {
		select {
		case outcome := <-finished:
			return outcome
		case <-beats:
			if progress != nil {
				progress(w.sitesDone())
			}
		}
	}
}

// A walk is one node's part in one.
type walk[R any] struct {
	Node
	task Task[R]

	mu   sync.Mutex
	done map[dht.Vertex]float64 // for its own site, and for each child that it has called
}

func (w *walk[R]) report(v dht.Vertex, done float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[v] = done
}

func (w *walk[R]) sitesDone() (sum float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, done := range w.done {
		sum += done
	}
	return sum
}

// host computes a vertex at this node.
func (w *walk[R]) host(ctx context.Context, v dht.Vertex, sites dht.Set) Outcome[R] {
	if v == w.Site.Vertex() && sites.Has(w.Site) {
		return w.own(ctx)
	}
	children := w.View.Children(v)
	if len(children) == 0 {
		children = []dht.Vertex{v} // another node's site
	}
	outcomes := make([]*Outcome[R], len(children))
	var calls sync.WaitGroup
	for i, child := range children {
		all := w.View.Sites(child)
		beneath := all.Minus(all.Minus(sites))
		switch {
		case beneath.Has(w.Site):
			calls.Go(func() { outcomes[i] = new(w.host(ctx, child, beneath)) })
		case len(beneath) > 0:
			calls.Go(func() { outcomes[i] = new(w.delegate(ctx, child, beneath)) })
		}
	}
	calls.Wait()

	merged := Outcome[R]{Missing: map[dht.Site]string{}}
	for _, site := range sites.Minus(w.View.Sites(v)) {
		merged.Missing[site] = Unknown
	}
	var parts []R
	for _, outcome := range outcomes {
		if outcome != nil {
			parts = append(parts, outcome.Result)
			maps.Copy(merged.Missing, outcome.Missing)
			merged.Rerouted = merged.Rerouted || outcome.Rerouted
		}
	}
	merged.Result = w.task.Merge(parts)
	return merged
}

func (w *walk[R]) own(ctx context.Context) Outcome[R] {
	defer w.report(w.Site.Vertex(), 1)
	result, err := w.task.Do(ctx, func(share float64) { w.report(w.Site.Vertex(), share) })
	if err == nil {
		return Outcome[R]{Result: result}
	}
	reason := status.Convert(err).Message()
	if ctx.Err() != nil {
		reason = TooSlow
	}
	return Outcome[R]{Result: w.task.Merge(nil), Missing: map[dht.Site]string{w.Site: reason}}
}

// delegate calls one host of a vertex after another, until one answers.
func (w *walk[R]) delegate(ctx context.Context, v dht.Vertex, sites dht.Set) Outcome[R] {
	defer w.report(v, float64(len(sites)))
	missing := map[dht.Site]string{}
	view := dht.View{Shape: w.View.Shape, Down: w.View.Sites(v).Minus(sites), Declined: w.View.Declined}
	for host := range view.Candidates(rankName, v) {
		if ctx.Err() != nil {
			break
		}
		outcome, err := w.call(ctx, host, v, sites)
		if err == nil {
			outcome.Rerouted = outcome.Rerouted || len(missing) > 0
			maps.Copy(outcome.Missing, missing)
			return outcome
		}
		missing[host], sites = Silent, sites.Minus(dht.Set{host})
		if status.Code(err) == codes.PermissionDenied {
			missing[host] = status.Convert(err).Message()
		}
	}
	for _, site := range sites {
		missing[site] = TooSlow
	}
	return Outcome[R]{Result: w.task.Merge(nil), Missing: missing}
}

// patience is how long a host may be silent. That of many sites must leave time to call another.
func patience(ctx context.Context, sites int) time.Duration {
	if deadline, limited := ctx.Deadline(); limited && sites > 1 {
		return min(max(time.Until(deadline)/2, 2*heartbeat), peers.Timeout)
	}
	return peers.Timeout
}

func (w *walk[R]) call(ctx context.Context, host dht.Site, v dht.Vertex, sites dht.Set) (o Outcome[R], err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	allowed := patience(ctx, len(sites))
	silence := time.AfterFunc(allowed, cancel)
	defer silence.Stop()

	request := w.task.Request()
	request.Vertex, request.Sites = string(v), api.Strings[string](sites)
	var pieces assembly
	err = w.Call(ctx, host, request, func(response *peerv1.WalkResponse) {
		silence.Reset(allowed)
		w.report(v, float64(response.GetDone()))
		pieces.add(response.GetResult())
	})
	if err != nil {
		return o, err
	}
	result, err := pieces.result()
	if err != nil {
		return o, err
	}
	o.Missing, o.Rerouted = map[dht.Site]string{}, result.GetRerouted()
	for site, reason := range result.GetMissing() {
		if !sites.Has(dht.Site(site)) {
			return o, errors.New("the result is of other sites")
		}
		o.Missing[dht.Site(site)] = reason
	}
	o.Result, err = w.task.Decode(result)
	return o, err
}
