package querycmd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestOnlyCoveredAndUncutSitesAreCalledNormal(t *testing.T) {
	a := showtest.KeyedAnswer("congested_sites", "severity", &treelinev1.Key{Key: "jp/a", Lo: 2, Hi: 2}, &treelinev1.Key{Key: "jp/b", Lo: 1, Hi: 1})
	a.Coverage.Sites = 5
	for want, a := range map[string]*treelinev1.Answer{
		"jp/a congested  jp/b warning  3 sites normal":         a,
		"jp/a congested  4 sites not listed, at worst warning": firstKeys(a, 1),
	} {
		if got := showtest.Unstyled(show.AnswerLine(a, showtest.SampleTick)); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}

func TestTopFitsItsTerminalAndKeepsItsFloor(t *testing.T) {
	o := overview{traffic: showtest.KeyedAnswer("traffic", "bytes"), states: showtest.KeyedAnswer("congested_sites", "severity"), hitters: showtest.KeyedAnswer("top_dst", "bytes")}
	raised := &treelinev1.Sign{Name: "retransmits", Unit: "ratio", Value: new(0.03), Baseline: new(0.01), Raised: true}
	for i := range 12 {
		o.states.Top = append(o.states.Top, &treelinev1.Key{Key: fmt.Sprint("jp/chubu/site", i), Lo: 2, Hi: 2})
		o.signs = append(o.signs, &treelinev1.Congestion{Signs: []*treelinev1.Sign{raised, raised, raised}})
	}
	for i := range uint64(topKeys) {
		o.hitters.Top = append(o.hitters.Top, &treelinev1.Key{Key: fmt.Sprint("key", i), Lo: 900 - i, Hi: 900 - i})
	}
	o.areas = showtest.KeyedAnswer("congested_areas", "severity")
	for _, size := range [][3]int{{80, 24, 0}, {132, 50, 0}, {80, 24, 20}, {132, 50, 20}} {
		o.areas.Top = slices.Repeat([]*treelinev1.Key{{Key: "jp/kanto/chiba 10.0.7.0/24", Lo: 2, Hi: 2}}, size[2])
		text := strings.TrimSuffix(showtest.Unstyled(o.page(nil)(size[0], size[1])), "\n")
		floor := fmt.Sprintf("Any other key has at most %d B.", 900-strings.Count(text, "\nkey"))
		if width, height := lipgloss.Size(text); width > size[0] || height != size[1] || !strings.HasSuffix(text, floor) ||
			strings.Contains(text, "chiba  10.0.7.0/24  congested") != (size[2] > 0) ||
			!strings.Contains(text, "retransmits 3.00% (baseline 1.00%)") {
			t.Errorf("at %v:\n%s", size, text)
		}
	}
}
