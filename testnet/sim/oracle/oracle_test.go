package oracle_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/oracle"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// rising gives site i, in second n, (i+1) x 10n under the key "heavy" and 1 under "light".
type rising struct{}

func (rising) Close()                       {}
func (rising) Name(key workload.Key) string { return []string{"heavy", "light"}[key] }

func (rising) Next(second int) ([]workload.Second, error) {
	seconds := make([]workload.Second, 3)
	for i := range seconds {
		heavy := uint64((i + 1) * 10 * second)
		seconds[i].Metrics = []workload.Input{{Sums: []uint64{heavy + 1}, Keys: []workload.Count{{Key: 0, Amount: heavy}, {Key: 1, Amount: 1}}}}
	}
	return seconds, nil
}

var sites = dht.Set{"east/a", "east/b", "west/c"}

// newOracle has a window of 2 s. Site west/c was down until it restarted for second 5.
func newOracle(t *testing.T, keep int) *oracle.Oracle {
	history := workload.NewHistory(rising{}, keep)
	if err := history.Extend(6); err != nil {
		t.Fatal(err)
	}
	spec := aggregate.Spec{Name: "top", Kind: aggregate.Keyed, Key: aggregate.BySite, Values: []string{"bytes"}, Window: 2 * time.Second, Every: time.Second}
	roster, err := dht.NewRoster(sites...)
	if err != nil {
		t.Fatal(err)
	}
	o := oracle.New(roster, workload.OwnRoutes(len(sites)), []aggregate.Spec{spec}, history)
	o.Closed(0, 0, 6)
	o.Closed(1, 0, 6)
	o.Closed(2, 4, 6)
	return o
}

func answer(second int, heavy, light uint64, covered ...dht.Site) *aggregate.Answer {
	total := float64(heavy + light)
	return &aggregate.Answer{
		Topic: aggregate.Topic{Metric: "top", Zone: dht.Root}, Tick: workload.Tick(second), Sites: len(covered), Coverage: covered,
		Values: []aggregate.Value{{Name: "bytes", Known: true, Lo: total, Hi: total}},
		Top:    []aggregate.KeyRange{{Key: "heavy", Range: precision.Exactly(heavy)}}, Floor: light,
	}
}

// judge gives all that is wrong with an answer.
func judge(o *oracle.Oracle, a *aggregate.Answer) error {
	verdict, err := o.Judge(a)
	for _, miss := range verdict.Misses {
		err = errors.Join(err, errors.New(string(miss.Limit)+miss.What))
	}
	return err
}

func TestTrueAnswersPassInAnyOrder(t *testing.T) {
	o := newOracle(t, 6)
	for _, a := range []*aggregate.Answer{
		answer(1, 30, 2, "east/a", "east/b"),
		answer(4, 210, 4, "east/a", "east/b"),
		answer(5, 270+150, 5, sites...),
		answer(2, 60, 2, "east/b"),
		answer(6, 660, 6, sites...),
	} {
		if err := judge(o, a); err != nil {
			t.Errorf("second %d: %v", workload.SecondOf(a.Tick), err)
		}
	}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	type A = aggregate.Answer
	for name, test := range map[string]struct {
		plant func(*A)
		want  string
	}{
		"a site added twice":        {func(a *A) { *a = *answer(4, 210+70, 6, "east/a", "east/b") }, "bytes is 214, outside [286, 286]"},
		"a site named twice":        {func(a *A) { *a = *answer(4, 280, 6, "east/a", "east/a", "east/b") }, "names 3, of which 2 differ"},
		"a stale total":             {func(a *A) { a.Values = answer(3, 150, 4).Values }, "bytes is 214, outside [154, 154]"},
		"a stale key":               {func(a *A) { a.Top = answer(3, 150, 4).Top }, "key heavy is 210, outside [150, 150]"},
		"a key just too high":       {func(a *A) { a.Top[0].Range = precision.Range{Lo: 211, Hi: 300} }, "key heavy is 210"},
		"a key that nobody saw":     {func(a *A) { a.Top = append(a.Top, aggregate.KeyRange{Key: "x", Range: precision.Exactly(1)}) }, "key x is under"},
		"a light key listed as 0":   {func(a *A) { a.Top = append(a.Top, aggregate.KeyRange{Key: "light"}) }, "key light is 4"},
		"a floor just too low":      {func(a *A) { a.Floor-- }, "key light is 4, but is not listed"},
		"a heavy hitter left out":   {func(a *A) { a.Top = nil }, "key heavy is 210, but is not listed"},
		"a dead site covered":       {func(a *A) { a.Coverage, a.Sites = sites, 3 }, "west/c, which has no value"},
		"a site of another zone":    {func(a *A) { a.Zone = "west" }, "not in the zone"},
		"a site also called missed": {func(a *A) { a.Missing = sites[:1] }, "east/a, which is missing"},
		"a 0 for no sites":          {func(a *A) { *a = *answer(4, 0, 0) }, "cannot be known"},
	} {
		a := answer(4, 210, 4, "east/a", "east/b")
		test.plant(a)
		if err := judge(newOracle(t, 6), a); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestAnAnswerPastTheHistoryIsNotJudged(t *testing.T) {
	if err := judge(newOracle(t, 3), answer(4, 210, 4, "east/a", "east/b")); !errors.Is(err, oracle.ErrForgotten) {
		t.Errorf("got %v", err)
	}
}
