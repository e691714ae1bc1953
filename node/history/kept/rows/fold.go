package rows

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A grain is what a remainder keeps of its rows. It always keeps the protocol, and never the client's port.
type grain struct {
	src, dst prefix
	lost     flowkey.Columns // what else it gives up
	crowd    uint32          // the fewest rows that are worth it
}

// A prefix is the bits that are kept of an address.
type prefix struct{ v4, v6 uint64 }

var (
	host    = prefix{32, 128}
	subnet  = prefix{24, 48}
	network = prefix{16, 32}
	region  = prefix{8, 16}
	nothing = prefix{}
)

// details are what differs between the flows of two hosts.
const details = flowkey.Size | flowkey.TCPFlags | flowkey.SrcTunnel | flowkey.DstTunnel |
	flowkey.SrcNAT | flowkey.DstNAT | flowkey.SrcNATPort | flowkey.DstNATPort

// grains are tried in order, each on the rows that are left. Those that keep one end whole come
// first, so a flood keeps its target, a scan its source, and a subscriber's small flows their subscriber.
var grains = []grain{
	{host, host, details, 2},
	{subnet, host, details, 8},
	{host, subnet, details, 8},
	{region, host, details, 8},
	{host, region, details, 8},
	{subnet, subnet, details, 4},
	{network, network, details, 2},
	{region, region, details | flowkey.SrcAS | flowkey.DstAS, 2},
	{nothing, nothing, flowkey.Optional | flowkey.SrcPort | flowkey.DstPort, 1},
}

// A Folder merges small rows into remainders. The zero Folder is ready.
type Folder struct {
	Compactor
	trial  Batch
	sizes  []uint64
	crowds []uint32
	chosen []bool
}

// Fold compacts the rows of b in place, and merges the smaller ones until about target are left.
// The largest, up to half of target, stay whole, and so does a row with few others like it.
func (f *Folder) Fold(b *Batch, step int64, target int) {
	f.compactInPlace(b, step)
	if b.Len <= target {
		return
	}
	small := f.smallSize(b, target/2)
	for _, g := range grains {
		if f.choose(b, g, step, small) {
			g.blur(b, f.chosen)
			f.compactInPlace(b, step)
		}
		if b.Len <= target {
			return
		}
	}
}

func (f *Folder) compactInPlace(b *Batch, step int64) {
	f.Compact(b, step)
	f.trial.Len = f.Rows()
	for c := range Columns {
		made := f.Column(c)
		f.trial.Of[c] = Vector{made.Same, append(f.trial.Of[c].Values[:0], made.Values...)}
	}
	*b, f.trial = f.trial, *b
}

// smallSize is the most bytes in a row that is not among the largest. A sample of the rows finds it.
func (f *Folder) smallSize(b *Batch, largest int) uint64 {
	stride := b.Len/4096 + 1
	f.sizes = f.sizes[:0]
	for row := 0; row < b.Len; row += stride {
		f.sizes = append(f.sizes, b.Of[Bytes].At(row))
	}
	slices.Sort(f.sizes)
	return f.sizes[max(len(f.sizes)-1-largest/stride, 0)]
}

// choose marks the small rows that would make a crowd at this grain, and reports whether there are any.
func (f *Folder) choose(b *Batch, g grain, step int64, small uint64) bool {
	f.chosen = sized(f.chosen, b.Len)
	for row := range f.chosen {
		f.chosen[row] = b.Of[Bytes].At(row) <= small
	}
	f.trial.Reset()
	f.trial.Append(b)
	g.blur(&f.trial, f.chosen)
	f.group(&f.trial, step)
	f.crowds = sized(f.crowds, b.Len)
	clear(f.crowds)
	for _, group := range f.groups {
		f.crowds[group]++
	}
	for row, group := range f.groups {
		f.chosen[row] = f.chosen[row] && f.crowds[group] >= g.crowd
	}
	return slices.Contains(f.chosen, true)
}

// blur takes from the chosen rows all that the grain does not keep.
func (g grain) blur(b *Batch, chosen []bool) {
	lost := b.Of[Lost].Spread(b.Len)
	srcPorts, dstPorts := b.Of[SrcPort].Spread(b.Len), b.Of[DstPort].Spread(b.Len)
	for row, is := range chosen {
		switch {
		case !is:
		case b.Of[FromServer].At(row) != 0:
			lost[row], dstPorts[row] = lost[row]|uint64(g.lost|flowkey.DstPort), 0
		default:
			lost[row], srcPorts[row] = lost[row]|uint64(g.lost|flowkey.SrcPort), 0
		}
	}
	for c := range homesOf(g.lost).All() {
		if v := &b.Of[c]; v.Varies() || v.Same != 0 {
			values := v.Spread(b.Len)
			for row, is := range chosen {
				if is {
					values[row] = 0
				}
			}
		}
	}
	g.src.shorten(b, Src, SrcHidden, chosen)
	g.dst.shorten(b, Dst, DstHidden, chosen)
}

func (p prefix) shorten(b *Batch, address, hidden Column, chosen []bool) {
	if p == host {
		return
	}
	hiddenBits := b.Of[hidden].Spread(b.Len)
	for row, is := range chosen {
		switch {
		case !is:
		case b.Of[IPVersion].At(row) == 6:
			hiddenBits[row] = max(hiddenBits[row], 128-p.v6)
		default:
			hiddenBits[row] = max(hiddenBits[row], 32-p.v4)
		}
	}
	for part := range addressColumns {
		if v := &b.Of[address+part]; v.Varies() || v.Same != 0 {
			values := v.Spread(b.Len)
			for row, bits := range hiddenBits {
				values[row] &^= hostMask(part, bits)
			}
		}
	}
}

// hostMask has those bits of one of an address's columns that are among its last so many.
func hostMask(part Column, hidden uint64) uint64 {
	if part == v6High {
		hidden -= min(hidden, 64)
	}
	return ^(math.MaxUint64 << hidden)
}
