package placement

import (
	"encoding/binary"
	"math"
	"net/netip"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
)

// room is what a report has left for events, after the longest head of a batch.
const room = aggregate.MaxEventBytes - 3*binary.MaxVarintLen64

// A writer is a batch on its way out.
type writer struct {
	*codec
	tick  aggregate.Tick
	bytes []byte
	count int

	time  event.Time // of the last event
	place string
	texts map[string]int // by their order in bytes
	fresh []string       // those that the event at hand has added
}

func (c *codec) writer(tick aggregate.Tick) *writer {
	return &writer{codec: c, tick: tick, time: end(tick), texts: map[string]int{}}
}

// write adds an event of the tick, unless the batch has no room for it.
func (w *writer) write(ev *event.Event, shown bool) (fits bool) {
	if w.count == MaxSent {
		return false
	}
	w.fresh = w.fresh[:0]
	b := w.appendEvent(w.bytes, ev, shown)
	if len(b) > room {
		for _, text := range w.fresh {
			delete(w.texts, text)
		}
		return false
	}
	w.bytes, w.count, w.time, w.place = b, w.count+1, ev.Time, ev.Place()
	return true
}

func (w *writer) appendEvent(b []byte, ev *event.Event, shown bool) []byte {
	flags := flag(isShown, shown) | flag(hasTime, ev.Time != w.time) | flag(hasPlace, ev.Place() != w.place)
	head := uint64(ev.Type.ID)<<eventBits | flags
	b = binary.AppendUvarint(b, head)
	if head&hasTime != 0 {
		b = binary.AppendUvarint(b, uint64((ev.Time-w.time+event.Second)%event.Second))
	}
	if head&hasPlace != 0 {
		b = w.appendText(b, ev.Place())
	}
	if ev.Type.Origin == event.Derived {
		b = binary.AppendUvarint(b, uint64(ev.Rule))
		if w.partition != event.Null {
			b = w.appendValue(b, ev.Partition)
		}
	}
	for i, v := range ev.Fields {
		if w.carries(ev.Type, i, shown) {
			b = w.appendValue(b, v)
		}
	}
	return b
}

func (w *writer) appendValue(b []byte, v event.Value) []byte {
	switch v.Kind() {
	case event.Text:
		return w.appendText(b, v.Text())
	case event.Float:
		return appendFloat(b, v.Float())
	}
	return v.Append(b) // which, too, writes 0 for an absent one
}

func (w *writer) appendText(b []byte, text string) []byte {
	if index, had := w.texts[text]; had {
		return binary.AppendUvarint(b, spelt+2*uint64(index)+1)
	}
	w.texts[text], w.fresh = len(w.texts), append(w.fresh, text)
	switch address, err := netip.ParseAddr(text); {
	case err != nil:
	case address.Is4(): // which has only one spelling
		return append(append(b, ipv4), address.AsSlice()...)
	case address.Zone() == "" && address.String() == text:
		return append(append(b, ipv6), address.AsSlice()...)
	}
	return append(binary.AppendUvarint(b, spelt+2*uint64(len(text))), text...)
}

func appendFloat(b []byte, x float64) []byte {
	const shorterBelow = 1 << 52
	for i, scale := range scales {
		if whole := math.Round(x * scale); math.Abs(whole) < shorterBelow && whole/scale == x {
			return binary.AppendUvarint(b, decimal+protowire.EncodeZigZag(int64(whole))*uint64(len(scales))+uint64(i))
		}
	}
	return binary.LittleEndian.AppendUint64(append(b, ieee), math.Float64bits(x))
}

func (w *writer) finish(missed aggregate.Tick, leftOut uint64) []byte {
	head := uint64(w.count)<<batchBits | flag(hasMissed, missed != 0) | flag(hasLeftOut, leftOut != 0)
	if head == 0 {
		return nil
	}
	b := binary.AppendUvarint(nil, head)
	if missed != 0 {
		b = binary.AppendUvarint(b, uint64(w.tick-missed))
	}
	if leftOut != 0 {
		b = binary.AppendUvarint(b, leftOut)
	}
	return append(b, w.bytes...)
}

func flag(bit uint64, set bool) uint64 {
	if set {
		return bit
	}
	return 0
}
