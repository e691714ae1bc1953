package testnet_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
)

// A drill is a fault, what the answers come to while it lasts, and its end.
type drill struct {
	name       string
	begin, end func(*rehearsal)
	outcomes   []outcome
}

func heal(r *rehearsal) { r.must(r.Heal(r.ctx)) }

// processDrills and the others all hit the host of traffic's root, or its zone.
func processDrills() []drill {
	victim, rest := root(), []outcome{among(without(root()))}
	kill := func(r *rehearsal) { r.must(r.Kill(r.ctx, string(victim))) }
	restart := func(at testnet.Place) func(*rehearsal) {
		return func(r *rehearsal) {
			before := r.node(victim)
			r.restart(at, victim)
			if after := r.node(victim); after.PID == before.PID || at == testnet.SameAddress && after.Listen != before.Listen {
				r.Errorf("%+v came back as %+v", before, after)
			}
		}
	}
	drills := []drill{
		{"kill-same-address", kill, restart(testnet.SameAddress), rest},
		{"kill-new-address", kill, restart(testnet.NewAddress), rest},
		// Here gossip has had no time to miss the old node.
		{"restart-new-then-same-address", restart(testnet.NewAddress), restart(testnet.SameAddress), []outcome{among(sites)}},
	}
	if runtime.GOOS == "windows" {
		return drills
	}
	freeze := func(r *rehearsal) { r.must(r.Freeze(r.ctx, string(victim))) }
	return append(drills, drill{"freeze", freeze, func(r *rehearsal) { r.must(r.Thaw(r.ctx, string(victim))) }, rest})
}

func cutDrills() []drill {
	cut := func(cut testnet.Cut, name string) func(*rehearsal) {
		return func(r *rehearsal) { r.must(r.Partition(r.ctx, cut, name)) }
	}
	alone := []outcome{among(without(root())), among(dht.Set{root()})}
	return []drill{
		{"cut-zone", cut(testnet.BothWays, "west"), heal, []outcome{among(zone("east")), among(zone("west"))}},
		{"cut-outbound", cut(testnet.Outbound, string(root())), heal, alone},
		{"cut-inbound", cut(testnet.Inbound, string(root())), heal, alone},
	}
}

func hostDrills() []drill {
	skew := func(by time.Duration) func(*rehearsal) { return func(r *rehearsal) { r.skew(by, root()) } }
	delay := func(by time.Duration) func(*rehearsal) {
		return func(r *rehearsal) { r.must(r.Delay(r.ctx, by, string(root()))) }
	}
	undialable := func(r *rehearsal) { r.must(r.Partition(r.ctx, testnet.Dialling, string(root()))) }
	whole, rest := []outcome{among(sites)}, []outcome{among(without(root()))}
	return []drill{
		{"undialable", func(r *rehearsal) { undialable(r); r.awaitOtherRoot() }, heal, whole},
		{"clock-fast", skew(time.Hour), heal, rest},
		{"clock-slow", skew(-3 * time.Second), heal, rest},
		{"delay-100ms", delay(100 * time.Millisecond), heal, whole},
		{"delay-2s", delay(2 * time.Second), heal, rest},
	}
}

// awaitOtherRoot tells a failover from a fault that has had no effect.
func (r *rehearsal) awaitOtherRoot() {
	r.awaitAnswer(post{without(root())[0], "traffic", "/"}, func(a *treelinev1.Answer) bool { return a.GetHost() != string(root()) })
}

// awaitAnswer waits until the latest answer at a post is as wanted.
func (r *rehearsal) awaitAnswer(at post, wanted func(*treelinev1.Answer) bool) *treelinev1.Answer {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	for {
		r.mu.Lock()
		answer, changed := r.latest[at].Answer, r.changed
		r.mu.Unlock()
		if wanted(answer) {
			return answer
		}
		select {
		case <-changed:
		case <-ctx.Done():
			r.Fatalf("%v still has %v", at, answer)
		}
	}
}

func (r *rehearsal) run(drills []drill) {
	for _, d := range drills {
		r.Log(d.name)
		d.begin(r)
		r.await(d.outcomes...)
		d.end(r)
		r.awaitWhole()
	}
}

// TestAnswersStayTrueThroughFaults has the machine to itself and two clusters at
// most, since a starved node misses every deadline.
func TestAnswersStayTrueThroughFaults(t *testing.T) {
	t.Run("kills, freezes and cuts", func(t *testing.T) {
		t.Parallel()
		r := rehearse(t, "traffic", "top_dst")
		whole := time.Now()
		r.auditHistory(whole) // a read writes the last seconds, which the first kill would lose
		r.run(slices.Concat(processDrills(), cutDrills()))
		r.auditHistory(whole)
	})
	t.Run("an unfit root", func(t *testing.T) {
		t.Parallel()
		r := rehearse(t, "traffic", "top_dst")
		r.checkBadFaultsChangeNothing()
		r.checkTheAuditCanFail()
		whole := time.Now()
		r.run(hostDrills())
		r.auditHistory(whole)
	})
}

var faultFor = flag.Duration("fault", 15*time.Second, "how long each fault of BenchmarkRecovery lasts, at least")

// BenchmarkRecovery reports the longest time, over all nodes and runs, from a fault
// to answers that cover all that they can, and from its end to whole ones. The
// metrics tick every 1 s and every 5 s.
func BenchmarkRecovery(b *testing.B) {
	periods := map[string]string{"traffic": "1s", "top_dst": "1s", "top_src": "5s"}
	for _, d := range slices.Concat(processDrills(), cutDrills(), hostDrills()) {
		b.Run(d.name, func(b *testing.B) {
			r, longest := rehearse(b, "traffic", "top_dst", "top_src"), map[string]float64{}
			measure := func(phase string, act func(*rehearsal), length time.Duration, outcomes ...outcome) {
				r.pause(rand.N(5 * time.Second)) // so that it falls anywhere between two ticks
				began := time.Now()
				act(r)
				for metric, reached := range r.awaitSteady(began, began.Add(length), outcomes...) {
					unit := "s-" + phase + "/" + periods[metric]
					longest[unit] = max(longest[unit], reached.Sub(began).Seconds())
				}
			}
			for b.Loop() {
				measure("fault", d.begin, *faultFor, d.outcomes...)
				measure("end", d.end, 15*time.Second, among(sites))
			}
			b.ReportMetric(0, "ns/op")
			for unit, seconds := range longest {
				b.ReportMetric(seconds, unit)
			}
		})
	}
}

func (r *rehearsal) checkBadFaultsChangeNothing() {
	before := fmt.Sprint(r.Nodes())
	for want, err := range map[string]error{
		"name a site or a zone":  r.Kill(r.ctx),
		`no site or zone "eas"`:  r.Kill(r.ctx, "west", "eas"),
		`no site or zone ""`:     r.Kill(r.ctx, ""),
		"bad zone name":          r.Restart(r.ctx, testnet.NewAddress, "a b"),
		"needs two sides":        r.Partition(r.ctx, testnet.BothWays, "EAST/", "west"),
		`unknown cut "sideways"`: r.Partition(r.ctx, "sideways", "east"),
		"bad delay":              r.Delay(r.ctx, -time.Second, "east"),
		"bad skew":               r.Skew(r.ctx, -2*testnet.MaxSkew, "east"),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			r.Errorf("got %v, want %q", err, want)
		}
	}
	if after := fmt.Sprint(r.Nodes()); after != before {
		r.Errorf("%s became %s", before, after)
	}
}

func (r *rehearsal) checkTheAuditCanFail() {
	// These falsehoods may be true of a partial answer, or of a wide one.
	whole := r.awaitAnswer(post{root(), "top_dst", "/"}, func(a *treelinev1.Answer) bool {
		if int(a.GetCoverage().GetSites()) != len(sites) || len(a.GetTop()) == 0 {
			return false
		}
		total := a.GetValues()[0].GetRange()
		return total.GetLo() > 0.95*total.GetHi() && a.GetTop()[0].GetLo() > a.GetFloor()
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, falsify := range map[string]func(*treelinev1.Answer){
		"a site counted twice": func(a *treelinev1.Answer) { a.Values[0].Range.Lo *= 1.1 },
		"a site not named":     func(a *treelinev1.Answer) { a.Coverage.Missing = []string{"east/a"} },
		"a site too many":      func(a *treelinev1.Answer) { a.Coverage.Sites-- },
		"another tick":         func(a *treelinev1.Answer) { a.Time.Seconds-- },
		"a key left out":       func(a *treelinev1.Answer) { a.Top = a.GetTop()[1:] },
	} {
		answer := proto.CloneOf(whole)
		if falsify(answer); r.audit(answer) == nil {
			r.Errorf("%s passes the audit", name)
		}
	}
}
