package rows

import (
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Masked page shows another without the bits of addresses that a mask hides. It leaves the other as it is.
//
// A reader who expects that mask takes an address for its prefix. To one who expects a finer mask, the rows
// are remainders which have given up those bits, so nothing is counted under a key that it may not have had.
type Masked struct {
	page   Page
	keep   Row // the bits that stay, of each column that has an address
	blank  bool
	merged mask.Mask // what the reader is told that rows have given up; None for nothing

	view   Batch
	own    [Columns][]uint64
	loaded Set
}

var (
	masked = homesOf(flowkey.Addresses)
	// routed are the parts that have no column for their hidden bits, and are given up whole.
	routed = flowkey.Addresses & flowkey.Routed
	notes  = Of(Lost, SrcHidden, DstHidden)
)

// Show makes m the page as it may be shown under a mask, to a reader who expects one. It returns m.
func (m *Masked) Show(page Page, under, expected mask.Mask) *Masked {
	m.page, m.loaded, m.merged = page, 0, mask.None
	if !expected.Covers(under) {
		m.merged = under
	}
	m.blank = under.Join(expected) == mask.All
	ipv4, ipv6 := under.Join(expected).Bits()
	for _, address := range []Column{Src, Dst, SrcTunnel, DstTunnel, SrcNAT, DstNAT} {
		m.keep[address] = ^hostMask(0, uint64(32-ipv4))
		m.keep[address+v6High] = ^hostMask(v6High, uint64(128-ipv6))
		m.keep[address+v6Low] = ^hostMask(v6Low, uint64(128-ipv6))
	}
	return m
}

// Blank reports whether nothing is left of the addresses.
func (m *Masked) Blank() bool { return m.blank }

// Unexpected is the rows' mask if that hides more than the reader expects, and otherwise None.
func (m *Masked) Unexpected() mask.Mask { return m.merged }

// hidden is how many bits an address of an IP version has given up.
func (m *Masked) hidden(version uint64) uint64 {
	ipv4, ipv6 := m.merged.Bits()
	if version == 4 {
		return uint64(32 - ipv4)
	}
	return uint64(128 - ipv6)
}

// Bounds makes it a Page. Dropping last bits keeps numbers in order.
func (m *Masked) Bounds(of Set, lo, hi *Row) error {
	if err := m.page.Bounds(of, lo, hi); err != nil {
		return err
	}
	for c := range (of & masked).All() {
		lo[c], hi[c] = lo[c]&m.keep[c], hi[c]&m.keep[c]
	}
	if m.merged == mask.None {
		return nil
	}
	for c := range (of & notes).All() {
		switch {
		case c != Lost:
			hi[c] = max(hi[c], m.hidden(4), m.hidden(6))
		case lo[c] == hi[c]:
			lo[c], hi[c] = lo[c]|uint64(routed), hi[c]|uint64(routed)
		default:
			hi[c] |= uint64(routed)
		}
	}
	return nil
}

// Load makes it a Page.
func (m *Masked) Load(of Set) (*Batch, error) {
	if m.merged != mask.None && of&notes != 0 {
		of |= Of(IPVersion)
	}
	b, err := m.page.Load(of)
	if err != nil {
		return nil, err
	}
	m.view.Len = b.Len
	for c := range (of &^ m.loaded).All() {
		from := &b.Of[c]
		switch {
		case masked&Of(c) != 0:
			m.derive(c, from.Varies(), func(row int) uint64 { return from.At(row) & m.keep[c] })
		case m.merged == mask.None || notes&Of(c) == 0:
			m.view.Of[c] = *from
		case c == Lost:
			m.derive(c, from.Varies(), func(row int) uint64 { return from.At(row) | uint64(routed) })
		default:
			versions := &b.Of[IPVersion]
			hidden := func(row int) uint64 { return max(from.At(row), m.hidden(versions.At(row))) }
			m.derive(c, from.Varies() || versions.Varies(), hidden)
		}
	}
	m.loaded |= of
	return &m.view, nil
}

func (m *Masked) derive(c Column, varies bool, cell func(row int) uint64) {
	if !varies {
		m.view.Of[c] = Vector{Same: cell(0)}
		return
	}
	m.own[c] = sized(m.own[c], m.view.Len)
	for row := range m.own[c] {
		m.own[c][row] = cell(row)
	}
	m.view.Of[c] = Vector{Values: m.own[c]}
}
