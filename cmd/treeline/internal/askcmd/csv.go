package askcmd

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// writeCSV has a row for the total and for each key, and then one for each of their steps, peaks and
// 95th percentiles. The first two columns tell them apart. What is unknown or unbounded is empty.
func writeCSV(w io.Writer, a *treelinev1.FlowAnswer) error {
	out := csv.NewWriter(w)
	write := func(cells ...[]string) { _ = out.Write(slices.Concat(cells...)) } // Error has it
	write([]string{"of", "figure", "since", "until"}, a.GetBy(),
		[]string{"lo", "hi", "unit", "rate_lo", "rate_hi", "rate_unit", "sites", "partial"})

	c := a.GetCoverage()
	period := &treelinev1.Step{Since: a.GetSince(), Until: a.GetUntil(), Sites: c.GetSites(), Partial: c.GetPartial()}
	for _, row := range append([]*treelinev1.Row{a.GetTotal()}, a.GetTop()...) {
		of, keys := "total", make([]string, len(a.GetBy()))
		for i, key := range row.GetKeys() {
			of, keys[i] = "key", asText(key)
		}
		line := func(name string, when *treelinev1.Step, f *treelinev1.Figure) {
			write([]string{of, name, show.Time(when.GetSince()), show.Time(when.GetUntil())}, keys,
				ends(f.GetRange()), []string{a.GetUnit()}, ends(f.GetRate()), []string{a.GetRateUnit()},
				[]string{number(float64(when.GetSites())), number(float64(when.GetPartial()))})
		}
		line("period", period, row.GetWhole())
		if a.GetStepS() == 0 {
			continue
		}
		line("peak", period, ofSteps(a, row.GetPeak()))
		line("p95", period, ofSteps(a, row.GetP95()))
		for i, step := range a.GetSteps() {
			line("step", step, row.GetSeries()[i])
		}
	}
	out.Flush()
	return out.Error()
}

// ofSteps puts a peak or a percentile in the columns of its unit.
func ofSteps(a *treelinev1.FlowAnswer, r *treelinev1.Range) *treelinev1.Figure {
	if a.GetRateUnit() != "" {
		return &treelinev1.Figure{Rate: r}
	}
	return &treelinev1.Figure{Range: r}
}

func ends(r *treelinev1.Range) []string {
	if r == nil {
		return []string{"", ""}
	}
	return []string{number(r.GetLo()), number(r.GetHi())}
}

func number(value float64) string {
	if math.IsInf(value, 1) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// asText keeps a spreadsheet from taking a name, which an exporter or a file chose, for a formula.
func asText(key string) string {
	if strings.IndexAny(strings.TrimLeft(key, " "), "=+-@\t\r\n") == 0 {
		return "'" + key
	}
	return key
}
