package askcmd

import (
	"math"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestCSVKeepsTextAsTextAndTheUnknownEmpty(t *testing.T) {
	whole := &treelinev1.Figure{Range: &treelinev1.Range{Lo: 5, Hi: 5}, Rate: &treelinev1.Range{Lo: 4, Hi: math.Inf(1)}}
	row := func(keys ...string) *treelinev1.Row {
		return &treelinev1.Row{Keys: keys, Whole: whole, Series: []*treelinev1.Figure{{}}}
	}
	var out strings.Builder
	err := writeCSV(&out, &treelinev1.FlowAnswer{
		By: []string{"src_group"}, Unit: "bytes", RateUnit: "bit/s", StepS: 10, Steps: []*treelinev1.Step{{}},
		Total: row(), Top: []*treelinev1.Row{row("=1+1"), row(" @a,b")},
	})
	for _, want := range []string{",'=1+1,5,5,bytes,4,,bit/s,", `,"' @a,b",5,`, ",'=1+1,,,bytes,,,bit/s,"} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%v: no %q in\n%s", err, want, &out)
		}
	}
}
