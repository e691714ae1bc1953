package overlap

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// mostCollected flows are over fifty for each point, so that one which will have a point is seldom dropped.
const mostCollected = 1 << 15

// A Collector makes the Sample of stored flows, whose parts come in any order and never expire.
// When it is full, it drops the flows that are farthest from their first point. The zero value is empty.
type Collector struct {
	flows map[Fingerprint]uint64
	bytes uint64
	level Level
	least float64 // the nearness under which flows were last dropped
}

// Add counts bytes of a flow.
func (c *Collector) Add(flow Fingerprint, bytes uint64) {
	c.Skip(bytes)
	held, known := c.flows[flow]
	if !known && c.nearness(flow, bytes) < c.least/64 { // it would need that many such parts to stay
		return
	}
	if c.flows == nil {
		c.flows = map[Fingerprint]uint64{}
	}
	c.flows[flow] = precision.Sum(held, bytes)
	if len(c.flows) == mostCollected {
		c.makeRoom()
	}
}

// Skip counts bytes whose flows are not known, or that no other site can see.
func (c *Collector) Skip(bytes uint64) { c.bytes = precision.Sum(c.bytes, bytes) }

// nearness is 1 or more for a flow that has a point.
func (c *Collector) nearness(flow Fingerprint, bytes uint64) float64 {
	return float64(bytes) / float64(c.level.first(flow)+1)
}

func (c *Collector) makeRoom() {
	c.level = c.level.fit(c.bytes)
	all := make([]float64, 0, len(c.flows))
	for flow, bytes := range c.flows {
		all = append(all, c.nearness(flow, bytes))
	}
	slices.Sort(all)
	c.least = all[len(all)/2]
	maps.DeleteFunc(c.flows, func(flow Fingerprint, bytes uint64) bool { return c.nearness(flow, bytes) <= c.least })
}

// Sample stands for all that was added, in so many seconds.
func (c *Collector) Sample(site dht.Site, seconds int) Sample {
	s := Sample{Level: c.level.fit(c.bytes), Bytes: c.bytes, Seconds: seconds}
	for flow, bytes := range c.flows {
		if n := points(bytes, uint64(flow), s.Level.shift(flow)); n > 0 {
			s.Entries = append(s.Entries, Entry{flow, site, n, markOf(flow, bytes)})
		}
	}
	slices.SortFunc(s.Entries, Entry.Compare)
	return s.Fit()
}
