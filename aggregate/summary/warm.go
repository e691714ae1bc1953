package summary

import "github.com/treeline-net/treeline/aggregate/summary/prefetch"

// BatchSize is how many keys are worth looking up at once.
const BatchSize = 32

// cachedCells are so few that a table in use stays in the processor's cache.
const cachedCells = 1 << 9

// Expect and Warm bring into the processor's cache what finding keys will need, and
// change nothing. One Find after another would wait for each miss in turn.
//
// Expect asks for a key's cell. Call it as the key joins a batch.
func (t *Table[V]) Expect(key Key) {
	if len(t.cells) > cachedCells {
		prefetch.Of(t.home(key.hash))
	}
}

// Warm asks for the rows of a batch of keys, and then for their texts.
func (t *Table[V]) Warm(keys []Key) {
	if len(t.cells) <= cachedCells {
		return
	}
	var long [BatchSize]*row[V]
	count := 0
	for i := range keys[:min(len(keys), BatchSize)] {
		hash := keys[i].hash
		if c := t.home(hash); c.hash == hash && c.row != 0 {
			prefetch.Of(&t.rows[c.row-1])
			if keys[i].long != nil {
				long[count], count = &t.rows[c.row-1], count+1
			}
		}
	}
	for _, r := range long[:count] {
		if r.text.size > 0 {
			prefetch.Of(&t.texts.bytes[r.text.start])
		}
	}
}

func (t *Table[V]) home(hash uint32) *cell { return &t.cells[hash&uint32(len(t.cells)-1)] }

// DeleteAll frees places that are in use, asking for each one's cell some turns before.
func (t *Table[V]) DeleteAll(places []Place) {
	const lead = 8
	for i, p := range places {
		if i+lead < len(places) {
			t.Expect(stamped(t.rows[places[i+lead]].stamp, nil))
		}
		t.delete(p)
	}
}
