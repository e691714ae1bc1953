package report

import (
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/treeline-net/treeline/testnet/internal/chart"
	"github.com/treeline-net/treeline/testnet/sim"
)

// mostTicks is the most values of a knob that each get a mark on the axis.
const mostTicks = 10

// Plot draws updates and bytes side by side, on log scales: against the knob for
// a sweep, or else against the policy. A cost of 0 has no place there, and is left out.
func Plot(w io.Writer, results []*sim.Result) error {
	return chart.Write(w, costPanel(results, "updates"), costPanel(results, "bytes"))
}

func costPanel(results []*sim.Result, unit string) chart.Panel {
	panel := chart.Panel{Title: results[0].Scenario + ": simulated " + unit}
	for style, policy := range sim.Policies() {
		if _, ran := results[0].Policies[policy]; ran {
			points := costs(results, policy, unit, len(panel.Series))
			panel.Series = append(panel.Series, chart.Series{Name: policy, Style: style, Points: points})
		}
	}
	if results[0].Sweep == nil {
		panel.X = policyAxis(panel.Series)
	} else {
		panel.X = knobAxis(results)
	}
	panel.Y = decadeAxis(panel.Series)
	panel.Y.Label = unit + " per site and second"
	return panel
}

// costs gives a policy's points. Outside a sweep it has one, at its place among the policies.
func costs(results []*sim.Result, policy, unit string, place int) (points []chart.Point) {
	for _, r := range results {
		total := r.Policies[policy].Updates
		if unit == "bytes" {
			total = r.Policies[policy].Bytes
		}
		point := chart.Point{X: float64(place), Y: math.Log10(r.Rate(total))}
		if r.Sweep != nil {
			point.X = across(results, r)
		}
		if total > 0 {
			points = append(points, point)
		}
	}
	slices.SortFunc(points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	return points
}

// across places a run of a sweep on the x axis: on a log scale if it has few values, none of them 0.
func across(results []*sim.Result, r *sim.Result) float64 {
	hasZero := slices.ContainsFunc(results, func(r *sim.Result) bool { return r.Sweep.Value == 0 })
	if len(results) > mostTicks || hasZero {
		return r.Sweep.Value
	}
	return math.Log10(r.Sweep.Value)
}

func policyAxis(series []chart.Series) chart.Axis {
	axis := chart.Axis{Min: -0.5, Max: float64(len(series)) - 0.5}
	for place, s := range series {
		axis.Ticks = append(axis.Ticks, chart.Tick{At: float64(place), Label: s.Name})
	}
	return axis
}

func knobAxis(results []*sim.Result) chart.Axis {
	axis := chart.Axis{Label: results[0].Sweep.Label(), Min: math.Inf(1), Max: math.Inf(-1)}
	stride := (len(results) + mostTicks - 1) / mostTicks
	for i, r := range results {
		at := across(results, r)
		axis.Min, axis.Max = min(axis.Min, at), max(axis.Max, at)
		if i%stride == 0 {
			axis.Ticks = append(axis.Ticks, chart.Tick{At: at, Label: number(&r.Sweep.Value)})
		}
	}
	return axis
}

// decadeAxis spans the whole powers of ten around the points, which are logarithms.
func decadeAxis(series []chart.Series) chart.Axis {
	var powers []float64
	for _, s := range series {
		for _, point := range s.Points {
			powers = append(powers, math.Floor(point.Y))
		}
	}
	axis := chart.Axis{Max: 1}
	if len(powers) > 0 {
		axis.Min, axis.Max = slices.Min(powers), slices.Max(powers)+1
	}
	for power := axis.Min; power <= axis.Max; power++ {
		axis.Ticks = append(axis.Ticks, chart.Tick{At: power, Label: number(new(math.Pow10(int(power))))})
	}
	return axis
}
