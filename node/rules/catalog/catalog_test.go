package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func apply(c *Catalog, nameAndSource ...string) (string, error) {
	var files []*treelinev1.RuleFile
	for pair := range slices.Chunk(nameAndSource, 2) {
		files = append(files, &treelinev1.RuleFile{Name: pair[0], Source: pair[1]})
	}
	applied, err := c.Apply(secret.Credential{}, files)
	c.Refresh()
	var outcomes []string
	for _, a := range applied {
		outcomes = append(outcomes, a.GetName()+" "+a.GetOutcome())
	}
	return strings.Join(outcomes, ", "), err
}

const pings = "EVENT Ping(n int);\nDERIVE Pong(p.n) PATTERN Ping p;\n"

func TestCatalog(t *testing.T) {
	l := must(ledger.Open(nil))
	c := New(l, slog.New(slog.DiscardHandler))
	for _, step := range []struct {
		files []string
		want  string
	}{
		{[]string{"Pings", pings}, "pings created"},
		{[]string{"pings", "\ufeff" + strings.ReplaceAll(pings, "\n", "\r\n")}, "pings unchanged"},
		{[]string{"default", DefaultSource}, "default unchanged"},
		{[]string{"other", pings, "pings", "DERIVE X() PATTERN Sesion;"}, `pings:1:20: unknown`},
		{[]string{"a", pings, "A", pings}, `two files are named "a"`},
		{[]string{"my rules", pings}, "bad name"},
		{[]string{"default", pings, "other", pings}, "default changed, other created"},
	} {
		if got, err := apply(c, step.files...); got != step.want && (err == nil || !strings.HasPrefix(err.Error(), step.want)) {
			t.Errorf("got %q and %v, want %q", got, err, step.want)
		}
	}
	for i := len(c.Current().Files); i < MaxFiles; i++ {
		must(apply(c, fmt.Sprint("f", i), pings))
	}
	if _, err := apply(c, "more", pings); !errors.Is(err, errTooMany) {
		t.Errorf("one file too many: %v", err)
	}
	kept := c.Current().Find("pings")
	if err := l.Put(ledger.Rules, "other", "2 distributed\n"+pings); err != nil {
		t.Fatal(err)
	}
	if c.Refresh(); c.Current().Find("pings") != kept || !strings.Contains(c.Current().Unusable["other"], "upgrade") {
		t.Errorf("after an entry of a later format: %+v", c.Current())
	}
}

func TestGaps(t *testing.T) {
	whole := &treelinev1.Coverage{Sites: 2, Expected: 2}
	gaps := Gaps{Last: 9}
	for _, step := range []struct {
		tick     int64
		coverage *treelinev1.Coverage
		want     string
	}{
		{10, whole, ""},
		{11, &treelinev1.Coverage{Sites: 1, Expected: 2, Missing: []string{"jp/b"}}, "10 to 0: missing jp/b"},
		{12, &treelinev1.Coverage{Sites: 2, Expected: 2, Warming: 1}, "10 to 0: missing jp/b"},
		{13, whole, "10 to 12: missing jp/b"},
		{14, whole, ""},
		{17, whole, "14 to 16: some ticks"},
		{18, &treelinev1.Coverage{Warming: 1}, "17 to 0: rules lack"},
		{5, whole, "4 to 0: the clock has been set back"},
		{6, whole, "4 to 5: the clock"},
	} {
		got := ""
		if gap := gaps.At(&treelinev1.EventTick{Time: &timestamppb.Timestamp{Seconds: step.tick}, Coverage: step.coverage}); gap != nil {
			got = fmt.Sprintf("%d to %d: %s", gap.GetAfter().GetSeconds(), gap.GetThrough().GetSeconds(), gap.GetCause())
		}
		if !strings.HasPrefix(got, step.want) || step.want == "" && got != "" {
			t.Errorf("tick %d: got %q, want %q", step.tick, got, step.want)
		}
	}
}

func TestMetricsCanNameOnlyTheContextsOfSites(t *testing.T) {
	c := newCatalog(t)
	must(apply(c, "default", `EVENT Ping(n int); CONTEXTS Usual, busy, regional;
		INITIATE CONTEXT busy PATTERN Ping;
		INITIATE CONTEXT regional PATTERN Ping ACROSS ZONE;`, "pings", pings))
	if got := c.Current().Contexts(); !slices.Equal(got, []string{"busy", "usual"}) {
		t.Errorf("got %q", got)
	}
}
