package placement

import (
	"encoding/binary"
	"math"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// memo writes the contexts of the vertex's engines if they have changed, so that they
// move with it. Where they do not fit, it names none.
//
//	memo: for each engine, a count of partitions, and for each its value and its contexts
func (p *Processor) memo() []byte {
	var switches uint64
	for _, e := range p.engines {
		switches += e.Switches()
	}
	if switches == p.switches {
		return nil
	}
	p.switches = switches
	none := make([]byte, len(p.engines))
	var b []byte
	for _, e := range p.engines {
		if e.Counters().Partitions > aggregate.MaxMemo {
			return none // without going through them all at every tick
		}
		states := e.PartitionStates()
		b = binary.AppendUvarint(b, uint64(len(states)))
		for _, s := range states {
			b = binary.AppendUvarint(s.Partition.Append(b), uint64(s.Holds>>1))
		}
	}
	if len(b) > aggregate.MaxMemo {
		return none
	}
	return b
}

// Recall takes up the contexts that another host had, as from the tick before the next.
func (p *Processor) Recall(next aggregate.Tick, memo []byte) {
	reader := event.Reader{Rest: memo}
	all := make([][]rules.PartitionState, len(p.engines))
	for i := range all {
		for range reader.Number(aggregate.MaxMemo) {
			partition := reader.Value(p.codec.partition)
			holds := lang.Contexts(reader.Number(math.MaxInt64>>(lang.MaxContexts-len(p.Program.Contexts))+1)) << 1
			all[i] = append(all[i], rules.PartitionState{Partition: partition, Holds: holds})
		}
	}
	p.batch.missed = next
	if reader.Err != nil || len(reader.Rest) > 0 {
		p.dropped++
		return
	}
	p.switches = 0
	for i, e := range p.engines {
		e.MissAll(end(next)) // first, or matches that wait would fire over the other host's ticks
		e.Advance(end(next - 1))
		e.SetPartitionStates(all[i])
		p.switches += e.Switches()
	}
}
