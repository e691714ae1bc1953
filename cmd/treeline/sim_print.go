package main

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/treeline-net/treeline/testnet/sim"
)

func printSim(w io.Writer, results []*sim.Result) error {
	first := results[0]
	costs := []string{"POLICY", ">UPDATES", ">BYTES", ">UPDATES/SITE/S", ">BYTES/SITE/S", ">x UPDATES", ">x BYTES", ">BUSIEST MSG/S", ">BUSIEST/S"}
	answers := []string{"POLICY", ">ANSWERS", ">VIOLATIONS", ">IN TOLERANCE", ">COVERAGE", ">AGE P50", ">AGE MAX", ">SURGE LISTED"}
	title := fmt.Sprintf("%d sites, seed %d", first.Sites, first.Seed)
	if first.Sweep != nil {
		title = "by " + first.Sweep.Label()
		costs, answers = append([]string{">VALUE"}, costs...), append([]string{">VALUE"}, answers...)
	}
	costTable, answerTable := newTable(costs...), newTable(answers...)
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
			costTable.add(append(lead,
				humanCount(o.Updates), humanBytes(o.Bytes), threeFigures(r.Rate(o.Updates)), threeFigures(r.Rate(o.Bytes)),
				multiple(o.Updates, base.Updates), multiple(o.Bytes, base.Bytes),
				threeFigures(float64(o.BusiestMessages)/float64(r.Seconds)), humanBytes(o.BusiestBytes/uint64(r.Seconds)))...)
			if o.Quality != nil {
				answerTable.add(append(lead, qualityCells(o.Quality)...)...)
			}
		}
	}
	text := fmt.Sprintf("%s, simulated: %s. Costs are for the %d s after the first window.\n\n%s", first.Scenario, title, first.Seconds, costTable)
	if first.Quality != nil {
		text += "\n" + answerTable.String()
	}
	return printf(w, "%s", text)
}

func qualityCells(q *sim.Quality) []string {
	known := func(x *float64, format func(float64) string) string {
		if x == nil {
			return absent
		}
		return format(*x)
	}
	median, oldest := absent, absent
	if q.Age != nil {
		median, oldest = simSeconds(q.Age.P50), simSeconds(q.Age.Max)
	}
	return []string{
		humanCount(uint64(q.Answers)), humanCount(uint64(q.Violations)), known(q.WithinTolerance, humanPercent),
		known(q.Coverage, humanPercent), median, oldest, known(q.SurgeListed, simSeconds),
	}
}

func simSeconds(s float64) string { return threeFigures(s) + " s" }

func multiple(cost, base uint64) string {
	if base == 0 {
		return absent
	}
	return threeFigures(float64(cost) / float64(base))
}

// A shareBar is a progress whose job is not measured in bytes.
type shareBar struct{ *progress }

func newShareBar(w io.Writer, label string) shareBar { return shareBar{newProgress(w, label)} }

func (b shareBar) set(share float64) {
	const steps = 1000
	if b.w != nil && b.bar == nil && time.Since(b.start) >= progressDelay {
		b.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(b.w), progressbar.OptionSetDescription(b.label),
			progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond))
	}
	b.progress.set(int64(share*steps), steps)
}
