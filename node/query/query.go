// Package query answers questions about the present, for a node's clients and for its alerts.
// It owns the cache of answers and the limits on clients. It reads the overlay's snapshot and
// the catalogues of metrics and rules, asks the feed for this site's readings, and calls
// other nodes through the pool of peers.
//
// A query first passes Admission, which gives it a worker of its class. It then goes one of
// two ways:
//
//   - An ordinary one is answered from the Cache. The first to want a topic has the overlay ask
//     the zone's host, which from then on sends an answer at each tick, however many read it.
//     Subscriptions to answers and to events read the same cache.
//   - One for an exact answer, a breakdown or a single key walks the tree to the zone's sites,
//     which each read their window at the same tick, and their readings are added up here.
//
// A question about kept flows takes the same walk, in package ask.
//
// If the node has no room for an ordinary query, it forwards that once to a near peer. If that
// fails too, the client is refused, and told when to retry.
//
// Errors are gRPC statuses, in words for the person who asked.
package query

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/query/ask"
)

// firstAnswerTimeout outlasts a failover, or the wait for a first tick that comes soon.
const firstAnswerTimeout = 8 * time.Second

// A Service answers a node's queries. Set the exported fields before use. It is safe
// for concurrent use.
type Service struct {
	Overlay   *overlay.Overlay
	Peers     *peers.Pool
	Metrics   *metric.Catalog
	Cache     *Cache
	Admission *Admission
	Feed      *feed.Feed
	Flows     *ask.Site

	forwarder forwarder
}

// A Query asks for a topic's answer.
type Query struct {
	aggregate.Topic
	Class priority.Class
	Limit uint32 // the most keys to list; 0 for all

	// Any of these has the sites asked one by one.
	Exact bool
	By    string // "zone" or "site", as typed
	Key   string // as typed
}

// asksSites reports whether the tree's answer will not do.
func (q Query) asksSites() bool { return q.Exact || q.By != "" || q.Key != "" }

// Answer passes admission, and gives the latest answer.
func (s *Service) Answer(ctx context.Context, q Query) (Encoded, error) {
	if q.asksSites() {
		answer, err := s.askSites(ctx, q)
		return Encoded{Answer: answer}, err
	}
	answer, err := s.answerFromCache(ctx, q)
	if isNoRoom(err) {
		forwarded := s.forward(ctx, q)
		if forwarded != nil && s.ofOwnSpec(forwarded) {
			return Encoded{Answer: forwarded}, nil
		}
	}
	return answer, s.Admission.refusal(q.Class, err)
}

// ofOwnSpec is false for the answer of a peer that is ahead of this node or behind it.
func (s *Service) ofOwnSpec(answer *treelinev1.Answer) bool {
	own := s.Metrics.Current().Find(answer.GetMetric())
	return own != nil && own.Hash() == answer.GetSpecHash()
}

func (s *Service) answerFromCache(ctx context.Context, q Query) (answer Encoded, err error) {
	deadline := time.Now().Add(firstAnswerTimeout)
	var subscription *Subscription
	err = s.Admission.work(ctx, q.Class, func() (err error) {
		if latest := s.Cache.latest(q.Topic); latest != nil {
			answer, err = latest.encode(q.Limit)
		} else {
			subscription, err = s.Cache.Subscribe(ctx, q.Topic, q.Class)
		}
		return err
	})
	if subscription == nil {
		return answer, err
	}

	// The wait for a first answer holds no worker.
	defer subscription.Close()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	first, err := subscription.first(ctx)
	switch status.Code(err) {
	case codes.OK:
		return first.encode(q.Limit)
	case codes.NotFound, codes.Unavailable:
		return Encoded{}, err
	}
	return Encoded{}, status.Errorf(codes.Unavailable,
		`the zone's host has given no answer in %v; try again, or see "treeline tree %s"`, firstAnswerTimeout, q.Metric)
}

// Watch calls send with the latest answer and then with each tick's, until either fails.
// It passes admission once, to begin. Its answers then wait for no worker.
func (s *Service) Watch(ctx context.Context, q Query, send func(Encoded) error) error {
	if q.asksSites() {
		return status.Error(codes.InvalidArgument, "exact, by and key ask the sites for one tick; use Query for them")
	}
	var subscription *Subscription
	err := s.Admission.Admit(ctx, q.Class, func() (err error) {
		subscription, err = s.Cache.Subscribe(ctx, q.Topic, q.Class)
		return err
	})
	if err != nil {
		return err
	}
	defer subscription.Close()
	for {
		next, err := subscription.next(ctx, nil)
		if err != nil {
			return err
		}
		answer, err := next.encode(q.Limit)
		if err != nil {
			return err
		}
		if err := send(answer); err != nil {
			return err
		}
	}
}

// WatchEvents is Watch for what files of rules derive.
func (s *Service) WatchEvents(ctx context.Context, q EventQuery, send func(EventTick) error) error {
	var subscription *EventSubscription
	err := s.Admission.Admit(ctx, q.Class, func() (err error) {
		subscription, err = s.Cache.SubscribeEvents(q)
		return err
	})
	if err != nil {
		return err
	}
	return s.Admission.refusal(q.Class, subscription.Run(ctx, send))
}

// unavailable is for the errors of an overlay that has stopped, or was not waited for.
func unavailable(err error) error { return status.Error(codes.Unavailable, err.Error()) }
