package overlap

import "math/bits"

// A part is bytes that a flow had in one second.
type part struct {
	flow  Fingerprint
	bytes uint64
}

// A journal holds parts from oldest to newest, and can add up those of any flow. Unlike a table
// of flows it has nothing to search or delete, so a part costs one touch of a bin as it comes and one as it goes.
type journal struct {
	lines []line
	gone  uint64 // how many lines have been dropped
	bins  []bin
	shift int // that leaves a hash the number of a bin
}

// Lines are numbered from 1, and keep their numbers as older ones go.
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
	leastBins   = 1 << 6
	linesPerBin = 4
)

func (j *journal) bin(flow Fingerprint) *bin {
	// The low bits of the flows that are here are mostly 0.
	return &j.bins[uint64(flow)*0x9e3779b97f4a7c15>>j.shift]
}

// add returns the most that the part's flow can now have.
func (j *journal) add(p part) uint64 {
	if len(j.lines) >= linesPerBin*len(j.bins) {
		j.grow()
	}
	b := j.bin(p.flow)
	j.lines = append(j.lines, line{p, b.latest})
	b.bytes += p.bytes
	b.latest = j.gone + uint64(len(j.lines))
	return b.bytes
}

// drop removes the oldest part, and returns it with the most that its flow had before.
func (j *journal) drop() (p part, most uint64) {
	p = j.lines[0].part
	b := j.bin(p.flow)
	most = b.bytes
	b.bytes -= p.bytes
	j.lines = j.lines[1:]
	j.gone++
	return p, most
}

func (j *journal) bytesOf(flow Fingerprint) (bytes uint64) {
	for number := j.bin(flow).latest; number > j.gone; {
		l := &j.lines[number-j.gone-1]
		if l.flow == flow {
			bytes += l.bytes
		}
		number = l.earlier
	}
	return bytes
}

func (j *journal) grow() {
	j.bins = make([]bin, max(2*len(j.bins), leastBins))
	j.shift = 64 - bits.TrailingZeros(uint(len(j.bins)))
	lines := j.lines
	j.lines = lines[:0]
	for _, l := range lines {
		j.add(l.part)
	}
}
