package rows

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/precision"
)

// A Compactor adds up the rows that share a path and a step, and sorts them by destination.
// It works column by column, in memory that it uses again. The zero Compactor is ready.
type Compactor struct {
	hashes       []uint64 // of each row
	steps, sorts Vector   // what a row must share with others besides its identity
	slots        []uint32 // a hash table of first rows, each counted from 1, beneath some bits of its hash
	groups       []uint32 // of each row, the first row of its group
	firsts       []uint32 // the first row of each group
	joiners      []uint32 // the other rows
	order        []uint64
	sorter       summary.Sorter
	places       []uint32 // of each first row in the result
	compared     [][]uint64

	from                    *Batch
	starts, seconds, column Vector // of the result
}

// A sort key holds the number of its row beneath the destination's leading bits.
const (
	rowBits = 20
	rowMask = 1<<rowBits - 1
)

// Compact adds up the rows of from, which has under 2^20 and is left as it is. Steps are so many
// seconds long. A sum keeps the span of its own rows, which may be less than the step.
//
// The result is the Compactor itself, as a Table. It makes one column at a time, to spare memory.
func (c *Compactor) Compact(from *Batch, step int64) {
	c.from = from
	c.group(from, step)
	c.sort(from)
	c.reduce(&c.starts, Start)
	c.reduce(&c.seconds, Seconds)
	c.reduceSpans()
}

// Rows makes a Compactor a Table.
func (c *Compactor) Rows() int { return len(c.firsts) }

// Column makes a Compactor a Table.
func (c *Compactor) Column(column Column) *Vector {
	switch column {
	case Start:
		return &c.starts
	case Seconds:
		return &c.seconds
	}
	c.reduce(&c.column, column)
	return &c.column
}

// group finds the rows that can be added up.
func (c *Compactor) group(b *Batch, step int64) {
	c.hash(b, step)
	c.slots = sized(c.slots, 4<<bits.Len(uint(max(b.Len-1, 0))))
	clear(c.slots)
	c.groups = sized(c.groups, b.Len)
	slots, groups, firsts, joiners := c.slots, c.groups, c.firsts[:0], c.joiners[:0]
	mask := uint64(len(slots) - 1)
	for row, hash := range c.hashes {
		i, tag := hash&mask, uint32(hash>>32)&^rowMask
		for slots[i] != 0 && (slots[i]&^rowMask != tag || !c.alike(row, int(slots[i]&rowMask-1))) {
			i = (i + 1) & mask
		}
		if slots[i] == 0 {
			slots[i] = tag | uint32(row+1)
			firsts = append(firsts, uint32(row))
		} else {
			joiners = append(joiners, uint32(row))
		}
		groups[row] = slots[i]&rowMask - 1
	}
	c.firsts, c.joiners = firsts, joiners
}

func (c *Compactor) alike(a, b int) bool {
	for _, values := range c.compared {
		if values[a] != values[b] {
			return false
		}
	}
	return true
}

// seed keeps senders from choosing flows whose hashes collide. No result depends on it.
var seed = rand.Uint64()

// Mix takes one more word into a hash that no other process shares.
func Mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word^seed, 0x9e3779b97f4a7c15)
	return high ^ low
}

func (c *Compactor) hash(b *Batch, step int64) {
	c.findSteps(b, step)
	c.findSorts(b)
	c.compared = c.compared[:0]
	c.compare(&c.steps)
	c.compare(&c.sorts)
	for column := range identity.All() {
		c.compare(&b.Of[column])
	}
	c.hashes = sized(c.hashes, b.Len)
	clear(c.hashes)
	for _, values := range c.compared {
		hashes := c.hashes[:len(values)]
		for row, value := range values {
			hashes[row] = Mix(hashes[row], value)
		}
	}
}

func (c *Compactor) compare(v *Vector) {
	if v.Varies() {
		c.compared = append(c.compared, v.Values)
	}
}

// findSteps gives each row a word for its first and last step, so that a row which lies
// within a step is never added to one which reaches beyond it.
func (c *Compactor) findSteps(b *Batch, step int64) {
	starts, seconds := b.Of[Start], b.Of[Seconds]
	if !starts.Varies() && !seconds.Varies() {
		c.steps.fill(0)
		return
	}
	steps := c.steps.resize(b.Len)
	var lastStart, lastLength, word uint64
	for row := range steps {
		start, length := starts.At(row), seconds.At(row)
		if start != lastStart || length != lastLength { // divisions are slow, and rows come in runs
			first, last := start/uint64(step), (start+length-1)/uint64(step)
			lastStart, lastLength, word = start, length, first<<32|(last-first)
		}
		steps[row] = word
	}
}

// findSorts gives each row the size of its packets, which a sum then has too. A remainder has given
// that up. It gets its RTT's doubling, so that percentiles stay within a factor of two.
func (c *Compactor) findSorts(b *Batch) {
	lost, bytes, packets, rtts := b.Of[Lost], b.Of[Bytes], b.Of[Packets], b.Of[RTTMax]
	if !lost.Varies() && !bytes.Varies() && !packets.Varies() && !rtts.Varies() {
		c.sorts.fill(0)
		return
	}
	sorts := c.sorts.resize(b.Len)
	for row := range sorts {
		if lost.At(row) == 0 {
			sorts[row] = uint64(flowkey.MeanSize(bytes.At(row), packets.At(row)))
		} else {
			sorts[row] = uint64(bits.Len64(rtts.At(row)))
		}
	}
}

// sort gives each group its place, and puts firsts in that order.
func (c *Compactor) sort(b *Batch) {
	c.order = sized(c.order, len(c.firsts))
	order, versions, v4, v6 := c.order, b.Of[IPVersion], b.Of[Dst], b.Of[Dst+v6High]
	for i, row := range c.firsts {
		key := v4.At(int(row))
		if versions.At(int(row)) == 6 {
			key = 1<<(63-rowBits) | v6.At(int(row))>>(rowBits+1)
		}
		order[i] = key<<rowBits | uint64(row)
	}
	c.order = c.sorter.Sort(order, rowBits)
	c.places = sized(c.places, b.Len)
	firsts, places := c.firsts, c.places
	for place, key := range c.order {
		firsts[place], places[key&rowMask] = uint32(key&rowMask), uint32(place)
	}
}

// reduce makes one column of the result.
func (c *Compactor) reduce(to *Vector, column Column) {
	from, how := &c.from.Of[column], columns[column].combine
	adds := len(c.joiners) > 0 && (how == sum || how == floatSum)
	if !from.Varies() && (from.Same == 0 || !adds) {
		to.fill(from.Same)
		return
	}
	out := to.resize(c.Rows())
	if values := from.Values; from.Varies() {
		for place, row := range c.firsts {
			out[place] = values[row]
		}
	} else {
		appendCopies(out[:0], from.Same, len(out))
	}
	if how == equal || how == span {
		return
	}
	for _, row := range c.joiners {
		cell, value := &out[c.places[c.groups[row]]], from.At(int(row))
		switch how {
		case sum:
			*cell = precision.Sum(*cell, value)
		case floatSum:
			*cell = math.Float64bits(math.Float64frombits(*cell) + math.Float64frombits(value))
		case greatest:
			*cell = max(*cell, value)
		case least: // 0 stands for none, and wraps around to lose
			*cell = min(*cell-1, value-1) + 1
		}
	}
}

// reduceSpans stretches each sum's span over those of all its rows.
func (c *Compactor) reduceSpans() {
	for _, row := range c.joiners {
		starts, seconds, place := c.starts.Spread(c.Rows()), c.seconds.Spread(c.Rows()), c.places[c.groups[row]]
		start := c.from.Of[Start].At(int(row))
		end := max(start+c.from.Of[Seconds].At(int(row)), starts[place]+seconds[place])
		starts[place] = min(starts[place], start)
		seconds[place] = end - starts[place]
	}
}
