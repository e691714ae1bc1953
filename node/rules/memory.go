package rules

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
)

// oversized reports whether a table that a burst made grow is now mostly empty.
// Neither a slice nor a map gives memory back by itself.
func oversized(used, room int) bool { return room > 64 && used < room/8 }

func trimmed[T any](s []T) []T {
	if oversized(len(s), cap(s)) {
		return slices.Clone(s)
	}
	return s
}

func rebuilt[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }

// trimEvery is seldom enough for steady bursts to reuse their buffers.
const trimEvery = 60 * event.Second

// expire lets go of what no rule can need again. It is called between instants.
func (e *Engine) expire() {
	for i := e.stateful.next(0); i < maxBits; i = e.stateful.next(i + 1) {
		if !e.operators[i].expire(e.now - e.plan.operators[i].Within) {
			e.stateful.remove(i)
		}
	}
	e.contexts.expire(e.now - e.plan.longest)
	if e.now < e.trimAt {
		return
	}
	e.trimAt = e.now + trimEvery
	e.matches = nil
	e.waiting = trimmed(e.waiting)
	for i, events := range e.derived {
		e.derived[i] = trimmed(events)
	}
}
