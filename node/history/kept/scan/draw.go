package scan

import (
	"math/rand/v2"
	"net/netip"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// drawnParts are those of a path that a draw tells.
const drawnParts = flowkey.Src | flowkey.Dst | flowkey.Protocol | flowkey.SrcPort | flowkey.DstPort |
	flowkey.TCPFlags | flowkey.DSCP | flowkey.VLAN

// A drawer picks rows at random, the larger the likelier.
type drawer struct {
	*picker
	random *rand.Rand
	result partial.Result

	columns rows.Set // that tell the drawn parts
	row     rows.Row
	box     *rows.Box
}

// draw makes the only pass of a question that draws rows.
func draw(p *picker, pass func(func(*rows.Batch)) error) (*partial.Result, error) {
	d := &drawer{
		picker: p, random: rand.New(rand.NewPCG(p.Seed, uint64(p.Since))),
		columns: rows.Telling(drawnParts), box: rows.NewBox(drawnParts),
	}
	d.result.Draws.Threshold = *p.DrawOver
	p.counted |= d.columns | times | rows.Of(rows.Packets)
	if err := pass(d.take); err != nil {
		return nil, err
	}
	d.result.Draws.Trim()
	return &d.result, nil
}

func (d *drawer) take(b *rows.Batch) {
	draws, total := &d.result.Draws, &d.result.Total.Whole.Counts[0]
	for i, picked := range d.picked {
		row := int(picked)
		whole := b.Of[d.measure.counts[0]].At(row)
		total.Range = total.Range.Add(counted(whole, d.doubts[i]))
		luck := 1 - d.random.Float64()
		if float64(whole) <= luck*draws.Threshold {
			continue
		}
		drawn := d.describe(b, row, float64(whole))
		drawn.Priority = drawn.Amount / luck
		draws.Rows = append(draws.Rows, drawn)
		if len(draws.Rows) == 2*partial.MaxDraws {
			draws.Trim()
		}
	}
}

func (d *drawer) describe(b *rows.Batch, row int, whole float64) partial.Draw {
	for c := range d.columns.All() {
		d.row[c] = b.Of[c].At(row)
	}
	d.box.SetRow(&d.row)
	path, lost := &d.box.Lo, flowkey.Columns(d.row[rows.Lost])
	told := (path.Known | flowkey.SrcPort | flowkey.DstPort) &^ lost
	mark := func(part flowkey.Columns, number uint16) int32 {
		if told&part == 0 {
			return partial.Untold
		}
		return int32(number)
	}
	from, until := spanOf(b, row)
	drawn := partial.Draw{
		Src: d.shown(path.Src.Addr(), d.row[rows.SrcHidden]), Dst: d.shown(path.Dst.Addr(), d.row[rows.DstHidden]),
		From: max(from, d.Since), Until: min(until, d.Until),
		Grain: max(whole/float64(max(b.Of[rows.Packets].At(row), 1)), 1),
		Marks: [partial.Marks]int32{
			partial.Protocol: int32(path.Protocol),
			partial.SrcPort:  mark(flowkey.SrcPort, path.Src.Port()),
			partial.DstPort:  mark(flowkey.DstPort, path.Dst.Port()),
			partial.TCPFlags: mark(flowkey.TCPFlags, uint16(path.TCPFlags)),
			partial.DSCP:     mark(flowkey.DSCP, uint16(path.DSCP)),
			partial.VLAN:     mark(flowkey.VLAN, path.VLAN),
		},
	}
	drawn.Amount = whole * float64(drawn.Until-drawn.From) / float64(max(until-from, 1))
	if d.measure.sampled {
		drawn.Grain += d.measure.varianceAt(b, row) / whole
	}
	return drawn
}

// shown is an address without the bits that its row has given up, or that the question's mask hides.
func (d *drawer) shown(address netip.Addr, hidden uint64) netip.Prefix {
	bits := min(address.BitLen()-int(hidden), d.Mask.Of(address).Bits())
	return netip.PrefixFrom(address, max(bits, 0)).Masked()
}
