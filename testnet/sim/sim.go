// Package sim runs a whole cluster in one process and in simulated time, with the
// production engine and wire encoding, and counts what the alternatives would
// send on the same work. An oracle judges every answer. With feeds or paths each
// node runs a production site too, behind a probe. A scenario of rules compares
// the ways to place them instead, and holds each to a rules.Runner.
//
// The same scenario and seed give the same Result. Policies run side by side,
// a second at a time, and share nothing but the input that they read. The package
// owns the simulated nodes and their streams; it starts no process and opens no socket.
package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/testnet/sim/baseline"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const (
	// lastWait is the time that the last tick is given to settle. Any longer,
	// and hosts would take their children's silence for a fault.
	lastWait = 2250 * time.Millisecond
	// lateness is the most seconds after its tick at which an answer can be judged.
	lateness = 300
)

// Run simulates the trial. If progress is not nil, it is told the share that is done.
func (t Trial) Run(ctx context.Context, progress func(float64)) (*Result, error) {
	s, seed := t.Scenario, t.Seed
	if err := s.CheckPolicies(PoliciesOf(s)); err != nil {
		return nil, err
	}
	if s.HasRules() {
		return t.place(ctx, progress)
	}
	source, err := s.Source(seed)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	changes := s.Changes(seed)
	ahead := 1 // the seconds of input that the fastest clock needs early
	for _, change := range changes {
		ahead = max(ahead, int(change.Skew/time.Second)+1)
	}
	if !s.HasPackets() {
		source = &outages{Source: source, changes: changes}
	}
	history := workload.NewHistory(source, s.Window.Seconds()+s.MostLag()+ahead+lateness)

	work := &baseline.Work{Roster: s.Roster(), Specs: s.Specs(), History: history, Free: s.Window.Seconds()}
	var runs []run
	for _, p := range policies {
		switch {
		case len(s.Policies) > 0 && !slices.Contains(s.Policies, p.name):
		case !slices.Contains(PoliciesOf(s), p.name):
		case p.baseline != nil:
			runs = append(runs, run{p.name, p.baseline(work)})
		default:
			runs = append(runs, run{p.name, newCluster(s, p.budgets, history, changes, seed)})
		}
	}

	seconds := s.Duration.Seconds()
	for second := 1; second <= seconds; second++ {
		if err := cmp.Or(ctx.Err(), history.Extend(min(second+ahead, seconds))); err != nil {
			return nil, err
		}
		var group errgroup.Group
		for _, r := range runs {
			group.Go(func() error { return r.Advance(second) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if progress != nil {
			progress(float64(second) / float64(seconds))
		}
	}
	return newResult(t, runs), nil
}

// A run is one policy at work. A cluster has the methods of a baseline too.
type run struct {
	name string
	baseline.Baseline
}

// outages is a source in which a crashed site sees nothing, so that no baseline
// pays for input that Treeline never had.
type outages struct {
	workload.Source
	changes []scenario.Change
	down    map[int]bool
}

func (o *outages) Next(second int) ([]workload.Second, error) {
	seconds, err := o.Source.Next(second)
	if err != nil {
		return nil, err
	}
	if o.down == nil {
		o.down = map[int]bool{}
	}
	for ; len(o.changes) > 0 && o.changes[0].At < time.Duration(second)*time.Second; o.changes = o.changes[1:] {
		switch change := o.changes[0]; change.Do {
		case scenario.Crash:
			o.down[change.Sites[0]] = true
		case scenario.Restart:
			delete(o.down, change.Sites[0])
		}
	}
	for site := range o.down {
		seconds[site] = workload.Second{Metrics: make([]workload.Input, len(seconds[site].Metrics))}
	}
	return seconds, nil
}
