package clustercmd

import (
	"regexp"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestWhyNeverCallsTheUnjudgedCalm(t *testing.T) {
	rtt := &treelinev1.Sign{Name: "rtt", Unit: "ms", Value: new(500.0), Baseline: new(40.0), Multiple: new(12.5), Raised: true}
	cell := &treelinev1.Verdict{
		Site: "jp/a", Area: new("10.0.0.7"),
		Congestion: &treelinev1.Congestion{State: "congested", Suffering: new(uint32(9)), Clients: new(uint32(12)), Signs: []*treelinev1.Sign{rtt}},
		Sufferers:  []*treelinev1.Sufferer{{Client: "100.64.0.1", Sign: "rtt", Value: 900, Unit: "ms"}},
		Fillers:    []*treelinev1.Filler{{Client: "100.64.0.2", Share: 0.5, DownBitsPerS: 2e6}},
	}
	unjudged := &treelinev1.Coverage{Unjudged: 1, UnjudgedSites: []string{"jp/b"}}
	whole, partial := &treelinev1.Coverage{Sites: 2, Expected: 2}, &treelinev1.Coverage{Sites: 1, Expected: 2, Missing: []string{"jp/c"}}
	for pattern, response := range map[string]*treelinev1.WhyResponse{
		`^Nothing is raised at 2 judged sites.\n$`:           {Coverage: whole},
		`^UNJUDGED: no verdict at jp/b\n.*would help.\n$`:    {Coverage: unjudged},
		`^PARTIAL: 1 of 2 sites; missing jp/c\nNothing`:      {Coverage: partial},
		`^SILENT: jp/a .*\n$`:                                {Coverage: whole, Unanswered: []string{"jp/a"}},
		`jp/a +10.0.0.7 +congested +9 of 12 +rtt 500 ms \(b`: {Coverage: whole, Verdicts: []*treelinev1.Verdict{cell}},
		`(?s)^10.0.0.7 at jp/a.*9 of 12 clients suffer.*40.0 ms +12.5 .*100.64.0.1 +rtt +900 ms.*100.64.0.2 +2.00 Mbit/s`: {
			Verdicts: []*treelinev1.Verdict{cell},
		},
	} {
		if text := showtest.Unstyled(whyText(response)); !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%s does not match\n%s", pattern, text)
		}
	}
}
