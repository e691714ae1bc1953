package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

// maxSweep is the most runs in a sweep.
const maxSweep = 10_000

// A Setting is the value of one knob.
type Setting struct {
	Knob  string  `json:"knob"`
	Value float64 `json:"value"`
}

type knob struct {
	label string // of a plot's axis
	whole bool
	turn  func(t *Trial, value float64) error
}

var knobs = map[string]knob{
	"tolerance": {"tolerance, as a multiple of the scenario's", false, func(t *Trial, value float64) error {
		if t.Scenario.HasRules() {
			return errors.New("rules have no tolerance; sweep share, sites or seed")
		}
		t.Scenario.ScaleTolerance(value)
		return nil
	}},
	"flows": {"new flows a second at the mean site", false, func(t *Trial, value float64) error {
		if t.Scenario.Flows == nil {
			return errors.New("this scenario generates no flows; sweep something else")
		}
		t.Scenario.Flows.Rate = value
		return nil
	}},
	"share": {"the percentage of events in which a field is true", false, func(t *Trial, value float64) error {
		if !t.Scenario.SetChance(value) {
			return errors.New("this scenario has no events with a percentage in a field; sweep something else")
		}
		return nil
	}},
	"sites": {"sites", true, func(t *Trial, value float64) error {
		t.Scenario.Sites = int(value)
		return nil
	}},
	"seed": {"seed", true, func(t *Trial, value float64) error {
		t.Seed = uint64(value)
		return nil
	}},
}

func parseSweep(text string) ([]Setting, error) {
	name, list, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "=")
	k, known := knobs[name]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(knobs)), ", ")
		return nil, fmt.Errorf("cannot sweep %q; choose from %s, like tolerance=0.5,1,2", name, names)
	}
	var settings []Setting
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "..")
		if !isRange {
			to = from
		}
		first, err := strconv.ParseFloat(from, 64)
		last, lastErr := strconv.ParseFloat(to, 64)
		parsed := err == nil && lastErr == nil
		inRange := 0 <= first && first <= last && last < 1e15
		if !parsed || !inRange || k.whole && first != math.Floor(first) {
			return nil, fmt.Errorf("%q is no value of %s; list them like %[2]s=1,2,4 or %[2]s=1..20", item, name)
		}
		for value := first; value <= last; value++ {
			if len(settings) == maxSweep {
				return nil, fmt.Errorf("a sweep has at most %d runs; split it", maxSweep)
			}
			settings = append(settings, Setting{name, value})
		}
	}
	return settings, nil
}

// Label says what the knob is, for a plot.
func (s Setting) Label() string { return knobs[s.Knob].label }

// A Trial is one run that is yet to be made.
type Trial struct {
	Scenario *scenario.Scenario
	Seed     uint64
	Setting  *Setting // nil outside a sweep
}

// Trials lists the runs of a sweep such as tolerance=0.5,1,2 or seed=1..200, or
// the scenario's one run if sweep is empty.
func Trials(base *scenario.Scenario, seed uint64, sweep string) ([]Trial, error) {
	if sweep == "" {
		return []Trial{{Scenario: base, Seed: seed}}, nil
	}
	settings, err := parseSweep(sweep)
	if err != nil {
		return nil, err
	}
	var trials []Trial
	for _, setting := range settings {
		t := Trial{base.Clone(), seed, &setting}
		if err := knobs[setting.Knob].turn(&t, setting.Value); err != nil {
			return nil, err
		}
		if err := t.Scenario.Recheck(); err != nil {
			return nil, fmt.Errorf("with %s=%g, %w", setting.Knob, setting.Value, err)
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// RunAll runs the trials, several at once if they would leave processors idle.
// It tells progress the share that is done, one call at a time.
func RunAll(ctx context.Context, trials []Trial, progress func(float64)) ([]*Result, error) {
	results := make([]*Result, len(trials))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(runtime.GOMAXPROCS(0)/cmp.Or(len(trials[0].Scenario.Policies), len(policies)), 1))
	var lock sync.Mutex
	var done float64
	for i, trial := range trials {
		if ctx.Err() != nil {
			return nil, cmp.Or(group.Wait(), ctx.Err())
		}
		group.Go(func() (err error) {
			var own float64
			results[i], err = trial.Run(ctx, func(share float64) {
				lock.Lock()
				defer lock.Unlock()
				done, own = done+share-own, share
				progress(done / float64(len(trials)))
			})
			return err
		})
	}
	return results, group.Wait()
}
