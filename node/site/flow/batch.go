package flow

import (
	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/site/packet"
)

// BatchSize is how many packets are worth adding at once.
const BatchSize = 32

// A Batch is the arguments of some calls of Add. The zero value is empty.
type Batch struct {
	Len     int
	Packets [BatchSize]packet.Packet
	Flows   [BatchSize]uint64
	Times   [BatchSize]int64
}

// lead is how many packets pass between asking for memory and needing it.
const lead = 8

// Expect is to be called as each packet joins a batch.
//
// Most of a lone Add is spent waiting for memory: first for a cell, and then for
// its entry. So Expect asks for the newest packet's cell, and for the entry of an
// earlier one, whose cell has come by now.
func (t *Table) Expect(b *Batch) {
	prefetch.Of(t.home(uint32(b.Flows[b.Len-1])))
	if b.Len > lead {
		t.expectEntry(uint32(b.Flows[b.Len-1-lead]))
	}
}

func (t *Table) expectEntry(hash uint32) {
	mask := uint32(len(t.cells) - 1)
	c := t.cells[hash&mask]
	if c.hash != hash {
		c = t.cells[(hash+1)&mask]
	}
	if c.hash == hash && c.slot != 0 {
		prefetch.Of(t.at(c.slot))
	}
}

// ExpectRest is to be called before a batch's packets are added. It asks for the entries that Expect has not.
func (t *Table) ExpectRest(b *Batch) {
	for _, flow := range b.Flows[max(b.Len-lead, 0):b.Len] {
		t.expectEntry(uint32(flow))
	}
}

// expectTimer asks for what dropping the second and third flows of a queue will need.
func (t *Table) expectTimer(q *queue) {
	if q.length >= 3 {
		second := t.at(t.at(q.front).next)
		prefetch.Of(t.home(second.hash))
		prefetch.Of(t.at(second.next))
	}
}
