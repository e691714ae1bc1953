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
		c := t.home(hash)
		if c.hash != hash {
			c = t.home(hash + 1)
		}
		if c.hash == hash && c.row != 0 {
			prefetch.Of(&t.rows[c.row-1])
			if keys[i].long != "" {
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

// Lead is how many turns of a loop should pass between asking for memory and needing it.
const Lead = 8

// ExpectAt asks for a row.
func (t *Table[V]) ExpectAt(p Place) { prefetch.Of(&t.rows[p]) }

// expectFree asks for the row that a later Insert will take.
func (t *Table[V]) expectFree() {
	if later := len(t.free) - Lead; later >= 0 {
		t.ExpectAt(t.free[later])
	}
}

func (t *Table[V]) home(hash uint32) *cell { return &t.cells[hash&uint32(len(t.cells)-1)] }

// DeleteAll frees places that are in use, asking for each one's cell some turns before.
func (t *Table[V]) DeleteAll(places []Place) {
	for i, p := range places {
		if i+Lead < len(places) {
			t.Expect(stamped(t.rows[places[i+Lead]].stamp, nil))
		}
		t.delete(p)
	}
}
