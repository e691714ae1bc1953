package querycmd

import (
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestPeriodShowsEveryGap(t *testing.T) {
	point := func(tick int64, afterGap bool) *treelinev1.Moment {
		return &treelinev1.Moment{AfterGap: afterGap, Answer: &treelinev1.Answer{Time: &timestamppb.Timestamp{Seconds: tick}, EveryS: 1}}
	}
	text := periodText(&treelinev1.HistoryResponse{
		Since: &timestamppb.Timestamp{}, Until: &timestamppb.Timestamp{Seconds: 600}, UnheardSites: 2, EndsInGap: true,
		Points: []*treelinev1.Moment{point(0, false), point(60, false), point(180, true)},
	})
	for _, want := range []string{
		"between 1970-01-01T00:01:00Z and 1970-01-01T00:03:00Z", "between 1970-01-01T00:03:00Z and 1970-01-01T00:10:00Z", "2 sites could not be asked",
	} {
		if !strings.Contains(text, want) || strings.Count(text, "GAP") != 2 || strings.Contains(text, "OLD") {
			t.Errorf("want %q, two gaps and nothing called old:\n%s", want, text)
		}
	}
}

func TestPeriodShowsAPeakAndAWorstStateBetweenItsAnswers(t *testing.T) {
	at := func(tick int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: tick} }
	extreme := func(name, unit string, key *string, value float64, sites uint32) []*treelinev1.Extreme {
		r := &treelinev1.Range{Lo: value, Hi: value}
		return []*treelinev1.Extreme{{Name: name, Unit: unit, Key: key, Time: at(77), Range: r, Sites: sites, Expected: 3}}
	}
	for unit, c := range map[string]struct {
		summary       *treelinev1.Summary
		line, inTable string
	}{
		"bytes": {
			&treelinev1.Summary{Lowest: extreme("v", "bytes", nil, 60, 3), Highest: extreme("v", "bytes", nil, 6e9, 2)},
			`highest 6.00 GB \(800 Mbit/s\) at 01-01T00:01:17Z \(2 of 3 sites\)`, `highest +v +6.00 GB .*1970-01-01T00:01:17Z +2 of 3 sites`,
		},
		"severity": {
			&treelinev1.Summary{Keys: extreme("v", "severity", new("jp/a"), 2, 3)},
			`worst jp/a congested at 01-01T00:01:17Z`, `worst +jp/a +congested +1970-01-01T00:01:17Z`,
		},
	} {
		c.summary.Ticks = 600
		answer := &treelinev1.Answer{
			Time: at(0), WindowS: 60, Keyed: unit == "severity", Coverage: &treelinev1.Coverage{Sites: 3, Expected: 3},
			Values: []*treelinev1.Value{{Name: "v", Unit: unit, Total: unit == "bytes", Range: &treelinev1.Range{}}},
		}
		text := periodText(&treelinev1.HistoryResponse{
			Summary: c.summary, Points: []*treelinev1.Moment{{Answer: answer, Summary: c.summary, Filled: true}},
		})
		want := `\A.*FILLED IN.*` + c.line + `\n\nOf 600 ticks(?s:.*)` + c.inTable
		if !regexp.MustCompile(want).MatchString(showtest.Unstyled(text)) {
			t.Errorf("want %s in\n%s", want, text)
		}
	}
}
