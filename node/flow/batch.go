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
// its entry. So the loops before the last only load those. No branch hangs on
// what they load, which lets the processor wait for all of it at once.
func (t *Table) AddBatch(b *Batch) {
	if t.live > 0 {
		var slots [BatchSize]slot
		for i, flow := range b.Flows[:b.Len] {
			slots[i] = t.cells[uint32(flow)&uint32(len(t.cells)-1)].slot
		}
		loaded := t.loaded
		for _, i := range slots[:b.Len] {
			e := t.at(i)
			loaded += e.addr[client].Hi + uint64(e.next) + uint64(e.tcp.facts) + uint64(e.tcp.download.next)
		}
		t.loaded = loaded
	}
	for i := range b.Len {
		t.Add(&b.Packets[i], b.Flows[i], b.Times[i])
	}
	b.Len = 0
}
