package flow

import "github.com/treeline-net/treeline/node/packet"

// BatchSize is how many packets are worth adding at once.
const BatchSize = 32

// A Batch is the arguments of some calls of Add. The zero value is empty.
type Batch struct {
	Len     int
	Packets [BatchSize]packet.Packet
	Flows   [BatchSize]uint64
	Times   [BatchSize]int64
}

// AddBatch is Add for each packet in turn, and empties the batch.
//
// Most of a lone Add is spent waiting for memory: first for a cell, and then for
// its entry. So those are first only loaded. No branch hangs on these loads,
// which lets the processor wait for all of them at once.
func (t *Table) AddBatch(b *Batch) {
	if t.live > 0 {
		var slots [BatchSize]slot
		for i, flow := range b.Flows[:b.Len] {
			slots[i] = t.cells[uint32(flow)&uint32(len(t.cells)-1)].slot
		}
		t.warm(slots[:b.Len])
	}
	for i := range b.Len {
		t.Add(&b.Packets[i], b.Flows[i], b.Times[i])
	}
	b.Len = 0
}

// warm loads the parts of entries that every packet touches.
func (t *Table) warm(slots []slot) {
	loaded := t.loaded
	for _, i := range slots {
		e := t.at(i)
		loaded += e.addr[client].Hi + uint64(e.next) + uint64(e.tcp.facts) + uint64(e.tcp.download.next)
	}
	t.loaded = loaded
}
