// Package baseline counts what other ways of answering the same question would
// send, on the same input and at the same ticks.
//
// A baseline is counted, not run: it has the tree and the hosts that Treeline has
// when all sites are up, and pays for no fault, acknowledgement or query. Its
// frames go through the production encoder, so keys are named once on a stream
// and values travel as differences. It is not charged for a range's width.
package baseline

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/cost"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Work is what every policy is given.
type Work struct {
	Roster  dht.Roster
	Specs   []aggregate.Spec
	History *workload.History
	// Free is the number of seconds at the start that are not charged.
	Free int
}

// A Baseline is one way to answer.
type Baseline interface {
	// Advance does the work of the next second.
	Advance(second int) error
	Cost() cost.Cost
}

// A vertex is a place in one metric's tree.
type vertex struct {
	edge     aggregate.Edge
	from, to int // its host, and its parent's
	level    int // 0 at the root
	children []*vertex

	started bool
	sums    [aggregate.MaxValues]uint64 // as last sent
	news    workload.Totals             // of this tick
	totals  workload.Totals             // of the window
	kept    []workload.Count            // of this tick, after the error has been taken off
}

// newTree lays out a metric's tree as Treeline does.
func newTree(roster dht.Roster, metric string) *vertex {
	shape := dht.NewShape(roster)
	var grow func(id, parent dht.Vertex, to, level int) *vertex
	grow = func(id, parent dht.Vertex, to, level int) *vertex {
		host, _ := slices.BinarySearch(roster.Sites(), shape.Rank(metric, id)[0])
		edge := aggregate.Edge{Tree: aggregate.Tree{Metric: metric}, Child: id, Parent: parent}
		v := &vertex{edge: edge, from: host, to: to, level: level}
		for _, child := range shape.Children(id) {
			v.children = append(v.children, grow(child, id, host, level+1))
		}
		return v
	}
	return grow(dht.Root, "", 0, 0)
}

// revise lists the sums that differ from those last sent.
func (v *vertex) revise(sums *[aggregate.MaxValues]uint64) []aggregate.CellRange {
	var changed []aggregate.CellRange
	for cell, sum := range sums {
		if sum != v.sums[cell] {
			changed = append(changed, aggregate.CellRange{Cell: cell, Range: precision.Exactly(sum)})
		}
	}
	v.sums = *sums
	return changed
}

// due yields the metrics that have a tick at second.
func (w *Work) due(second int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for metric := range w.Specs {
			if w.Specs[metric].Due(workload.Tick(second)) && !yield(metric) {
				return
			}
		}
	}
}

// gather adds a site's input in the tick that ends with second, or takes it away.
func (w *Work) gather(into *workload.Totals, site, metric, second int, sign uint64) {
	for s := second; s > max(second-int(w.Specs[metric].Every/time.Second), 0); s-- {
		in := &w.History.At(site, s).Metrics[metric]
		into.Add(in.Sums, in.Keys, sign)
	}
}

// slide makes v.news the change in a site's window at a tick.
func (w *Work) slide(v *vertex, metric, second int) {
	w.gather(&v.news, v.from, metric, second, workload.Plus)
	w.gather(&v.news, v.from, metric, second-workload.Span(&w.Specs[metric]), workload.Minus)
}

// A post encodes and charges for reports. All that one site tells another in one
// second shares a frame.
type post struct {
	*Work
	meter   *cost.Meter
	streams map[[2]int]*stream
}

type stream struct {
	encoder wire.Encoder
	frame   aggregate.Frame
}

func newPost(w *Work) *post {
	return &post{w, cost.NewMeter(len(w.Roster.Sites())), map[[2]int]*stream{}}
}

func (p *post) Cost() cost.Cost { return p.meter.Cost() }

// send reports the sums that have changed, and the counts. A count of 0 unlists its key.
func (p *post) send(v *vertex, second int, sums *[aggregate.MaxValues]uint64, counts []workload.Count) {
	if v.from == v.to {
		return
	}
	r := aggregate.Report{Edge: v.edge, Snapshot: !v.started, Tick: workload.Tick(second), Cells: v.revise(sums)}
	v.started = true
	r.Keys = make([]aggregate.KeyRange, 0, len(counts))
	for _, count := range counts {
		if name := p.History.Name(count.Key); count.Amount == 0 {
			r.Unlisted = append(r.Unlisted, name)
		} else {
			r.Keys = append(r.Keys, aggregate.KeyRange{Key: name, Range: precision.Exactly(count.Amount)})
		}
	}
	ends := [2]int{v.from, v.to}
	if p.streams[ends] == nil {
		p.streams[ends] = &stream{}
	}
	frame := &p.streams[ends].frame
	frame.Reports = append(frame.Reports, r)
}

// charge encodes and counts what has been sent in a second.
func (p *post) charge(second int) error {
	p.meter.Running = second > p.Free
	for ends, s := range p.streams {
		if len(s.frame.Reports) == 0 {
			continue
		}
		messages, err := s.encoder.Encode(s.frame)
		if err != nil {
			return fmt.Errorf("cannot encode a baseline's frame: %w", err)
		}
		size := cost.Size(messages)
		for _, r := range s.frame.Reports {
			size -= len(r.Cells) + len(r.Keys) // each width of 0 took a byte
		}
		p.meter.Count(ends[0], ends[1], s.frame.Updates(), size)
		s.frame = aggregate.Frame{}
	}
	return nil
}
