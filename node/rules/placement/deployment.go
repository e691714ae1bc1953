package placement

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Deployment is a file of rules, placed and compiled. It is never changed.
type Deployment struct {
	Name, Source string
	Program      *lang.Program
	Policy       Policy
	Placement
	Mask mask.Mask // the cluster's, which sites put on the file's input
	Hash uint64    // of its Spec
	// HostedWith may name a metric whose hosts it shares.
	HostedWith string

	atSites *rules.Plan
	units   []unit
	sources [][]dht.Vertex // by rule
	codec   codec
}

// A unit is the rules of one scope that run at one vertex, or in every zone.
type unit struct {
	scope lang.Scope
	at    dht.Vertex
	plan  *rules.Plan
}

// Deploy reads a file of rules, and places them.
func Deploy(name, source string, policy Policy, options rules.Options) (*Deployment, error) {
	program, err := lang.Parse(name, []byte(source))
	if err != nil {
		return nil, err
	}
	d := &Deployment{
		Name: name, Source: source, Program: program, Policy: policy,
		Placement: policy.Place(program), codec: newCodec(program),
	}
	d.Hash = d.Spec().Hash()
	compile := func(scope lang.Scope, at dht.Vertex) *rules.Plan {
		return rules.Compile(program, func(r *lang.Rule) bool { return r.Scope == scope && d.At[r.Index] == at }, options)
	}
	d.atSites = compile(lang.Scope{}, "")
	for _, r := range program.Rules {
		d.sources = append(d.sources, sources(program, r))
		at := d.At[r.Index]
		if r.Scope.Across && !slices.ContainsFunc(d.units, func(u unit) bool { return u.scope == r.Scope && u.at == at }) {
			d.units = append(d.units, unit{r.Scope, at, compile(r.Scope, at)})
		}
	}
	return d, nil
}

// Under returns the deployment for a cluster with a mask. Its Hash differs, so it
// takes up no state, checkpoint or event from under another mask.
func (d *Deployment) Under(cluster mask.Mask) *Deployment {
	under := *d
	under.Mask = cluster
	under.Hash = under.Spec().Hash()
	return &under
}

// Spec is that of the tree that carries the file's events. Nodes with another
// source, mask or policy are left out of it, as the bytes would mean something else.
func (d *Deployment) Spec() aggregate.EventSpec {
	policy := d.Policy.Name()
	if d.Mask != mask.None {
		policy += " under " + d.Mask.String()
	}
	return aggregate.EventSpec{Rules: d.Name, Source: policy + "\n" + d.Source, HostedWith: d.HostedWith}
}

// Tree names that tree.
func (d *Deployment) Tree() aggregate.Tree { return aggregate.Tree{Rules: d.Name} }

// Shown is what an answer of the tree shows of one tick.
type Shown struct {
	Events []event.Event // derived in the answer's zone, and not private
	// LeftOut counts more such events, for which there was no room.
	LeftOut uint64
}

// Read returns the events in an answer of the deployment's tree.
func (d *Deployment) Read(answer *aggregate.Answer) (Shown, error) {
	var b batch
	err := d.codec.read(&b, answer.Tick, answer.Events)
	shown := Shown{LeftOut: b.leftOut}
	for _, it := range b.events {
		if it.shown {
			shown.Events = append(shown.Events, it.Event)
		}
	}
	slices.SortStableFunc(shown.Events, rules.AsShown)
	return shown, err
}

// end is the time through which a tick is done. It has the events of the second before.
func end(tick aggregate.Tick) event.Time { return event.Time(tick) * event.Second }
