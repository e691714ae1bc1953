package siterules

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// ForRunner returns a stage that gives its events to a runner, as for a capture. The
// runner emits what it derives, so the outcomes have only contexts.
func ForRunner(name dht.Site, runner *rules.Runner) *Stage {
	in := newInputs(name, runner.Program)
	alone := &standalone{Runner: runner, site: string(name), reads: in.reads}
	s := &Stage{name: name}
	s.setRunning([]*running{{engine: alone, program: runner.Program, inputs: in}})
	return s
}

// standalone is the engine of a site that has no cluster, and so runs the rules across zones too.
type standalone struct {
	*rules.Runner
	site  string
	reads *rules.Demand
	end   event.Time // of the open tick
}

func (a *standalone) Open(tick aggregate.Tick, whole bool) {
	a.end = endOf(tick)
	if !whole {
		a.Advance(a.end - event.Second)
		a.Miss(a.site, a.end)
	}
}

func (a *standalone) Wants(typeID int, _ event.Time) bool { return a.reads.Type(typeID) }

// Push counts an event that is out of order as missed, as a leaf does.
func (a *standalone) Push(ev *event.Event) {
	if err := a.Runner.Push(ev); err != nil {
		a.Miss(a.site, a.end)
	}
}

func (a *standalone) finish(*Outcome) { a.Advance(a.end) }

func (a *standalone) contexts() (holding, unsure lang.Contexts) {
	return a.Contexts(a.site, a.end-event.Second)
}
