package wire

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

const maxEdgeKeys = aggregate.MaxKeys + aggregate.MaxFocus

var errMalformed = errors.New("a list of numbers is malformed")

// An edge is what both ends remember of one edge's messages.
// Invariant: after the same messages, an Encoder's and a Decoder's are equal.
type edge struct {
	name       aggregate.Edge
	tick, step aggregate.Tick
	height     int
	caveats    aggregate.Caveats
	contexts   []aggregate.ContextSites
	exact      bool
	floor      uint64
	cells      ranges
	keys       numbering[string]
	keyRanges  ranges // by the key's number
	stamp      uint64
	elsewhere  [dht.MaxNameDepth]*edge // by level, from 1

	flows       flows
	overlapping dht.Set
	verdicts    []*aggregate.Verdict
}

// expected is the tick that follows if the pace holds.
func (e *edge) expected() aggregate.Tick { return e.tick + e.step }

func (e *edge) reach(tick aggregate.Tick) {
	if e.tick != 0 {
		e.step = tick - e.tick
	}
	e.tick = tick
}

// unlist frees the numbers of keys, and returns them as gaps.
func (e *edge) unlist(keys []string) []uint64 {
	var numbers []uint64
	for _, key := range keys {
		numbers = append(numbers, uint64(e.keys.of[key]))
	}
	slices.Sort(numbers)
	var last uint64
	for i, number := range numbers {
		e.keys.remove(uint32(number))
		numbers[i], last = number-last, number
	}
	return numbers
}

// unlisted undoes unlist.
func (e *edge) unlisted(gaps []uint64) ([]string, error) {
	var keys []string
	var number uint64
	for _, gap := range gaps {
		number += gap
		key, ok := e.keys.at(number)
		if !ok {
			return nil, errMalformed
		}
		e.keys.remove(uint32(number))
		keys = append(keys, key)
	}
	return keys, nil
}

// A numbering gives names small numbers, and reuses those that are freed.
type numbering[Name comparable] struct {
	of    map[Name]uint32
	names []Name
	free  []uint32
}

func (n *numbering[Name]) add(name Name) uint32 {
	number := uint32(len(n.names))
	if last := len(n.free) - 1; last >= 0 {
		number, n.free = n.free[last], n.free[:last]
		n.names[number] = name
	} else {
		n.names = append(n.names, name)
	}
	if n.of == nil {
		n.of = map[Name]uint32{}
	}
	n.of[name] = number
	return number
}

func (n *numbering[Name]) remove(number uint32) {
	delete(n.of, n.names[number])
	n.free = append(n.free, number)
}

func (n *numbering[Name]) at(number uint64) (name Name, ok bool) {
	if number >= uint64(len(n.names)) {
		return name, false
	}
	current, ok := n.of[n.names[number]]
	return n.names[number], ok && uint64(current) == number
}

// ranges holds the last range sent under each number. A new key inherits that of
// the number's last holder, which also lay near the floor.
type ranges []precision.Range

func (rs *ranges) at(number uint64) *precision.Range {
	for uint64(len(*rs)) <= number {
		*rs = append(*rs, precision.Range{})
	}
	return &(*rs)[number]
}

// put appends r as its difference from the last range of that number.
func (rs *ranges) put(list []uint64, number uint64, r precision.Range) []uint64 {
	last := rs.at(number)
	list = append(list, protowire.EncodeZigZag(int64(r.Lo-last.Lo)), protowire.EncodeZigZag(int64(r.Width()-last.Width())))
	*last = r
	return list
}

// take undoes put.
func (rs *ranges) take(number, lo, width uint64) precision.Range {
	last := rs.at(number)
	lo, width = last.Lo+uint64(protowire.DecodeZigZag(lo)), last.Width()+uint64(protowire.DecodeZigZag(width))
	*last = precision.Range{Lo: lo, Hi: lo + width}
	return *last
}

// putAll encodes changes, which are in order, as gaps and differences.
func (rs *ranges) putAll(changes []aggregate.CellRange) []uint64 {
	var list []uint64
	last := 0
	for _, c := range changes {
		list = rs.put(append(list, uint64(c.Cell-last)), uint64(c.Cell), c.Range)
		last = c.Cell
	}
	return list
}

// takeAll undoes putAll, for numbers under limit.
func (rs *ranges) takeAll(list []uint64, limit int) ([]aggregate.CellRange, error) {
	var changes []aggregate.CellRange
	var number uint64
	for triple := range slices.Chunk(list, 3) {
		number += triple[0]
		if len(triple) < 3 || number >= uint64(limit) {
			return nil, errMalformed
		}
		changes = append(changes, aggregate.CellRange{Cell: int(number), Range: rs.take(number, triple[1], triple[2])})
	}
	return changes, nil
}
