package querycmd

import (
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

func TestAnUnjudgedSiteFailsRequiredCoverage(t *testing.T) {
	all, half := coverageFlag(1), coverageFlag(0.5)
	c := &treelinev1.Coverage{Sites: 1, Expected: 1, Unjudged: 1}
	if all.check(c) == nil || half.check(c) != nil || all.check(&treelinev1.Coverage{Unjudged: 1}) == nil {
		t.Errorf("100%% gives %v, and 50%% %v", all.check(c), half.check(c))
	}
}

func TestRequiredCoverage(t *testing.T) {
	for _, c := range []struct {
		required        string
		sites, expected uint32
		met             bool
	}{
		{"100%", 12, 12, true}, {"100%", 9999, 10000, false}, {"100%", 0, 0, false},
		{"99.9%", 999, 1000, true}, {"99.9%", 998, 1000, false}, {" 29 % ", 29, 100, true},
		{"66.7%", 2, 3, false}, {"0%", 0, 3, true},
	} {
		var flag coverageFlag
		if err := flag.Set(c.required); err != nil {
			t.Fatal(err)
		}
		if err := flag.check(&treelinev1.Coverage{Sites: c.sites, Expected: c.expected}); (err == nil) != c.met {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestContextsInPrint(t *testing.T) {
	congested := []*treelinev1.ContextSites{{Context: "congested", Sites: 2}}
	for want, coverage := range map[string]*treelinev1.Coverage{
		"does not run at 3 sites":                 {Dormant: 3},
		"congested applies to 2 of 5 covered":     {Sites: 5, Expected: 5, Contexts: congested},
		"congested applies to every covered site": {Sites: 2, Expected: 2, Dormant: 3, Contexts: congested},
	} {
		answer, all := &treelinev1.Answer{Coverage: coverage, WithinTolerance: true}, coverageFlag(1)
		if text := show.Answer(answer, time.Unix(0, 0)); !strings.Contains(text, want) || show.CaveatsOf(answer, time.Unix(0, 0)) != nil || all.check(coverage) != nil {
			t.Errorf("want %q and no fault in\n%s", want, text)
		}
	}
}

func TestExactBytesKeepEveryDigit(t *testing.T) {
	answer := &treelinev1.Answer{
		Coverage: &treelinev1.Coverage{Sites: 1, Expected: 1}, Keyed: true, Floor: new(uint64),
		Values: []*treelinev1.Value{{Name: "bytes", Unit: "bytes", Range: &treelinev1.Range{Lo: 5664123, Hi: 5664123}}},
		Top:    []*treelinev1.Key{{Key: "192.0.2.7", Lo: 275431, Hi: 275431}},
	}
	if text := breakdownText(&treelinev1.QueryRequest{Exact: true}, answer, time.Unix(0, 0)); !strings.Contains(text, " 5,664,123\n") || !strings.Contains(text, " 275,431 ") {
		t.Error(text)
	}
}
