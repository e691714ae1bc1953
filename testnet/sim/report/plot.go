package report

import (
	"cmp"
	"image/color"
	"io"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/treeline-net/treeline/testnet/sim"
)

// Palette is Okabe and Ito's, which holds up under colour blindness.
var Palette = []color.RGBA{
	{0, 114, 178, 255}, {86, 180, 233, 255}, {213, 94, 0, 255}, {0, 0, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255},
}

const width, height, legendWidth, margin = 720, 280, 80, 10

// Plot draws updates and bytes side by side, on log scales: against the knob for
// a sweep, or else against the policy. A cost of 0 has no place there, and is left out.
func Plot(w io.Writer, results []*sim.Result) error {
	panels, legend := []*plot.Plot{plot.New(), plot.New()}, plot.NewLegend()
	for i, unit := range []string{"updates", "bytes"} {
		p := panels[i]
		p.Title.Text, p.Y.Label.Text = results[0].Scenario+": simulated "+unit, unit+" per site and second"
		grid := plotter.NewGrid()
		grid.Horizontal.Color, grid.Vertical.Color = color.Gray{225}, nil
		p.Add(grid)
		var names []string
		for style, name := range sim.Policies() {
			if _, ran := results[0].Policies[name]; !ran {
				continue
			}
			line, dots, err := plotter.NewLinePoints(series(results, name, unit, len(names)))
			if err != nil {
				return err
			}
			line.Color, line.Width = Palette[style%len(Palette)], 1.5
			dots.Color, dots.Shape, dots.Radius = line.Color, plotutil.Shape(style), 3.5
			if names = append(names, name); len(line.XYs) > 0 {
				p.Add(line, dots)
			}
			if i == 0 {
				legend.Add(name, line, dots)
			}
		}
		label(p, results, names)
	}

	svg := vgsvg.New(width, height)
	page := draw.New(svg)
	page.SetColor(color.White)
	page.Fill(page.Path())
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: 2 * margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: legendWidth + margin}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(canvas)
	}
	legend.Top, legend.XOffs, legend.YOffs, legend.Padding = true, -margin, -3*margin, vg.Points(3)
	legend.Draw(page)
	_, err := svg.WriteTo(w)
	return err
}

// mostTicks is the most values of a knob that each get a mark on the axis.
const mostTicks = 10

// across places a run of a sweep on the x axis: on a log scale if it has few values, none of them 0.
// The library's own log scale would set the axis labels off centre.
func across(results []*sim.Result, r *sim.Result) float64 {
	if len(results) > mostTicks || slices.ContainsFunc(results, func(r *sim.Result) bool { return r.Sweep.Value == 0 }) {
		return r.Sweep.Value
	}
	return math.Log10(r.Sweep.Value)
}

func series(results []*sim.Result, policy, unit string, place int) plotter.XYs {
	var points plotter.XYs
	for _, r := range results {
		total := r.Policies[policy].Updates
		if unit == "bytes" {
			total = r.Policies[policy].Bytes
		}
		point := plotter.XY{X: float64(place), Y: math.Log10(r.Rate(total))}
		if r.Sweep != nil {
			point.X = across(results, r)
		}
		if total > 0 {
			points = append(points, point)
		}
	}
	slices.SortFunc(points, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	return points
}

// label sets the axes, once the points are in.
func label(p *plot.Plot, results []*sim.Result, policies []string) {
	if p.Y.Min > p.Y.Max {
		p.Y.Min, p.Y.Max = 0, 0
	}
	p.Y.Min, p.Y.Max = math.Floor(p.Y.Min), math.Floor(p.Y.Max)+1
	var decades, values plot.ConstantTicks
	for power := p.Y.Min; power <= p.Y.Max; power++ {
		decades = append(decades, plot.Tick{Value: power, Label: number(new(math.Pow10(int(power))))})
	}
	p.Y.Tick.Marker = decades

	if results[0].Sweep == nil {
		p.NominalX(policies...)
		p.X.Min, p.X.Max = -0.5, float64(len(policies))-0.5
		return
	}
	for _, r := range results {
		values = append(values, plot.Tick{Value: across(results, r), Label: number(&r.Sweep.Value)})
	}
	if p.X.Label.Text = results[0].Sweep.Label(); len(values) <= mostTicks {
		p.X.Tick.Marker = values
	}
}
