package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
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
	Policies map[string]Outcome `json:"policies,omitempty"`
	// Placements takes the place of both in a scenario of rules.
	Placements []Placed `json:"placements,omitempty"`
	// Membership is beside the policies' costs, and is the same for all.
	Membership gossip.Cost `json:"membership"`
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
	Ranges         Claims `json:"ranges"`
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

// Age is the seconds from a tick, or from an event, until the root has its answer.
type Age struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

// newAge sorts the times, and returns nil if there are none.
func newAge(times []time.Duration) *Age {
	slices.Sort(times)
	if len(times) == 0 {
		return nil
	}
	at := func(percent int) float64 { return rounded(times[(len(times)*percent+99)/100-1].Seconds()) }
	return &Age{at(50), at(99), at(100)}
}

// A Placed is how one policy of placement did on one kind of link, after the first window.
type Placed struct {
	Links  string `json:"links"`
	Policy string `json:"policy"`
	// At has the vertex of each rule, or nothing for one that runs at every site or in every zone.
	At []dht.Vertex `json:"at"`

	// These are as in a cost.Cost. An event counts on each link that it crosses.
	Bytes        uint64 `json:"bytes"`
	Messages     uint64 `json:"messages"`
	EventsSent   uint64 `json:"events_sent"`
	BusiestBytes uint64 `json:"busiest_bytes"`
	// Delay is from the time of a derived event until the root has the answer that shows it.
	Delay *Age `json:"delay_s"`

	// A Runner Derived so many events. The root has Shown these of them, and some Other ones.
	Derived int  `json:"derived"`
	Shown   int  `json:"shown"`
	Other   int  `json:"other"`
	Same    bool `json:"same"` // events, in the same order
	// At UnsureTicks a watcher is told that matches may have been missed. At
	// UntoldTicks it is not, and yet the events are not the Runner's.
	UnsureTicks    int `json:"unsure_ticks"`
	UntoldTicks    int `json:"untold_ticks"`
	RefusedStreams int `json:"refused_streams"`

	// remembers says that the rules have contexts or CONSUME. A missed event can then change
	// what they derive long afterwards, so a difference at a tick that was called sure is no fault.
	remembers bool
}

func newResult(t Trial, runs []run) *Result {
	s := t.Scenario
	r := &Result{
		Scenario: s.Name, Seed: t.Seed, Sites: len(s.Roster().Sites()), Seconds: (s.Duration - s.Window).Seconds(),
		Sweep: t.Setting, Policies: map[string]Outcome{}, Membership: membershipCost(s),
	}
	for _, run := range runs {
		outcome := Outcome{Cost: run.Cost()}
		if c, ok := run.Baseline.(*cluster); ok {
			outcome.Quality = c.audit.finish()
		}
		r.Policies[run.name] = outcome
		if r.Quality == nil {
			r.Quality = outcome.Quality
		}
	}
	return r
}

// Broken describes the first answer that broke the promise, or is nil if none did.
func (r *Result) Broken() error {
	for _, name := range Policies() {
		if q := r.Policies[name].Quality; q != nil && q.Violations > 0 {
			return fmt.Errorf("policy %s broke the promise in %d answers with seed %d, first: %s",
				name, q.Violations, r.Seed, q.FirstViolation)
		}
	}
	for _, p := range r.Placements {
		if p.UntoldTicks > 0 && !p.remembers {
			return fmt.Errorf("policy %s on %s links showed other events than a runner's, without warning, "+
				"at %d ticks with seed %d", p.Policy, p.Links, p.UntoldTicks, r.Seed)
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
