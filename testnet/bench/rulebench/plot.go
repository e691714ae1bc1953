package rulebench

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/treeline-net/treeline/testnet/internal/chart"
)

// Plot draws the gain of push-down against the share of time that contexts hold,
// on log scales, with a curve for each set of rules.
func Plot(w io.Writer, results []Result) error {
	panel := chart.Panel{
		Title: "Suspending rules, against evaluating every rule always",
		X:     logAxis("share of time that congestion or an accident holds", "%g%%", 1, 2, 5, 10, 20, 50, 100),
		Y:     logAxis("times as fast", "%g", 1, 2, 4, 8, 16, 32),
	}
	for _, r := range results {
		if r.Benchmark != Contexts || r.Gain == nil || r.TimeShare == 0 {
			continue
		}
		i := slices.IndexFunc(panel.Series, func(s chart.Series) bool { return s.Name == r.Workload })
		if i < 0 {
			i = len(panel.Series)
			panel.Series = append(panel.Series, chart.Series{Name: r.Workload, Style: 2 * i})
		}
		point := chart.Point{X: math.Log10(100 * r.TimeShare), Y: math.Log10(*r.Gain)}
		panel.Series[i].Points = append(panel.Series[i].Points, point)
		panel.X.Min = min(panel.X.Min, point.X)
		panel.Y.Min, panel.Y.Max = min(panel.Y.Min, point.Y), max(panel.Y.Max, point.Y)
	}
	return chart.Write(w, panel)
}

// logAxis runs from 1 to the last of the values, and has a tick at each.
func logAxis(label, format string, values ...float64) chart.Axis {
	axis := chart.Axis{Label: label, Max: math.Log10(slices.Max(values))}
	for _, value := range values {
		axis.Ticks = append(axis.Ticks, chart.Tick{At: math.Log10(value), Label: fmt.Sprintf(format, value)})
	}
	return axis
}
