package offline

import (
	"context"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// Rules gives a runner the events that a node at the site would make
// of the captures, with the built-in metrics. The site is silent before its first
// packet, and seconds in which it has neither flows nor anything in a window have no ticks.
//
// The Input is as for Sessions.
func Rules(ctx context.Context, paths []string, options Options, name dht.Site, runner *rules.Runner) (*Input, error) {
	demand := rules.DemandOf(runner.Program)
	unread := func(spec aggregate.Spec) bool { return !demand.Window(spec.Name) }
	specs := slices.DeleteFunc(builtin.Specs(builtin.DefaultWindow), unread)
	p, err := newPlayer(options, site.Config{Name: name, Metrics: metric.Plain(specs), Runner: runner})
	if err != nil {
		return nil, err
	}
	input, err := p.play(ctx, paths)
	for _, file := range p.site.Status().Rules {
		if input != nil && file.DroppedSessions > 0 {
			input.Warnings = append(input.Warnings, fmt.Sprintf(
				"sessions that the rules did not see, as over %d ended in one second: %d",
				siterules.MaxSessions, file.DroppedSessions))
		}
	}
	return input, err
}
