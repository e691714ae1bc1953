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
func (r *Relay) memo() []byte {
	var switches uint64
	for _, e := range r.engines {
		switches += e.Switches()
	}
	if switches == r.switches {
		return nil
	}
	r.switches = switches
	none := make([]byte, len(r.engines))
	var b []byte
	for _, e := range r.engines {
		if e.Counters().Partitions > aggregate.MaxMemo {
			return none // without going through them all at every tick
		}
		situations := e.Situations()
		b = binary.AppendUvarint(b, uint64(len(situations)))
		for _, s := range situations {
			b = binary.AppendUvarint(s.Partition.Append(b), uint64(s.Holds>>1))
		}
	}
	if len(b) > aggregate.MaxMemo {
		return none
	}
	return b
}

// Recall takes up the contexts that another host had, as from the tick before the next.
func (r *Relay) Recall(next aggregate.Tick, memo []byte) {
	reader := event.Reader{Rest: memo}
	all := make([][]rules.Situation, len(r.engines))
	for i := range all {
		for range reader.Number(aggregate.MaxMemo) {
			partition := reader.Value(r.codec.partition)
			holds := lang.Contexts(reader.Number(math.MaxInt64>>(lang.MaxContexts-len(r.Program.Contexts))+1)) << 1
			all[i] = append(all[i], rules.Situation{Partition: partition, Holds: holds})
		}
	}
	if r.batch.missed = next; reader.Err != nil || len(reader.Rest) > 0 {
		r.dropped++
		return
	}
	r.switches = 0
	for i, e := range r.engines {
		e.MissAll(end(next)) // first, or matches that wait would fire over the other host's ticks
		e.Advance(end(next - 1))
		e.SetSituations(all[i])
		r.switches += e.Switches()
	}
}
