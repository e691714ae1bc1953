package chart

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestPointsLieOnTheAxesAndTextStaysText(t *testing.T) {
	const markup = `<a href="x">&`
	var out strings.Builder
	err := Write(&out, Panel{
		Title:  markup,
		X:      Axis{Min: 1, Max: 3, Ticks: []Tick{{2, "two"}, {4, "beyond"}}},
		Y:      Axis{Min: 5, Max: 5},
		Series: []Series{{Name: "only", Points: []Point{{1, 5}, {3, 5}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Texts []string `xml:"svg>text"`
		Line  struct {
			Points string `xml:"points,attr"`
		} `xml:"svg>g>polyline"`
		Legend string `xml:"g>text"`
	}
	if err := xml.Unmarshal([]byte(out.String()), &drawn); err != nil {
		t.Fatalf("%v:\n%s", err, &out)
	}
	if want := []string{markup, "", "", "two"}; !slices.Equal(drawn.Texts, want) {
		t.Errorf("texts %q, want %q", drawn.Texts, want)
	}
	if want := "12.0,120.0 348.0,120.0 "; drawn.Line.Points != want || drawn.Legend != "only" {
		t.Errorf("the line of %q is %q, want %q", drawn.Legend, drawn.Line.Points, want)
	}
}
