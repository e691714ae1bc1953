package offline

import (
	"context"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// Rules gives a runner of the program the events that a node at the site would make
// of the captures, with the built-in metrics. The site is silent before its first
// packet, and seconds in which it has neither flows nor anything in a window have no ticks.
//
// The Input is as for Sessions.
func Rules(ctx context.Context, paths []string, options Options, site dht.Site, program *lang.Program, runner *rules.Runner) (*Input, error) {
	r := &ruledSite{rules: siterules.ForRunner(site, runner)}
	reads := rules.DemandOf(program)
	specs := slices.DeleteFunc(builtin.Specs(builtin.DefaultWindow), func(spec aggregate.Spec) bool { return !reads.Window(spec.Name) })
	var err error
	if r.Site, err = feed.NewSite(feed.Config{
		Site: site, Specs: specs, Window: builtin.DefaultWindow,
		KeepDuplicates: options.KeepDuplicates, MaxFlows: options.MaxFlows, Since: -aggregate.MaxWindowTicks, Ends: r.rules,
	}); err != nil {
		return nil, err
	}
	input, err := newPlayer(options, r).play(ctx, paths)
	if input != nil && r.rules.Status()[0].DroppedSessions > 0 {
		input.Warnings = append(input.Warnings, fmt.Sprintf("sessions that the rules did not see, as over %d ended in one second: %d", siterules.MaxSessions, r.rules.Status()[0].DroppedSessions))
	}
	return input, err
}

type ruledSite struct {
	*feed.Site
	rules *siterules.Stage
}

func (r *ruledSite) Close(end int64) {
	tick := aggregate.Tick(end / second)
	windows := r.Tick(tick)
	r.rules.Tick(siterules.Second{Tick: tick, Congestion: r.Congestion(), Windows: windows, EndsLost: !r.SawEveryEnd()})
}

// Stop gives the last second's events, unless the captures had no frame.
func (r *ruledSite) Stop(end int64) {
	if end != 0 {
		r.Close(end)
	}
}

// Idle waits for the last flow to time out, so that its end bears the right time.
func (r *ruledSite) Idle() bool { return r.Drained() && r.Stats().Flows == 0 }
