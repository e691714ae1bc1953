package placement

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A batch is one tick's events at one vertex.
type batch struct {
	events []item // in the order that each place gave
	// missed is the last tick at which rules at or beneath the vertex may have missed
	// events, if that still matters to those above. Otherwise it is 0.
	missed  aggregate.Tick
	leftOut uint64 // events that would have been shown
}

type item struct {
	event.Event
	shown bool // it is whole, and bound for the root
}

// A codec writes the batches of one program. An empty batch takes no bytes.
//
//	batch: count<<2 | flags, [ticks since missed], [leftOut], event...
//	event: type<<3 | flags, [time], [place], [rule, [partition]], field...
//
// Time counts on from the last event's, around the tick's second. It and the place
// are left out where they are the last event's. An event that is not shown has
// only the fields that rules across zones read.
type codec struct {
	program   *lang.Program
	used      []uint64 // by type, a bit for each field
	partition event.Kind
}

// The flags of a batch.
const (
	hasMissed = 1 << iota
	hasLeftOut
	batchBits = iota
)

// The flags of an event.
const (
	isShown = 1 << iota
	hasTime
	hasPlace
	eventBits = iota
)

// A text begins with one of these numbers. From spelt on, they stand in turn for
// the length of a text that follows, and for the index of one that the batch has had.
const (
	noText = iota
	ipv4
	ipv6
	spelt
)

// A float begins with one of these numbers. From decimal on, they hold a whole
// number and the index of the scale to divide it by, as most measurements can.
const (
	noFloat = iota
	ieee
	decimal
)

var scales = [...]float64{1, 1e3, 1e6}

func newCodec(program *lang.Program) codec {
	c := codec{program: program, used: make([]uint64, len(program.Types))}
	for _, r := range program.Rules {
		for _, a := range r.Alternatives {
			for _, s := range a.Steps {
				if t := s.Type; t.Partition >= 0 {
					c.used[t.ID] |= 1 << t.Partition
					c.partition = t.Fields[t.Partition].Kind
				}
			}
			if r.Scope.Across {
				c.use(&a)
			}
		}
	}
	return c
}

func (c *codec) use(a *lang.Alternative) {
	var visit func(...*lang.Expr)
	visit = func(xs ...*lang.Expr) {
		for _, x := range xs {
			if x != nil && x.Op == lang.FieldOf {
				c.used[a.Steps[x.Step].Type.ID] |= 1 << x.Index
			} else if x != nil {
				visit(x.Args...)
			}
		}
	}
	visit(a.Where...)
	visit(a.GroupBy...)
	visit(a.Outputs...)
	visit(a.Having)
	for _, aggregate := range a.Aggregates {
		visit(aggregate.Of)
	}
}

func (c *codec) carries(t *event.Type, field int, shown bool) bool {
	return field != t.Place && (shown || c.used[t.ID]&(1<<field) != 0)
}

func showable(t *event.Type) bool { return t.Origin == event.Derived && !t.Private }
