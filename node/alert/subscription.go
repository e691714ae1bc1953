package alert

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/sleep"
)

// resubscribePause comes before a subscription that failed is tried again.
const resubscribePause = time.Second

// An eventTick is of one place that the judge has asked for, or with none of the alert's zone.
type eventTick struct {
	place dht.Vertex
	query.EventTick
}

// subscribe follows what the rule judges. That is part of its identity, so no revision changes it.
func (e *evaluator) subscribe(ctx context.Context) {
	topic, file := e.rule.topic, e.rule.written.GetRules()
	follow := func() (bool, error) { return e.followAnswers(ctx, topic) }
	if e.rule.On == judge.Event {
		follow = func() (bool, error) { return e.followEvents(ctx, file, topic.Zone, "") }
	}
	e.helpers.Go(func() {
		warned := false
		for ; ctx.Err() == nil; sleep.For(ctx, resubscribePause) {
			delivered, err := follow()
			if ctx.Err() == nil && (delivered || !warned) {
				cause := status.Convert(err).Message()
				e.log.Warn("an alert cannot be judged, so it neither fires nor resolves", "cause", cause)
				warned = true
			}
		}
	})
}

// followAnswers hands answers to run until it fails, and reports whether there were any.
func (e *evaluator) followAnswers(ctx context.Context, topic aggregate.Topic) (delivered bool, _ error) {
	err := e.service.config.Cache.Follow(ctx, topic, priority.Critical, func(answer *aggregate.Answer) {
		select {
		case e.answers <- answer:
			delivered = true
		case <-ctx.Done():
		}
	})
	return delivered, err
}

// followEvents is followAnswers for events. It asks for recent ones too, among which are
// those that no sender has judged.
func (e *evaluator) followEvents(ctx context.Context, file string, zone, place dht.Vertex) (delivered bool, _ error) {
	q := query.EventQuery{Rules: file, Zone: zone, Recent: true, Class: priority.Critical}
	subscription, err := e.service.config.Cache.SubscribeEvents(q)
	if err != nil {
		return false, err
	}
	err = subscription.Run(ctx, func(tick query.EventTick) error {
		if tick.Answer.Sites == 0 {
			return nil // it tells no more than a tick that does not come
		}
		select {
		case e.events <- eventTick{place, tick}:
			delivered = true
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return delivered, err
}

// followPlaces keeps a subscription to each place whose events the zone's ticks may lack.
func (e *evaluator) followPlaces(ctx context.Context, wanted []dht.Vertex) {
	for place, stop := range e.places {
		if !slices.Contains(wanted, place) {
			stop()
			delete(e.places, place)
		}
	}
	file := e.rule.written.GetRules()
	for _, place := range wanted {
		if e.places[place] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		e.places[place] = stop
		e.helpers.Go(func() {
			for ; ctx.Err() == nil; sleep.For(ctx, resubscribePause) {
				_, _ = e.followEvents(ctx, file, place, place) // the zone's subscription tells of failures
			}
		})
	}
}
