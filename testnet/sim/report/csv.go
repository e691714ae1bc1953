// Package report writes the simulator's results as CSV and as SVG plots. It owns
// their columns and axes, and runs no simulation.
package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"github.com/treeline-net/treeline/testnet/sim"
)

// CSV writes a row for each run and policy. What was not measured is empty.
func CSV(w io.Writer, results []*sim.Result) error {
	if results[0].Placements != nil {
		return placementsCSV(w, results)
	}
	header := []string{
		"knob", "value", "seed", "sites", "measured_s", "policy",
		"updates", "bytes", "messages", "busiest_messages", "busiest_bytes",
		"answers", "violations", "within_tolerance", "coverage", "surge_listed_s", "age_p50_s", "age_p99_s", "age_max_s",
	}
	for _, claim := range new(sim.Claims).All() {
		for _, column := range []string{"ranges", "misses", "unnoticed", "site_width", "root_width", "key_width"} {
			header = append(header, claim.Name+"_"+column)
		}
	}
	rows := [][]string{header}
	for _, r := range results {
		for _, name := range sim.Policies() {
			o, ran := r.Policies[name]
			if !ran {
				continue
			}
			cells := []any{
				"", "", r.Seed, r.Sites, r.Seconds, name,
				o.Updates, o.Bytes, o.Messages, o.BusiestMessages, o.BusiestBytes,
			}
			if r.Sweep != nil {
				cells[0], cells[1] = r.Sweep.Knob, number(&r.Sweep.Value)
			}
			if o.Quality != nil {
				cells = append(cells, qualityCells(o.Quality)...)
			}
			rows = append(rows, row(header, cells))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func qualityCells(q *sim.Quality) []any {
	ages := []any{"", "", ""}
	if q.Age != nil {
		ages = []any{number(&q.Age.P50), number(&q.Age.P99), number(&q.Age.Max)}
	}
	cells := []any{q.Answers, q.Violations, number(q.WithinTolerance), number(q.Coverage), number(q.SurgeListed)}
	cells = append(cells, ages...)
	for _, c := range q.Ranges.All() {
		cells = append(cells, c.Count, c.Misses, c.AllUnnoticed())
		cells = append(cells, number(c.Width.Site.Value()), number(c.Width.Root.Value()), number(c.Width.Key.Value()))
	}
	return cells
}

func placementsCSV(w io.Writer, results []*sim.Result) error {
	header := []string{
		"knob", "value", "seed", "sites", "measured_s", "links", "policy",
		"bytes", "messages", "events_sent", "busiest_bytes",
		"derived", "shown", "other", "same", "unsure_ticks", "untold_ticks", "delay_p50_s", "delay_p99_s", "delay_max_s",
	}
	rows := [][]string{header}
	for _, r := range results {
		for _, p := range r.Placements {
			cells := []any{
				"", "", r.Seed, r.Sites, r.Seconds, p.Links, p.Policy, p.Bytes, p.Messages, p.EventsSent, p.BusiestBytes,
				p.Derived, p.Shown, p.Other, p.Same, p.UnsureTicks, p.UntoldTicks,
			}
			if r.Sweep != nil {
				cells[0], cells[1] = r.Sweep.Knob, number(&r.Sweep.Value)
			}
			if p.Delay != nil {
				cells = append(cells, number(&p.Delay.P50), number(&p.Delay.P99), number(&p.Delay.Max))
			}
			rows = append(rows, row(header, cells))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func row(header []string, cells []any) []string {
	texts := make([]string, len(header))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	return texts
}

func number(x *float64) string {
	if x == nil {
		return ""
	}
	return strconv.FormatFloat(*x, 'f', -1, 64)
}
