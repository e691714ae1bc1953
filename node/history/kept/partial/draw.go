package partial

import (
	"cmp"
	"net/netip"
	"slices"
)

// MaxDraws is the most rows that are drawn for one question, over all sites.
const MaxDraws = 4096

// A Mark is a number in a packet's headers.
type Mark int

// The marks of a draw.
const (
	Protocol Mark = iota
	SrcPort
	DstPort
	TCPFlags
	DSCP
	VLAN
	Marks // how many there are
)

// Untold stands for a mark that a row has given up, or that its input did not know.
const Untold = -1

// A Draw is a row that was picked at random.
type Draw struct {
	Site        string
	Src, Dst    netip.Prefix // all that the row tells, and the mask shows
	Marks       [Marks]int32
	From, Until int64   // the part of its span that is in the period
	Amount      float64 // in that part, if its traffic was even
	Grain       float64 // how much of that came at once: a packet, or what a sample stands for
	Priority    float64 // Amount, divided by a random number up to 1
}

// Draws stand for all the rows of a period. They are those whose priority is over the threshold,
// as in Duffield, Lund and Thorup's priority sampling.
type Draws struct {
	Rows      []Draw
	Threshold float64
}

// Weight is how much a row stands for. The weights of any kind of row add up to an unbiased estimate of it.
func (d *Draws) Weight(row *Draw) float64 { return max(row.Amount, d.Threshold) }

// Merge takes in the draws of other rows.
func (d *Draws) Merge(other Draws) {
	d.Rows, d.Threshold = append(d.Rows, other.Rows...), max(d.Threshold, other.Threshold)
	d.Trim()
}

// Trim raises the threshold until no more than MaxDraws are over it, and drops the others.
func (d *Draws) Trim() {
	slices.SortFunc(d.Rows, func(a, b Draw) int { return cmp.Compare(b.Priority, a.Priority) })
	if len(d.Rows) > MaxDraws {
		d.Threshold = max(d.Threshold, d.Rows[MaxDraws].Priority)
	}
	d.Rows = slices.DeleteFunc(d.Rows, func(row Draw) bool { return row.Priority <= d.Threshold })
}
