package rulebench

import (
	"fmt"
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/treeline-net/treeline/testnet/sim/report"
)

const width, height, margin = 560, 320, 10

// Plot draws the gain of push-down against the share of time that contexts hold,
// on log scales, with a curve for each set of rules.
func Plot(w io.Writer, results []Result) error {
	var names []string
	curves := map[string]plotter.XYs{}
	for _, r := range results {
		if r.Benchmark != Contexts || r.Gain == nil || r.TimeShare == 0 {
			continue
		}
		if curves[r.Workload] == nil {
			names = append(names, r.Workload)
		}
		curves[r.Workload] = append(curves[r.Workload], plotter.XY{X: math.Log10(100 * r.TimeShare), Y: math.Log10(*r.Gain)})
	}

	p, grid := plot.New(), plotter.NewGrid()
	p.Title.Text = "Suspending rules, against evaluating every rule always"
	p.X.Label.Text, p.Y.Label.Text = "share of time that congestion or an accident holds", "times as fast"
	p.X.Tick.Marker, p.Y.Tick.Marker = logTicks("%g%%", 1, 2, 5, 10, 20, 50, 100), logTicks("%g", 1, 2, 4, 8, 16, 32)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 2, 0, math.Log10(16)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding = true, true, 0.7*width, 3
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{225}, nil
	p.Add(grid)
	for i, name := range names {
		line, dots, err := plotter.NewLinePoints(curves[name])
		if err != nil {
			return err
		}
		line.Color, line.Width = report.Palette[2*i%len(report.Palette)], 1.5
		dots.Color, dots.Shape, dots.Radius = line.Color, plotutil.Shape(i), 3.5
		p.Add(line, dots)
		p.Legend.Add(name, line, dots)
	}

	svg := vgsvg.New(width, height)
	page := draw.New(svg)
	page.SetColor(color.White)
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	_, err := svg.WriteTo(w)
	return err
}

func logTicks(format string, values ...float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: math.Log10(v), Label: fmt.Sprintf(format, v)})
	}
	return ticks
}
