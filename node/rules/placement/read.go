package placement

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Count is the number of events that a report's bytes claim to hold.
func Count(bytes []byte) int {
	head, _ := binary.Uvarint(bytes)
	return int(min(head>>batchBits, MaxSent))
}

// A reader is a batch on its way in.
type reader struct {
	*codec
	event.Reader
	end   event.Time
	time  event.Time // of the last event
	place event.Value
	texts []event.Value
}

// read adds what a peer wrote to a batch. On a fault it keeps the events before it.
func (c *codec) read(b *batch, tick aggregate.Tick, bytes []byte) error {
	if len(bytes) == 0 {
		return nil
	}
	r := reader{codec: c, Reader: event.Reader{Rest: bytes}, end: end(tick), time: end(tick)}
	head := r.Number((MaxSent + 1) << batchBits)
	if head&hasMissed != 0 {
		b.missed = max(b.missed, tick-aggregate.Tick(r.Number(uint64(tick))))
	}
	if head&hasLeftOut != 0 {
		b.leftOut += r.Number(math.MaxUint64 / (2 * aggregate.MaxSlots))
	}
	count := int(head >> batchBits)
	b.events = slices.Grow(b.events, min(count, len(r.Rest)))
	for range count {
		it := r.item()
		if r.Err != nil {
			break
		}
		b.events = append(b.events, it)
	}
	if len(r.Rest) > 0 {
		r.Fail()
	}
	return r.Err
}

func (r *reader) item() item {
	head := r.Number(uint64(len(r.program.Types)) << eventBits)
	t, shown := r.program.Types[head>>eventBits], head&isShown != 0
	if head&hasTime != 0 {
		r.time += event.Time(r.Number(uint64(event.Second)))
		if r.time > r.end {
			r.time -= event.Second
		}
	}
	if head&hasPlace != 0 {
		r.place = r.text()
	}
	if r.place.Text() == "" || shown && !showable(t) {
		r.Fail()
	}
	ev := event.Event{Type: t, Time: r.time, Fields: make([]event.Value, len(t.Fields))}
	if t.Origin == event.Derived {
		ev.Rule = int(r.Number(uint64(len(r.program.Rules))))
		if r.program.Rules[ev.Rule].Derives != t {
			r.Fail()
		}
		if r.partition != event.Null {
			ev.Partition = r.value(r.partition)
		}
	}
	for i, field := range t.Fields {
		if r.carries(t, i, shown) {
			ev.Fields[i] = r.value(field.Kind)
		}
	}
	ev.Fields[t.Place] = r.place
	if t.Partition >= 0 {
		ev.Partition = ev.Fields[t.Partition]
	}
	return item{ev, shown}
}

func (r *reader) value(kind event.Kind) event.Value {
	switch kind {
	case event.Text:
		return r.text()
	case event.Float:
		return r.float()
	}
	return r.Value(kind)
}

func (r *reader) text() event.Value {
	var text string
	n := r.Number(math.MaxUint64)
	switch {
	case n == noText:
		return event.Value{}
	case n == ipv4:
		text = netip.AddrFrom4([4]byte(r.take(4))).String()
	case n == ipv6:
		text = netip.AddrFrom16([16]byte(r.take(16))).String()
	case (n-spelt)%2 == 1 && (n-spelt)/2 < uint64(len(r.texts)):
		return r.texts[(n-spelt)/2]
	case (n-spelt)%2 == 0 && (n-spelt)/2 <= event.MaxText:
		text = string(r.take(int(n-spelt) / 2))
		if !utf8.ValidString(text) {
			r.Fail()
		}
	default:
		r.Fail()
	}
	r.texts = append(r.texts, event.TextOf(text))
	return event.TextOf(text)
}

func (r *reader) float() event.Value {
	n := r.Number(math.MaxUint64)
	switch n {
	case noFloat:
		return event.Value{}
	case ieee:
		return event.FloatOf(math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))))
	}
	whole, scale := (n-decimal)/uint64(len(scales)), scales[(n-decimal)%uint64(len(scales))]
	return event.FloatOf(float64(protowire.DecodeZigZag(whole)) / scale)
}

// take returns the next bytes, or zeros if there are too few.
func (r *reader) take(size int) (taken []byte) {
	if len(r.Rest) < size {
		r.Fail()
		return make([]byte, size)
	}
	taken, r.Rest = r.Rest[:size], r.Rest[size:]
	return taken
}
