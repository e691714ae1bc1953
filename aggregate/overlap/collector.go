package overlap

import (
	"encoding/binary"
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// mostCollected flows are over fifty for each point, so that one which will have a point is seldom dropped.
const mostCollected = 1 << 15

// A Collector makes the Sample of stored flows, whose parts come in any order and never expire.
// When it is full, it drops the flows that are farthest from their first point. The zero value is empty.
type Collector struct {
	flows summary.Table[part] // a free place has no bytes
	bytes uint64
	level Level
	least float64 // the nearness under which flows were last dropped

	// Parts wait until there is a batch of them.
	waiting int
	keys    [summary.BatchSize]summary.Key
	parts   [summary.BatchSize]part
	text    [8]byte // of the key at hand
}

// Add counts bytes of a flow.
func (c *Collector) Add(flow Fingerprint, bytes uint64) {
	c.Skip(bytes)
	if bytes == 0 {
		return
	}
	binary.LittleEndian.PutUint64(c.text[:], uint64(flow))
	key := summary.KeyOf(c.text[:7]) // a short key is quicker, and tells flows apart as well
	c.keys[c.waiting], c.parts[c.waiting] = key, part{flow, bytes}
	c.flows.Expect(key)
	c.waiting++
	if c.waiting == summary.BatchSize {
		c.settle()
	}
}

// Skip counts bytes whose flows are not known, or that no other site can see.
func (c *Collector) Skip(bytes uint64) { c.bytes = precision.Sum(c.bytes, bytes) }

func (c *Collector) settle() {
	c.flows.Warm(c.keys[:c.waiting])
	for i, p := range c.parts[:c.waiting] {
		if place, known := c.flows.Find(c.keys[i]); known {
			held := c.flows.At(place)
			held.bytes = precision.Sum(held.bytes, p.bytes)
		} else if c.nearness(p) >= c.least/64 { // else it would need that many such parts to stay
			c.flows.Insert(c.keys[i], p)
		}
		if c.flows.Len() == mostCollected {
			c.makeRoom()
		}
	}
	c.waiting = 0
}

// nearness is 1 or more for a flow that has a point.
func (c *Collector) nearness(p part) float64 {
	return float64(p.bytes) / float64(c.level.first(p.flow)+1)
}

// makeRoom drops about half of the flows. Every place is in use before.
func (c *Collector) makeRoom() {
	const every = 64
	c.level = c.level.fit(c.bytes)
	var some []float64
	for place := summary.Place(0); place < c.flows.End(); place += every {
		some = append(some, c.nearness(*c.flows.At(place)))
	}
	slices.Sort(some)
	c.least = some[len(some)/2]
	far := make([]summary.Place, 0, mostCollected)
	for place := range c.flows.End() {
		if c.nearness(*c.flows.At(place)) <= c.least {
			far = append(far, place)
		}
	}
	c.flows.DeleteAll(far)
}

// Sample stands for all that was added, in so many seconds.
func (c *Collector) Sample(site dht.Site, seconds int) Sample {
	c.settle()
	s := Sample{Level: c.level.fit(c.bytes), Bytes: c.bytes, Seconds: seconds}
	for place := range c.flows.End() {
		p := c.flows.At(place)
		if n := points(p.bytes, uint64(p.flow), s.Level.shift(p.flow)); n > 0 {
			s.Entries = append(s.Entries, Entry{p.flow, site, n, markOf(p.flow, p.bytes)})
		}
	}
	slices.SortFunc(s.Entries, Entry.Compare)
	return s.Fit()
}
