package siterules

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// A leaf is a node's engine for one file. It runs the site's own rules, and leaves
// those across zones to the vertices above it in the file's tree.
type leaf struct {
	*placement.Site
	hash   uint64
	inputs *inputs
	pacer  *catalog.Pacer

	resumed *resumption // until the first tick

	// These describe the open tick.
	tick  aggregate.Tick
	whole bool
}

func (s *Stage) startLeaf(f *catalog.File) *running {
	l := &leaf{
		Site: f.NewSite(s.name), hash: f.Hash, inputs: newInputs(s.name, f.Program),
		pacer: s.pacer,
	}
	l.Pace(s.pacer.Overdue)
	return &running{engine: l, name: f.Name, hash: f.Hash, program: f.Program, inputs: l.inputs}
}

func (l *leaf) Open(tick aggregate.Tick, whole bool) {
	l.tick, l.whole = tick, whole
	l.pacer.Begin(l.hash)
	l.Site.Open(tick, whole)
	l.resume()
}

func (l *leaf) finish(out *Outcome) {
	batch, derived := l.Close()
	out.Batches = append(out.Batches, batch)
	lacking := !l.whole || len(derived) == placement.MaxGathered
	out.Derived[l.hash] = catalog.Yield{Events: derived, Lacking: lacking, Unsure: l.Unsure}
}

func (l *leaf) contexts() (holding, unsure lang.Contexts) { return l.Holding(), l.UnsureContexts() }
