package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// place runs a scenario of rules: a cluster for each kind of link and each policy,
// and one Runner that sees all the events.
func (t Trial) place(ctx context.Context, progress func(float64)) (*Result, error) {
	s := t.Scenario
	skew := 0 // the most seconds by which a clock is off
	for _, change := range s.Changes(t.Seed) {
		skew = max(skew, int(change.Skew.Abs()/time.Second)+1)
	}
	input := workload.NewEvents(s.Arrivals(), s.Roster().Sites(), t.Seed, 2*skew+2)
	var watches []*watch
	for _, linked := range s.OnEachLink() {
		for _, policy := range placement.Policies {
			if len(s.Policies) > 0 && !slices.Contains(s.Policies, policy.Name()) {
				continue
			}
			d, err := s.Deploy(policy)
			if err != nil {
				return nil, err
			}
			watches = append(watches, newWatch(linked, d, input, t.Seed))
		}
	}

	truth, seconds := newTruth(s, input), s.Duration.Seconds()
	for second := 1; second <= seconds; second++ {
		input.Extend(min(second+skew, seconds))
		derived, err := truth.next(second)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		var group errgroup.Group
		for _, w := range watches {
			w.tick(second).want = derived
			group.Go(func() error { return w.cluster.Advance(second) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if progress != nil {
			progress(float64(second) / float64(seconds))
		}
	}
	r := newResult(t, nil)
	for _, w := range watches {
		r.Placements = append(r.Placements, w.finish())
	}
	return r, nil
}

// A truth is what the rules derive from all the events, those of dead sites too.
type truth struct {
	input   *workload.Events
	sites   int
	runner  *rules.Runner
	derived []event.Event
}

func newTruth(s *scenario.Scenario, input *workload.Events) *truth {
	t := &truth{input: input, sites: len(s.Roster().Sites())}
	t.runner = rules.NewRunner(s.Program(), rules.Options{}, func(ev *event.Event) {
		if !ev.Type.Private {
			t.derived = append(t.derived, *ev)
		}
	})
	return t
}

// next returns the events that the root should show for a second.
func (t *truth) next(second int) ([]event.Event, error) {
	var all []*event.Event
	for site := range t.sites {
		events := t.input.At(site, second)
		for i := range events {
			all = append(all, &events[i])
		}
	}
	slices.SortStableFunc(all, func(a, b *event.Event) int { return cmp.Compare(a.Time, b.Time) })
	t.derived = nil
	for _, ev := range all {
		if err := t.runner.Push(ev); err != nil {
			return nil, err
		}
	}
	t.runner.Advance(event.At(workload.Tick(second).Time()))
	if t.runner.Counters().Losses() > 0 {
		return nil, errors.New("the rules pass a limit of the engine, so nothing can be compared; " +
			"lower the rates, or shorten WITHIN")
	}
	return t.derived, nil
}
