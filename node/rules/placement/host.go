package placement

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
)

// A Pacer limits the time that files of rules take. Its owner has the clock.
type Pacer interface {
	// Begin comes before each stretch of work on the deployment with that hash.
	Begin(deployment uint64)
	// Overdue reports whether that deployment has used up its time.
	Overdue() bool
}

// A Host is one node's part of a deployment's tree: the rules that run at the inner
// vertices that it computes, and a cache of what each vertex has lately shown. It is an
// aggregate.EventHost, and belongs to the engine's goroutine.
type Host struct {
	deployment *Deployment
	pacer      Pacer
	processors map[dht.Vertex]*Processor
	caches     map[dht.Vertex]cache
	// retired counts the work of the vertices that have moved away, so that no total falls.
	retired rules.Counters
}

// NewHost returns a host of no vertex yet. With a nil pacer, rules take all the time that they need.
func (d *Deployment) NewHost(pacer Pacer) *Host {
	return &Host{deployment: d, pacer: pacer, processors: map[dht.Vertex]*Processor{}, caches: map[dht.Vertex]cache{}}
}

// Spec is the deployment's.
func (h *Host) Spec() aggregate.EventSpec { return h.deployment.Spec() }

// Process runs a vertex's rules on a tick at which the engine has paused.
func (h *Host) Process(g *aggregate.Gathered) aggregate.Batch {
	p := h.processors[g.Zone]
	if p == nil {
		p = h.deployment.NewProcessor(g.Zone)
		h.processors[g.Zone] = p
		if h.pacer != nil {
			p.Pace(h.pacer.Overdue)
		}
	}
	if h.pacer != nil {
		h.pacer.Begin(h.deployment.Hash)
	}
	if g.Memo != nil {
		p.Recall(g.Tick, g.Memo.Bytes)
	}
	return p.Settle(g.Tick, g.Missing, g.Below)
}

// Settled caches an answer if it shows events.
func (h *Host) Settled(answer *aggregate.Answer) {
	if len(answer.Events) > 0 {
		h.caches[answer.Zone] = h.caches[answer.Zone].with(answer)
	}
}

// Recent gives a zone's cached answers between two ticks.
func (h *Host) Recent(zone dht.Vertex, after, before aggregate.Tick) []*aggregate.Answer {
	return h.caches[zone].between(after, before)
}

// Retire drops all of a vertex but the count of its work.
func (h *Host) Retire(v dht.Vertex) {
	if p := h.processors[v]; p != nil {
		h.retired.Add(p.Counters())
		h.retired.Held, h.retired.Waiting, h.retired.Partitions = 0, 0, 0 // these are levels, not totals
	}
	delete(h.processors, v)
	delete(h.caches, v)
}

// Counters adds up the work at all the inner vertices that this node has computed.
func (h *Host) Counters() rules.Counters {
	sum := h.retired
	for _, p := range h.processors {
		sum.Add(p.Counters())
	}
	return sum
}
