package testnetcmd

import (
	"fmt"
	"io"
	"strconv"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/testnet/sim"
)

func printSim(w io.Writer, results []*sim.Result) error {
	first := results[0]
	costs := []string{
		"POLICY", ">UPDATES", ">BYTES", ">UPDATES/SITE/S", ">BYTES/SITE/S",
		">x UPDATES", ">x BYTES", ">BUSIEST MSG/S", ">BUSIEST/S",
	}
	answers := []string{
		"POLICY", ">ANSWERS", ">VIOLATIONS", ">IN TOLERANCE", ">COVERAGE", ">AGE P50", ">AGE MAX", ">SURGE LISTED",
	}
	ranges := []string{"POLICY", "RANGES", ">COUNT", ">MISSES", ">UNNOTICED", ">SITE WIDTH", ">ROOT WIDTH", ">KEY WIDTH"}
	title := fmt.Sprintf("%d sites, seed %d", first.Sites, first.Seed)
	if first.Sweep != nil {
		title = "by " + first.Sweep.Label()
		costs, answers = append([]string{">VALUE"}, costs...), append([]string{">VALUE"}, answers...)
		ranges = append([]string{">VALUE"}, ranges...)
	}
	costTable, answerTable, rangeTable := show.NewTable(costs...), show.NewTable(answers...), show.NewTable(ranges...)
	for _, r := range results {
		var base *sim.Outcome // the first policy, of which the others' costs are multiples
		for _, name := range sim.Policies() {
			o, ran := r.Policies[name]
			if !ran {
				continue
			}
			if base == nil {
				base = &o
			}
			lead := []string{name}
			if r.Sweep != nil {
				lead = []string{strconv.FormatFloat(r.Sweep.Value, 'f', -1, 64), name}
			}
			costTable.Add(append(lead,
				show.Count(o.Updates), show.Bytes(o.Bytes),
				show.ThreeFigures(r.Rate(o.Updates)), show.ThreeFigures(r.Rate(o.Bytes)),
				multiple(o.Updates, base.Updates), multiple(o.Bytes, base.Bytes),
				show.ThreeFigures(float64(o.BusiestMessages)/float64(r.Seconds)), show.Bytes(o.BusiestBytes/uint64(r.Seconds)))...)
			if o.Quality == nil {
				continue
			}
			answerTable.Add(append(lead, qualityCells(o.Quality)...)...)
			for _, claim := range o.Ranges.All() {
				if claim.Count > 0 {
					rangeTable.Add(append(lead, claimCells(claim)...)...)
				}
			}
		}
	}
	const form = "%s, simulated: %s. Costs are for the %d s after the first window.\n\n%s"
	text := fmt.Sprintf(form, first.Scenario, title, first.Seconds, costTable)
	if first.Quality != nil {
		text += "\n" + answerTable.String() + "\n" + rangeTable.String()
	}
	if first.Sweep == nil {
		text += "\n" + membershipText(first.Membership)
	}
	return show.Printf(w, "%s", text)
}

func membershipText(c gossip.Cost) string {
	bytes := func(count float64) string { return show.Bytes(uint64(count)) }
	text := fmt.Sprintf("Membership, modelled with all headers: each of %s sends %s/s, and a new site fetches %s.\n",
		show.Counted(c.FullNodes, "full node"), bytes(c.FullNode), bytes(c.Joining))
	if c.DialOut > 0 {
		text += fmt.Sprintf("Each of %s that dial out sends %s/s. When a relay dies, each other sends %s more.\n",
			show.Counted(c.DialOut, "site"), bytes(c.DialOutSite), bytes(c.RelayLost))
	}
	return text
}

func known(x *float64, format func(float64) string) string {
	if x == nil {
		return show.Absent
	}
	return format(*x)
}

func claimCells(c sim.Claim) []string {
	cells := []string{c.Name}
	for _, count := range []int{c.Count, c.Misses, c.AllUnnoticed()} {
		cells = append(cells, show.Count(uint64(count)))
	}
	for _, width := range []sim.Mean{c.Width.Site, c.Width.Root, c.Width.Key} {
		cells = append(cells, known(width.Value(), show.Percent))
	}
	return cells
}

func qualityCells(q *sim.Quality) []string {
	median, oldest := show.Absent, show.Absent
	if q.Age != nil {
		median, oldest = simSeconds(q.Age.P50), simSeconds(q.Age.Max)
	}
	return []string{
		show.Count(uint64(q.Answers)), show.Count(uint64(q.Violations)), known(q.WithinTolerance, show.Percent),
		known(q.Coverage, show.Percent), median, oldest, known(q.SurgeListed, simSeconds),
	}
}

func simSeconds(s float64) string { return show.ThreeFigures(s) + " s" }

func multiple(cost, base uint64) string {
	if base == 0 {
		return show.Absent
	}
	return show.ThreeFigures(float64(cost) / float64(base))
}
