package offlinecmd

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"time"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/precision"
)

//go:embed analyze.html
var reportPage string

// The size of a plot, in its own units.
const plotWidth, plotHeight = 1000, 100

// A minutePlot has a bar for each minute whose value is known, so a gap stays a gap.
type minutePlot struct {
	Title, Top string
	From, To   int64
	Bars       []minuteBar
}

type minuteBar struct {
	X, Y, Width, Height float64
	State, Label        string
}

// A reportView is what the page shows.
type reportView struct {
	Paths   []string
	Report  *offline.Report
	Failure error
	Plots   []minutePlot
	Tops    map[string]offline.Top
	Signs   []signColumn
	Areas   []areaRow
	Advice  []string
	// These are empty unless the report is of exports, and the second unless those leave some doubt.
	Traffic, Passed string
}

func newReportView(paths []string, r *offline.Report, failure error) reportView {
	inBytes := func(v float64) string { return show.Bytes(uint64(v)) }
	volume := func(m offline.Minute) (float64, bool) { return float64(m.Traffic.Bytes), true }
	return reportView{
		Paths: paths, Report: r, Failure: failure,
		Plots: []minutePlot{plotMinutes("Bytes in each minute", r.Minutes, inBytes, volume)},
		Tops:  map[string]offline.Top{"Source": r.TopSrc, "Destination": r.TopDst},
	}
}

// print writes one page that needs no other file, host or script.
func (v reportView) print(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"count": show.Count, "bytes": show.Bytes, "floor": floorText,
		"span": func(r precision.Range) string { return spanText(show.InBytes, r) },
		"time": func(t int64) string { return captureTime(t).Format(time.RFC3339) },
	}).Parse(reportPage)
	if err != nil {
		return err
	}
	return page.Execute(w, v)
}

func printExportsHTML(w io.Writer, paths []string, r *offline.ExportReport, failure error) error {
	view := newReportView(paths, &r.Report, failure)
	view.Traffic, view.Passed = trafficText(r), passedText(r)
	view.Tops = map[string]offline.Top{"Source": r.Passed.TopSrc, "Destination": r.Passed.TopDst}
	view.addSigns(r.Minutes, measuredColumns(r.Minutes))
	return view.print(w)
}

func printReportHTML(w io.Writer, paths []string, r *offline.Report, failure error) error {
	view := newReportView(paths, r, failure)
	if len(r.Minutes) > 0 {
		view.addSigns(r.Minutes, signColumns(r.Minutes))
	}
	return view.print(w)
}

func (v *reportView) addSigns(minutes []offline.Minute, signs []signColumn) {
	v.Signs, v.Areas, v.Advice = signs, areaRows(minutes), adviceOf(minutes)
	for _, c := range signs {
		value := func(m offline.Minute) (float64, bool) { return m.Signs[c.sign].Value, m.Signs[c.sign].HasValue }
		var unit show.Unit
		for _, m := range minutes { // one that was not judged has none
			unit = cmp.Or(unit, show.Unit(m.Signs[c.sign].Unit))
		}
		v.Plots = append(v.Plots, plotMinutes(c.Title, minutes, unit.One, value))
	}
}

func plotMinutes(
	title string, minutes []offline.Minute, human func(float64) string, of func(offline.Minute) (float64, bool),
) minutePlot {
	var top float64
	for _, m := range minutes {
		if value, known := of(m); known {
			top = max(top, value)
		}
	}
	plot := minutePlot{Title: title, Top: human(top)}
	for _, m := range minutes {
		value, known := of(m)
		if !known {
			continue
		}
		plot.From, plot.To = minutes[0].Start, minutes[len(minutes)-1].Start+int64(time.Minute)
		perMinute := plotWidth / time.Duration(plot.To-plot.From).Minutes()
		height := 1.0 // so that a known 0 can be told from a gap
		if top > 0 {
			height = max(height, plotHeight*value/top)
		}
		left := perMinute * time.Duration(m.Start-plot.From).Minutes()
		label := captureTime(m.Start).Format(time.RFC3339) + ": " + human(value)
		if m.State != congestion.NoData {
			label += ", " + m.State.String()
		}
		plot.Bars = append(plot.Bars, minuteBar{
			X: left, Y: plotHeight - height, Width: max(0.9*perMinute, 1), Height: height,
			State: m.State.String(), Label: label,
		})
	}
	return plot
}
