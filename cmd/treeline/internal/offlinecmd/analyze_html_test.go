package offlinecmd

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/congestion"
)

func TestHTMLReportPlotsGapsAndKeepsTextAsText(t *testing.T) {
	const markup = `</title><script>x()</script>`
	report := &offline.Report{Minutes: make([]offline.Minute, 2)}
	report.Warnings = []string{markup}
	report.Minutes[0].Traffic.Bytes, report.Minutes[1].Traffic.Bytes = 500, 1000
	report.Minutes[1].Start = int64(3 * time.Minute)
	rtt := &report.Minutes[1].Signs[congestion.RTT]
	rtt.Value, rtt.HasValue = 40, true

	var page strings.Builder
	if err := printReportHTML(&page, []string{markup}, report, errors.New(markup)); err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{
		"<script": 0, "&lt;script&gt;": 4, "<rect": 3, "No samples": 2,
		`x="0.00" y="50.00" width="225.00" height="50.00"`: 1, `x="750.00" y="0.00" width="225.00" height="100.00"`: 2,
	} {
		if got := strings.Count(page.String(), part); got != want {
			t.Errorf("%s is there %d times, want %d:\n%s", part, got, want, &page)
		}
	}
}
