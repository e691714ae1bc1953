package sim

import (
	"fmt"
	"math"

	"github.com/treeline-net/treeline/testnet/sim/cost"
)

// A Result is what one run measured.
type Result struct {
	Scenario string `json:"scenario"`
	Seed     uint64 `json:"seed"`
	Sites    int    `json:"sites"`
	// Seconds is how long costs were counted: the duration less the first window.
	Seconds int `json:"measured_s"`
	// Sweep is the setting that this run had, if it was one of a sweep.
	Sweep *Setting `json:"sweep,omitempty"`

	// Quality is that of the first policy that ran the engine, if any did.
	*Quality
	Policies map[string]Outcome `json:"policies"`
}

// An Outcome is how one policy did. A baseline gives no answers to rate.
type Outcome struct {
	cost.Cost
	*Quality
}

// Quality rates the answers of every zone and metric. What could not be measured is nil.
type Quality struct {
	Answers        int    `json:"answers"`
	Violations     int    `json:"violations"`
	FirstViolation string `json:"first_violation,omitempty"`
	// RefusedStreams counts the times that a node took a peer's frame for a bad one.
	RefusedStreams int `json:"refused_streams"`
	// WithinTolerance is a share of the answers after the first window that cover
	// any site, in the zones to which the tolerance applies.
	WithinTolerance *float64 `json:"within_tolerance"`
	// Coverage is the mean share, over all ticks, of the live and reachable sites
	// that the root's answer includes. A tick with no answer counts as 0.
	Coverage *float64 `json:"coverage"`
	Age      *Age     `json:"age_s"`
	// SurgeListed is the seconds from the start of a surge until the root lists its key.
	SurgeListed *float64 `json:"surge_listed_s"`
}

// Age is the seconds from a tick until the root has its answer.
type Age struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func newResult(t Trial, runs []run) *Result {
	s := t.Scenario
	r := &Result{
		Scenario: s.Name, Seed: t.Seed, Sites: len(s.Roster().Sites()), Seconds: (s.Duration - s.Window).Seconds(),
		Sweep: t.Setting, Policies: map[string]Outcome{},
	}
	for _, run := range runs {
		outcome := Outcome{Cost: run.Cost()}
		if c, ok := run.Baseline.(*cluster); ok {
			outcome.Quality = c.audit.finish()
		}
		if r.Policies[run.name] = outcome; r.Quality == nil {
			r.Quality = outcome.Quality
		}
	}
	return r
}

// Broken describes the first answer that broke the promise, or is nil if none did.
func (r *Result) Broken() error {
	for _, name := range Policies() {
		if q := r.Policies[name].Quality; q != nil && q.Violations > 0 {
			return fmt.Errorf("policy %s broke the promise in %d answers with seed %d, first: %s", name, q.Violations, r.Seed, q.FirstViolation)
		}
	}
	return nil
}

// Rate turns a total into one for each site and second.
func (r *Result) Rate(total uint64) float64 { return float64(total) / float64(r.Sites*r.Seconds) }

func ratio(part float64, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(rounded(part / float64(whole)))
}

func rounded(x float64) float64 { return math.Round(x*1e6) / 1e6 }
