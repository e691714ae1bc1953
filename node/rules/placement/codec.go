package placement

import (
	"encoding/binary"
	"math"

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
//	batch: 0 or 1 + the ticks since missed, leftOut, event...
//	event: type<<3 | flags, [time], [place], [rule, [partition]], field...
//
// Time counts back from the tick. It and the place are left out where they are
// the last event's. An event that is not shown has only the fields that rules
// across zones read.
type codec struct {
	program   *lang.Program
	used      []uint64 // by type, a bit for each field
	partition event.Kind
}

const (
	isShown = 1 << iota
	hasTime
	hasPlace
	flagBits = iota
)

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

// A writer is a batch on its way out.
type writer struct {
	*codec
	tick  aggregate.Tick
	bytes []byte
	time  event.Time
	place string
}

func (c *codec) writer(tick aggregate.Tick) *writer {
	return &writer{codec: c, tick: tick, time: end(tick)}
}

// write adds an event, unless the batch would then be over limit bytes.
func (w *writer) write(ev *event.Event, shown bool, limit int) (size int, fits bool) {
	head := uint64(ev.Type.ID) << flagBits
	for flag, set := range [...]bool{isShown: shown, hasTime: ev.Time != w.time, hasPlace: ev.Place() != w.place} {
		if set {
			head |= uint64(flag)
		}
	}
	b := binary.AppendUvarint(w.bytes, head)
	if head&hasTime != 0 {
		b = binary.AppendUvarint(b, uint64(end(w.tick)-ev.Time))
	}
	if head&hasPlace != 0 {
		b = ev.Fields[ev.Type.Place].Append(b)
	}
	if ev.Type.Origin == event.Derived {
		if b = binary.AppendUvarint(b, uint64(ev.Rule)); w.partition != event.Null {
			b = ev.Partition.Append(b)
		}
	}
	for i, v := range ev.Fields {
		if w.carries(ev.Type, i, shown) {
			b = v.Append(b)
		}
	}
	if len(b) > limit {
		return 0, false
	}
	size, w.bytes, w.time, w.place = len(b)-len(w.bytes), b, ev.Time, ev.Place()
	return size, true
}

func (w *writer) finish(missed aggregate.Tick, leftOut uint64) []byte {
	if missed == 0 && leftOut == 0 && len(w.bytes) == 0 {
		return nil
	}
	var age uint64
	if missed != 0 {
		age = uint64(w.tick-missed) + 1
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(nil, age), leftOut), w.bytes...)
}

// read adds what a peer wrote to a batch. On a fault it keeps the events before it.
func (c *codec) read(b *batch, tick aggregate.Tick, bytes []byte) error {
	if len(bytes) == 0 {
		return nil
	}
	r := event.Reader{Rest: bytes}
	if age := r.Number(uint64(tick)); age > 0 {
		b.missed = max(b.missed, tick+1-aggregate.Tick(age))
	}
	b.leftOut += r.Number(math.MaxUint64 / aggregate.MaxSlots)
	at, place := end(tick), event.Value{}
	for count := 0; len(r.Rest) > 0; count++ {
		head := r.Number(uint64(len(c.program.Types)) << flagBits)
		if head&hasTime != 0 {
			at = end(tick) - event.Time(r.Number(uint64(event.Second)))
		}
		if head&hasPlace != 0 {
			place = r.Value(event.Text)
		}
		shown := head&isShown != 0
		ev := c.readEvent(&r, c.program.Types[head>>flagBits], at, place, shown)
		if place.Text() == "" || count == MaxSent || shown && !showable(ev.Type) {
			r.Fail()
		}
		if r.Err != nil {
			break
		}
		b.events = append(b.events, item{ev, shown})
	}
	return r.Err
}

func (c *codec) readEvent(r *event.Reader, t *event.Type, at event.Time, place event.Value, shown bool) event.Event {
	ev := event.Event{Type: t, Time: at, Fields: make([]event.Value, len(t.Fields))}
	if t.Origin == event.Derived {
		if ev.Rule = int(r.Number(uint64(len(c.program.Rules)))); c.program.Rules[ev.Rule].Derives != t {
			r.Fail()
		}
		if c.partition != event.Null {
			ev.Partition = r.Value(c.partition)
		}
	}
	for i, field := range t.Fields {
		if c.carries(t, i, shown) {
			ev.Fields[i] = r.Value(field.Kind)
		}
	}
	if ev.Fields[t.Place] = place; t.Partition >= 0 {
		ev.Partition = ev.Fields[t.Partition]
	}
	return ev
}

func showable(t *event.Type) bool { return t.Origin == event.Derived && !t.Private }
