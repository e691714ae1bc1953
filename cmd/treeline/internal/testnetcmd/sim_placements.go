package testnetcmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/sim"
)

func printPlacements(w io.Writer, results []*sim.Result) error {
	first := results[0]
	columns := []string{
		"LINKS", "POLICY", ">BYTES", ">x BYTES", ">EVENTS SENT",
		">DELAY P50", ">DELAY P99", ">UNSURE TICKS", "EVENTS SHOWN",
	}
	title := fmt.Sprintf("%d sites, seed %d", first.Sites, first.Seed)
	if first.Sweep != nil {
		title, columns = "by "+first.Sweep.Label(), append([]string{">VALUE"}, columns...)
	}
	table := show.NewTable(columns...)
	for _, r := range results {
		var base sim.Placed // the first policy on the same links, of which the others' bytes are multiples
		for _, p := range r.Placements {
			if base.Links != p.Links {
				base = p
			}
			var lead []string
			if r.Sweep != nil {
				lead = []string{strconv.FormatFloat(r.Sweep.Value, 'f', -1, 64)}
			}
			median, slow := show.Absent, show.Absent
			if p.Delay != nil {
				median, slow = simSeconds(p.Delay.P50), simSeconds(p.Delay.P99)
			}
			table.Add(append(lead, p.Links, p.Policy,
				show.Bytes(p.Bytes), multiple(p.Bytes, base.Bytes), show.Count(p.EventsSent),
				median, slow, strconv.Itoa(p.UnsureTicks), shownInWords(p))...)
		}
	}
	return show.Printf(w, "%s, simulated: %s. Figures are for the %d s after the first window.\n%s\n%s",
		first.Scenario, title, first.Seconds, placesInWords(first.Placements), table)
}

// placesInWords has a line for each policy that places a rule at some vertex.
func placesInWords(all []sim.Placed) string {
	var lines strings.Builder
	for _, p := range all {
		var places []string
		for _, at := range p.At {
			if at != "" && !slices.Contains(places, string(at)) {
				places = append(places, string(at))
			}
		}
		if p.Links == all[0].Links && places != nil {
			fmt.Fprintf(&lines, "%s runs rules at %s\n", p.Policy, strings.Join(places, ", "))
		}
	}
	return lines.String()
}

func shownInWords(p sim.Placed) string {
	if p.Same {
		return fmt.Sprintf("%d, the same as in one place", p.Shown)
	}
	text := fmt.Sprintf("%d of %d", p.Shown, p.Derived)
	if p.Other > 0 {
		text += fmt.Sprintf(", and %d that differ", p.Other)
	}
	if p.UntoldTicks > 0 {
		text += fmt.Sprintf("; no warning at %d ticks", p.UntoldTicks)
	}
	return text
}
