package wire

import (
	"errors"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

const maxEdgeKeys = aggregate.MaxKeys + aggregate.MaxFocus + maxLapsed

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
	speller    speller
	keyRanges  ranges          // by the key's number
	lapsed     map[string]bool // keys that have a number still, and are not listed; only an Encoder knows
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

// maxLapsed is how many keys keep their numbers after they have lapsed, since many come back.
const maxLapsed = 1024

// forget frees the numbers of lapsed keys, once those are many, and returns them as gaps.
func (e *edge) forget(r *aggregate.Report) []uint64 {
	if e.lapsed == nil && len(r.Lapsed) == 0 {
		return nil
	}
	if e.lapsed == nil {
		e.lapsed = map[string]bool{}
	}
	for _, key := range r.Lapsed {
		e.lapsed[key] = true
	}
	for _, k := range r.Keys {
		delete(e.lapsed, k.Key)
	}
	if len(e.lapsed) <= maxLapsed {
		return nil
	}
	keys := slices.Collect(maps.Keys(e.lapsed))
	clear(e.lapsed)
	return e.unlist(keys)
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
