package ruleset

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// An Offline gives a runner the events that a node would make of one site's seconds.
type Offline struct {
	runner *rules.Runner
	inputs *inputs
	sessions
	err error

	// Dropped counts the sessions past MaxSessions.
	Dropped uint64
}

// NewOffline returns one for a runner of the program.
func NewOffline(site dht.Site, program *lang.Program, runner *rules.Runner) *Offline {
	o := &Offline{runner: runner, inputs: newInputs(site, program)}
	o.wanted.Store(o.inputs.reads(event.Session))
	return o
}

// Specs picks the metrics that the rules read.
func (o *Offline) Specs(all []aggregate.Spec) []aggregate.Spec {
	return slices.DeleteFunc(slices.Clone(all), func(spec aggregate.Spec) bool { return !o.inputs.readsWindow(spec.Name) })
}

// Tick runs the rules on a second. It returns the runner's first error.
func (o *Offline) Tick(second Second) error {
	sessions, dropped := o.take()
	second.sessions, o.Dropped = sessions, o.Dropped+dropped
	end := event.Time(second.Tick) * event.Second
	if second.EndsLost = second.EndsLost || dropped > 0; o.inputs.lacks(&second) {
		o.runner.Advance(end - event.Second)
		o.runner.Miss(string(o.inputs.site), end)
	}
	o.inputs.supply(offlineSink{o}, &second)
	o.runner.Advance(end)
	return o.err
}

type offlineSink struct{ *Offline }

func (o offlineSink) Wants(typeID int, _ event.Time) bool { return o.inputs.reads(typeID) }
func (o offlineSink) Push(ev *event.Event)                { o.err = cmp.Or(o.err, o.runner.Push(ev)) }
