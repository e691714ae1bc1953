package offlinecmd

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/congestion"
)

func TestEveryFormOfAReportNamesAreasAndNewSigns(t *testing.T) {
	v := congestion.Verdict{State: congestion.Congested, Suffering: 9, Clients: 12}
	v.Signs[congestion.Delay] = congestion.Sign{
		Name: "delay", Unit: aggregate.Milliseconds, Value: 400, Baseline: 2, HasValue: true, HasBaseline: true, Raised: true,
	}
	areas := []congestion.AreaVerdict{{Area: congestion.Area{Group: "<b>"}, Verdict: v}}
	r := &offline.Report{Minutes: []offline.Minute{{Status: congestion.Status{Verdict: v, Areas: areas, RaisedAreas: 1}}}}
	r.IPPackets = 1
	var text, page, object strings.Builder
	if err := errors.Join(printReport(&text, r), printReportHTML(&page, []string{"x"}, r, nil), show.JSON(&object, newReportJSON(r))); err != nil {
		t.Fatal(err)
	}
	for pattern, got := range map[string]string{
		`(?s)DELAY.* 400 ms +congested.*<b> +congested +9 of 12 +delay 400 ms`:                 text.String(),
		`(?s)<td>&lt;b&gt;<td class="congested">congested<td>9 of 12.*Delay in long flows`:     page.String(),
		`"delay_ms":400,.*"areas":\[\{"area":"[^"]+","state":"congested","raised":\["delay"\]`: object.String(),
	} {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s does not match %s", pattern, got)
		}
	}
}
