package rows

import (
	"iter"
	"math"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Box is all the paths that a row, or a page of rows, may stand for. They lie between Lo and
// Hi, as field.Predicate.Between takes them. Only some parts of them mean anything.
type Box struct {
	Lo, Hi flowkey.Path
	Single bool // there is one path, which is Lo
}

// NewBox makes a box for some parts. The rows that it is given need only the columns Telling those.
func NewBox(parts flowkey.Columns) *Box {
	if parts&flowkey.Routed == 0 {
		return &Box{}
	}
	return &Box{Lo: flowkey.Path{Route: new(flowkey.Route)}, Hi: flowkey.Path{Route: new(flowkey.Route)}}
}

// SetRow makes the box that of a row.
func (b *Box) SetRow(r *Row) {
	b.Single = r[Lost]|r[SrcHidden]|r[DstHidden] == 0
	if b.Single {
		r.path(&b.Lo)
		return
	}
	b.set(*r, *r, flowkey.Columns(r[Lost]))
}

var optional = homesOf(flowkey.Optional)

// Spanning makes the box that of some rows, given the bounds of their columns, once for each IP version.
func (b *Box) Spanning(lo, hi *Row) iter.Seq[*Box] {
	lost := flowkey.Columns(hi[Lost])
	if lo[Lost] != hi[Lost] || lo[Known] != hi[Known] {
		lost = flowkey.Optional | flowkey.SrcPort | flowkey.DstPort
	}
	var differ Set
	for c := range Columns {
		if lo[c] != hi[c] {
			differ |= Of(c)
		}
	}
	if differ&optional != 0 {
		for part, home := range homes {
			if differ&home != 0 {
				lost |= part & flowkey.Optional
			}
		}
	}
	return func(yield func(*Box) bool) {
		for _, version := range []uint64{0, 4, 6} {
			if version < lo[IPVersion] || version > hi[IPVersion] {
				continue
			}
			b.Single = false
			b.set(lo.only(version), hi.only(version), lost|flowkey.Size)
			if !yield(b) {
				return
			}
		}
	}
}

// only returns the row without the ends' addresses of other IP versions.
func (r *Row) only(version uint64) Row {
	part := *r
	part[IPVersion] = version
	for _, address := range []Column{Src, Dst} {
		if version != 4 {
			part[address] = 0
		}
		if version != 6 {
			part[address+v6High], part[address+v6Low] = 0, 0
		}
	}
	return part
}

// set takes rows of one IP version. The parts that are lost may be anything.
func (b *Box) set(lo, hi Row, lost flowkey.Columns) {
	hi.fillHost(Src, hi[SrcHidden])
	hi.fillHost(Dst, hi[DstHidden])
	if lost&flowkey.SrcPort != 0 {
		lo[SrcPort], hi[SrcPort] = 0, math.MaxUint16
	}
	if lost&flowkey.DstPort != 0 {
		lo[DstPort], hi[DstPort] = 0, math.MaxUint16
	}
	lo.path(&b.Lo)
	hi.path(&b.Hi)
	b.Lo.Known &^= lost
	b.Hi.Known |= lost & flowkey.Optional
}

// fillHost sets the last bits of an address.
func (r *Row) fillHost(address Column, hidden uint64) {
	switch r[IPVersion] {
	case 4:
		r[address] |= hostMask(0, min(hidden, 32))
	case 6:
		r[address+v6High] |= hostMask(v6High, hidden)
		r[address+v6Low] |= hostMask(v6Low, hidden)
	}
}
