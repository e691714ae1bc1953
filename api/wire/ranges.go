package wire

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/precision"
)

// ranges holds the last range sent under each number. A new key inherits that of
// the number's last holder, which also lay near the floor.
type ranges []precision.Range

func (rs *ranges) at(number uint64) *precision.Range {
	for uint64(len(*rs)) <= number {
		*rs = append(*rs, precision.Range{})
	}
	return &(*rs)[number]
}

// notRound begins a range that is given in full. Those that are round begin with an even number.
const notRound = 1

func difference(from, to uint64) uint64 { return protowire.EncodeZigZag(int64(to - from)) }

func after(from, difference uint64) uint64 { return from + uint64(protowire.DecodeZigZag(difference)) }

// put appends r as its difference from the last range of that number.
func (rs *ranges) put(list []uint64, number uint64, r precision.Range) []uint64 {
	last := *rs.at(number)
	*rs.at(number) = r
	size := precision.SizeOf(r.Width())
	if !r.IsRound() {
		return append(list, notRound, difference(last.Width(), r.Width()), difference(last.Lo, r.Lo))
	}
	resized := difference(uint64(precision.SizeOf(last.Width())), uint64(size))
	return append(list, resized<<1, difference(last.Lo/size.Step(), r.Lo/size.Step()))
}

// take undoes put, at the start of a list.
func (rs *ranges) take(list *[]uint64, number uint64) (_ precision.Range, ok bool) {
	last, rest := rs.at(number), *list
	var lo, width uint64
	switch {
	case len(rest) >= 3 && rest[0] == notRound:
		width, lo, *list = after(last.Width(), rest[1]), after(last.Lo, rest[2]), rest[3:]
	case len(rest) >= 2 && rest[0]%2 == 0:
		size := precision.Size(after(uint64(precision.SizeOf(last.Width())), rest[0]>>1))
		if size > precision.LargestSize {
			return *last, false
		}
		width, lo, *list = size.Width(), after(last.Lo/size.Step(), rest[1])*size.Step(), rest[2:]
	default:
		return *last, false
	}
	*last = precision.Range{Lo: lo, Hi: lo + width}
	return *last, true
}

// putAll encodes changes, which are in order, as gaps and differences.
func (rs *ranges) putAll(changes []aggregate.CellRange) []uint64 {
	var list []uint64
	last := 0
	for _, c := range changes {
		list = rs.put(append(list, uint64(c.Cell-last)), uint64(c.Cell), c.Range)
		last = c.Cell
	}
	return list
}

// takeAll undoes putAll, for numbers under limit.
func (rs *ranges) takeAll(list []uint64, limit int) ([]aggregate.CellRange, error) {
	var changes []aggregate.CellRange
	var number uint64
	for len(list) > 0 {
		number, list = number+list[0], list[1:]
		if number >= uint64(limit) {
			return nil, errMalformed
		}
		r, ok := rs.take(&list, number)
		if !ok {
			return nil, errMalformed
		}
		changes = append(changes, aggregate.CellRange{Cell: int(number), Range: r})
	}
	return changes, nil
}
