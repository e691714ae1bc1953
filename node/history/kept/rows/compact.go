package rows

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/precision"
)

// A Compactor adds up the rows that share a path and a step, and sorts them by destination.
// It works column by column, in memory that it uses again. The zero Compactor is ready.
type Compactor struct {
	hashes       []uint64 // of each row
	steps, sorts []uint64 // likewise: what it must share with others besides its identity
	slots        []uint32 // a hash table of groups, each counted from 1
	groups       []uint32 // of each row
	firsts       []uint32 // the first row of each group
	joiners      []uint32 // the other rows
	order, spare []uint64
	places       []uint32 // of each group in the result
	compared     [][]uint64

	from                    *Batch
	starts, seconds, column Vector // of the result
}

// A sort key holds the number of its group beneath the destination's leading bits.
const (
	groupBits = 20
	digitBits = 11
)

// Compact adds up the rows of from, which has up to 2^20 and is left as it is. Steps are so many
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
	c.slots = sized(c.slots, 2<<bits.Len(uint(b.Len)))
	clear(c.slots)
	c.groups, c.firsts, c.joiners = sized(c.groups, b.Len), c.firsts[:0], c.joiners[:0]
	mask := uint64(len(c.slots) - 1)
	for row, hash := range c.hashes {
		slot := hash & mask
		for c.slots[slot] != 0 && !c.alike(row, int(c.firsts[c.slots[slot]-1])) {
			slot = (slot + 1) & mask
		}
		if c.slots[slot] == 0 {
			c.firsts = append(c.firsts, uint32(row))
			c.slots[slot] = uint32(len(c.firsts))
		} else {
			c.joiners = append(c.joiners, uint32(row))
		}
		c.groups[row] = c.slots[slot] - 1
	}
}

func (c *Compactor) alike(a, b int) bool {
	if c.hashes[a] != c.hashes[b] {
		return false
	}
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
	c.compared = append(c.compared[:0], c.steps, c.sorts)
	for column := range identity.All() {
		if b.Of[column].Varies() {
			c.compared = append(c.compared, b.Of[column].Values)
		}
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

// findSteps gives each row a word for its first and last step, so that a row which lies
// within a step is never added to one which reaches beyond it.
func (c *Compactor) findSteps(b *Batch, step int64) {
	c.steps = sized(c.steps, b.Len)
	starts, seconds := &b.Of[Start], &b.Of[Seconds]
	var lastStart, lastLength, word uint64
	for row := range c.steps {
		start, length := starts.At(row), seconds.At(row)
		if start != lastStart || length != lastLength { // divisions are slow, and rows come in runs
			first, last := start/uint64(step), (start+length-1)/uint64(step)
			lastStart, lastLength, word = start, length, first<<32|(last-first)
		}
		c.steps[row] = word
	}
}

// findSorts gives each row the size of its packets, which a sum then has too. A remainder has given
// that up. It gets its RTT's doubling, so that percentiles stay within a factor of two.
func (c *Compactor) findSorts(b *Batch) {
	c.sorts = sized(c.sorts, b.Len)
	for row := range c.sorts {
		if b.Of[Lost].At(row) == 0 {
			c.sorts[row] = uint64(flowkey.MeanSize(b.Of[Bytes].At(row), b.Of[Packets].At(row)))
		} else {
			c.sorts[row] = uint64(bits.Len64(b.Of[RTTMax].At(row)))
		}
	}
}

// sort gives each group its place, and puts firsts in that order.
func (c *Compactor) sort(b *Batch) {
	c.order = sized(c.order, len(c.firsts))
	for group, row := range c.firsts {
		key := b.Of[Dst].At(int(row))
		if b.Of[IPVersion].At(int(row)) == 6 {
			key = 1<<(63-groupBits) | b.Of[Dst+v6High].At(int(row))>>(groupBits+1)
		}
		c.order[group] = key<<groupBits | uint64(group)
	}
	c.radixSort()
	c.places = sized(c.places, len(c.order))
	for place, key := range c.order {
		group := key & (1<<groupBits - 1)
		c.places[group] = uint32(place)
		c.order[place] = uint64(c.firsts[group])
	}
	for place, row := range c.order {
		c.firsts[place] = uint32(row)
	}
}

// radixSort is five times as fast as slices.Sort here, and skips the digits that all keys share.
func (c *Compactor) radixSort() {
	const digits = 1 << digitBits
	var differ uint64
	for _, key := range c.order {
		differ |= key ^ c.order[0]
	}
	c.spare = sized(c.spare, len(c.order))
	for shift := groupBits; shift < 64; shift += digitBits {
		if differ>>shift%digits == 0 {
			continue
		}
		var next [digits]uint32
		for _, key := range c.order {
			next[key>>shift%digits]++
		}
		var sum uint32
		for digit, count := range next {
			next[digit] = sum
			sum += count
		}
		for _, key := range c.order {
			digit := key >> shift % digits
			c.spare[next[digit]] = key
			next[digit]++
		}
		c.order, c.spare = c.spare, c.order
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
