package overlap

import (
	"math/bits"

	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
)

// A part is bytes that a flow had in one second.
type part struct {
	flow  Fingerprint
	bytes uint64
}

// A journal holds parts from oldest to newest, and can add up those of any flow. Unlike a table
// of flows it has nothing to search or delete, so a part costs one touch of a bin as it comes and one as it goes.
type journal struct {
	lines      []line // a ring, whose size is a power of two
	gone, last uint64 // the numbers of the last line that was dropped, and of the last that was added
	bins       []bin
	shift      int // that leaves a hash the number of a bin
}

// Lines are numbered from 1.
type line struct {
	part
	earlier uint64 // the number of the line before it in its bin
}

// A bin stands for all the flows that hash to it.
type bin struct {
	bytes  uint64 // of all their lines, and so the most that any one of them has
	latest uint64 // the number of its last line
}

const (
	leastLines  = 1 << 8
	linesPerBin = 4
	// ahead is how many parts before its use a bin is asked for. Between two ticks it leaves the cache.
	ahead = 16
)

func (j *journal) size() int { return int(j.last - j.gone) }

func (j *journal) line(number uint64) *line { return &j.lines[number&uint64(len(j.lines)-1)] }

func (j *journal) bin(flow Fingerprint) *bin {
	// The low bits of the flows that are here are mostly 0.
	return &j.bins[uint64(flow)*0x9e3779b97f4a7c15>>j.shift]
}

// reserve makes room for more parts.
func (j *journal) reserve(more int) {
	if j.size()+more <= len(j.lines) {
		return
	}
	old, lines := *j, max(1<<bits.Len(uint(j.size()+more-1)), leastLines)
	*j = journal{lines: make([]line, lines), bins: make([]bin, lines/linesPerBin)}
	j.shift = 64 - bits.TrailingZeros(uint(len(j.bins)))
	for p := range old.all {
		j.add(p)
	}
}

func (j *journal) all(yield func(part) bool) {
	for number := j.gone + 1; number <= j.last; number++ {
		if !yield(j.line(number).part) {
			return
		}
	}
}

// expect begins to fetch what will be needed to add some of the parts that are to come.
func (j *journal) expect(coming []part) {
	if len(coming) > ahead {
		prefetch.Of(j.bin(coming[ahead].flow))
		prefetch.Of(j.line(j.last + ahead))
	}
}

// add takes a part for which there is room, and returns the most that its flow can now have.
func (j *journal) add(p part) uint64 {
	b := j.bin(p.flow)
	j.last++
	*j.line(j.last) = line{p, b.latest}
	b.bytes += p.bytes
	b.latest = j.last
	return b.bytes
}

// drop removes the oldest part, and returns it with the most that its flow had before.
func (j *journal) drop() (p part, most uint64) {
	j.gone++
	prefetch.Of(j.bin(j.line(j.gone + ahead).flow))
	p = j.line(j.gone).part
	b := j.bin(p.flow)
	most = b.bytes
	b.bytes -= p.bytes
	return p, most
}

func (j *journal) bytesOf(flow Fingerprint) (bytes uint64) {
	for number := j.bin(flow).latest; number > j.gone; {
		l := j.line(number)
		if l.flow == flow {
			bytes += l.bytes
		}
		number = l.earlier
	}
	return bytes
}
