package scan

import (
	"encoding/binary"

	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/field"
)

// A cache is a hash table that forgets everything when it is full.
type cache[T any] struct {
	slots []slot[T]
	used  int
	most  int // slots
}

type slot[T any] struct {
	word   uint64
	layout uint32 // never 0 in a slot that is used
	value  T
}

// newCache takes about so many bytes at most.
func newCache[T any](memory int) cache[T] {
	return cache[T]{slots: make([]slot[T], 256), most: memory / 32}
}

// find returns the slot of a word, or the empty one where it belongs.
func (c *cache[T]) find(word uint64, layout uint32) *slot[T] {
	slots := c.slots
	mask := uint64(len(slots) - 1)
	for i := hashOf(word, layout); ; i += neighbours + 1 {
		if s := &slots[i&mask]; s.layout == 0 || s.word == word && s.layout == layout {
			return s
		}
	}
}

// ahead is how many searches before its own a word's slots are asked for.
const ahead = 8

// expect begins to fetch the second slot that find will look at. A glance has brought the first.
func (c *cache[T]) expect(word uint64, layout uint32) {
	prefetch.Of(&c.slots[(hashOf(word, layout)+neighbours+1)&uint64(len(c.slots)-1)])
}

// So many neighbours get slots side by side, since rows come in the order of their destinations.
const neighbours = 4

func hashOf(word uint64, layout uint32) uint64 {
	return rows.Mix(uint64(layout)<<40, word/neighbours) + word%neighbours
}

// put fills a slot that find has just returned.
func (c *cache[T]) put(empty *slot[T], filled slot[T]) {
	*empty = filled
	c.used++
	switch {
	case 2*c.used <= len(c.slots):
	case 2*len(c.slots) > c.most:
		c.forget()
	default:
		old := c.slots
		c.slots = make([]slot[T], 2*len(old))
		for _, s := range old {
			if s.layout != 0 {
				*c.find(s.word, s.layout) = s
			}
		}
	}
}

func (c *cache[T]) forget() {
	clear(c.slots)
	c.used = 0
}

// maxLayouts bounds a memo's layouts. Most questions meet two: one for each IP version.
const maxLayouts = 1 << 12

// A memo remembers what a function of a path gave. It packs the cells that the function reads
// into one word, with a layout that says which those are and what the others hold. Where
// they do not fit, as with IPv6 addresses, it calls the function for every row.
type memo[T any] struct {
	cache[T]
	columns rows.Set
	of      func(*rows.Box) T
	layouts map[string]uint32

	// These describe the page at hand.
	varied  []rows.Column
	layout  []byte
	words   []uint64
	results []T
	missed  []int32
	row     rows.Row
	box     *rows.Box
}

func newMemo[T any](uses field.Uses, memory int, of func(*rows.Box) T) *memo[T] {
	return &memo[T]{
		cache: newCache[T](memory), columns: rows.Telling(uses.Columns()), of: of, layouts: map[string]uint32{},
		words: make([]uint64, rows.PageRows), results: make([]T, rows.PageRows),
		missed: make([]int32, rows.PageRows), box: rows.NewBox(uses.Columns()),
	}
}

// each gives the function's result for each of some rows. They are good until the next call.
func (m *memo[T]) each(b *rows.Batch, picked []int32) []T {
	results := m.results[:len(picked)]
	layout, fits := m.lay(b)
	if !fits {
		for i, row := range picked {
			results[i] = m.call(b, row)
		}
		return results
	}
	words := m.pack(b, picked)
	missed := m.glance(words, layout, results)
	for n, i := range missed {
		if n+ahead < len(missed) {
			m.expect(words[missed[n+ahead]], layout)
		}
		word := words[i]
		s := m.find(word, layout)
		if s.layout != 0 {
			results[i] = s.value
			continue
		}
		results[i] = m.call(b, picked[i])
		m.put(s, slot[T]{word, layout, results[i]})
	}
	return results
}

// glance takes each word's first slot for its own, and returns the places where that was wrong. The loop that
// reads the slots is short and has no branch, so the processor waits for many slots at once.
func (m *memo[T]) glance(words []uint64, layout uint32, results []T) []int32 {
	slots, missed := m.slots, m.missed[:len(words)]
	mask := uint64(len(slots) - 1)
	for i, word := range words {
		missed[i] = int32(hashOf(word, layout) & mask)
	}
	results = results[:len(words)]
	for i, word := range words {
		s := &slots[missed[i]]
		differs := s.word ^ word | uint64(s.layout^layout)
		results[i], missed[i] = s.value, int32((differs|-differs)>>63)
	}
	n := 0
	for i, wrong := range missed {
		missed[n] = int32(i)
		n += int(wrong)
	}
	return missed[:n]
}

func (m *memo[T]) lay(b *rows.Batch) (layout uint32, fits bool) {
	m.varied, m.layout = m.varied[:0], m.layout[:0]
	bits := 0
	for c := range m.columns.All() {
		if v := &b.Of[c]; v.Varies() {
			m.varied, bits = append(m.varied, c), bits+c.Bits()
		} else {
			m.row[c] = v.Same
			m.layout = binary.AppendUvarint(append(m.layout, byte(c)), v.Same)
		}
	}
	if bits > 64 {
		return 0, false
	}
	layout, known := m.layouts[string(m.layout)]
	if !known {
		if len(m.layouts) == maxLayouts {
			clear(m.layouts)
			m.forget()
		}
		layout = uint32(len(m.layouts) + 1)
		m.layouts[string(m.layout)] = layout
	}
	return layout, true
}

func (m *memo[T]) pack(b *rows.Batch, picked []int32) []uint64 {
	if len(m.varied) == 1 && len(picked) == b.Len {
		return b.Of[m.varied[0]].Values
	}
	words := m.words[:len(picked)]
	clear(words)
	for _, c := range m.varied {
		values, bits := b.Of[c].Values, uint(c.Bits())
		for i, row := range picked {
			words[i] = words[i]<<bits | values[row]
		}
	}
	return words
}

func (m *memo[T]) call(b *rows.Batch, row int32) T {
	for _, c := range m.varied {
		m.row[c] = b.Of[c].Values[row]
	}
	m.box.SetRow(&m.row)
	return m.of(m.box)
}
