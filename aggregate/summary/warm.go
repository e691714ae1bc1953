package summary

// BatchSize is how many keys are worth warming at once.
const BatchSize = 32

// Warm brings into the processor's cache what finding the keys will need, and
// changes nothing. One Find after another waits for each miss in turn, since a
// branch hangs on it. These loads have no such branch, so their misses overlap.
func (t *Table[V]) Warm(keys []Key) {
	if len(t.rows) == 0 {
		return
	}
	var rows [BatchSize]uint32
	keys = keys[:min(len(keys), BatchSize)]
	mask := uint32(len(t.cells) - 1)
	for i := range keys {
		rows[i] = t.cells[hashOf(keys[i].stamp)&mask].row
	}
	var starts [BatchSize]uint32
	for i := range keys {
		starts[i] = t.rows[max(rows[i], 1)-1].text.start
	}
	loaded := t.loaded
	for _, start := range starts[:len(keys)] {
		if int(start) < len(t.texts.bytes) {
			loaded += uint32(t.texts.bytes[start])
		}
	}
	t.loaded = loaded + starts[0]
}

// DeleteAll frees places that are in use, with their misses overlapped as in Warm.
func (t *Table[V]) DeleteAll(places []Place) {
	for len(places) > 0 {
		batch := places[:min(len(places), BatchSize)]
		for _, p := range batch {
			t.loaded += t.cells[hashOf(t.rows[p].stamp)&uint32(len(t.cells)-1)].row
		}
		for _, p := range batch {
			t.delete(p)
		}
		places = places[len(batch):]
	}
}
