// Package chart draws the line charts of the simulator and the benchmarks as SVG.
// It owns only their layout, and imports nothing of the project.
package chart

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
)

// A Panel is one chart. Its axes are linear: for a log scale, plot logarithms and label the ticks.
type Panel struct {
	Title  string
	X, Y   Axis
	Series []Series
}

// An Axis runs from Min to Max.
type Axis struct {
	Label    string
	Min, Max float64
	Ticks    []Tick
}

// A Tick is a labelled place on an axis.
type Tick struct {
	At    float64
	Label string
}

// A Series is a line through points, in their order.
type Series struct {
	Name   string
	Style  int // picks the colour and the marker, so that a series can look the same in every chart
	Points []Point
}

// A Point is in the units of the axes.
type Point struct{ X, Y float64 }

// A style differs from the others in its marker too, for print without colour.
type style struct{ Color, Marker string }

// styles have Okabe and Ito's colours, which hold up under colour blindness.
var styles = []style{
	{"#0072b2", "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"},
	{"#56b4e9", "M-4-4h8v8h-8z"},
	{"#d55e00", "M0-5l5 9h-10z"},
	{"#000000", "M-4-4l8 8m0-8l-8 8"},
	{"#009e73", "M0-5v10m-5-5h10"},
	{"#cc79a7", "M0-5l5 5l-5 5l-5-5z"},
	{"#e69f00", "M0 5l5-9h-10z"},
}

// Sizes in pixels. A panel is its plot with the margins that hold the labels.
const (
	plotWidth, plotHeight = 360, 240
	marginLeft, marginTop = 80, 36
	panelWidth            = marginLeft + plotWidth + 20
	panelHeight           = marginTop + plotHeight + 52
	inset                 = 12 // keeps the markers at an axis's ends inside the plot
	legendRow             = 20
	legendMarker          = 40
	legendLetter          = 7
)

//go:embed chart.svg.tmpl
var source string

var svg = template.Must(template.New("chart").Parse(source))

// Write draws the panels side by side, with a legend of the first one's series.
func Write(w io.Writer, panels ...Panel) error {
	d := drawing{PlotWidth: plotWidth, PlotHeight: plotHeight, Top: marginTop, Height: panelHeight}
	for i, p := range panels {
		d.Panels = append(d.Panels, p.place(marginLeft+i*panelWidth))
	}
	d.LegendLeft = len(panels) * panelWidth
	d.Width = d.LegendLeft
	for i, s := range panels[0].Series {
		d.Legend = append(d.Legend, legendEntry{style: s.style(), Name: s.Name, Top: marginTop + i*legendRow})
		d.Width = max(d.Width, d.LegendLeft+legendMarker+legendLetter*len(s.Name))
	}
	return svg.Execute(w, d)
}

// A drawing is what the template needs, all in pixels.
type drawing struct {
	Width, Height, PlotWidth, PlotHeight, Top, LegendLeft int

	Panels []placedPanel
	Legend []legendEntry
}

type placedPanel struct {
	Left                  int
	Title, XLabel, YLabel string
	XTicks, YTicks        []Tick
	Lines                 []line
}

type line struct {
	style
	Points []string // each "x,y"
}

type legendEntry struct {
	style
	Name string
	Top  int
}

func (s Series) style() style { return styles[s.Style%len(styles)] }

func (p Panel) place(left int) placedPanel {
	across := func(x float64) float64 { return inset + p.X.share(x)*(plotWidth-2*inset) }
	down := func(y float64) float64 { return (1 - p.Y.share(y)) * plotHeight }
	placed := placedPanel{
		Left: left, Title: p.Title, XLabel: p.X.Label, YLabel: p.Y.Label,
		XTicks: p.X.placeTicks(across), YTicks: p.Y.placeTicks(down),
	}
	for _, s := range p.Series {
		l := line{style: s.style()}
		for _, point := range s.Points {
			l.Points = append(l.Points, fmt.Sprintf("%.1f,%.1f", across(point.X), down(point.Y)))
		}
		placed.Lines = append(placed.Lines, l)
	}
	return placed
}

// share is how far along the axis a value lies. An axis of one value has it in the middle.
func (a Axis) share(value float64) float64 {
	if a.Min == a.Max {
		return 0.5
	}
	return (value - a.Min) / (a.Max - a.Min)
}

func (a Axis) placeTicks(pixel func(float64) float64) []Tick {
	ticks := slices.DeleteFunc(slices.Clone(a.Ticks), func(t Tick) bool { return t.At < a.Min || t.At > a.Max })
	for i := range ticks {
		ticks[i].At = pixel(ticks[i].At)
	}
	return ticks
}
