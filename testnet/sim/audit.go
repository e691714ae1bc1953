package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/oracle"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// An audit is the job of a cluster that keeps metrics. It sees every answer, and rates them.
type audit struct {
	cluster *cluster
	oracle  *oracle.Oracle
	Quality
	tested, within int // of the answers to which the tolerance applies

	ticks map[int]*rootTick // by second, for as long as an answer may come
	// These sum up the root's ticks for which no more answers can come.
	shares float64
	count  int
	ages   []time.Duration
}

// A rootTick is who could have been in the root's answers for one second, and who was.
type rootTick struct {
	reachable []bool // by site: live, and on the larger side of any partition
	best      map[string]rootAnswer
}

// A rootAnswer is from the first host in rank, of the reachable ones that gave
// one. That is the answer which an asker ends up with.
type rootAnswer struct {
	rank  int
	share float64
	age   time.Duration
}

func newAudit(c *cluster) *audit {
	judge := oracle.New(c.scenario.Roster(), c.scenario.Routes(), c.specs, c.history)
	return &audit{cluster: c, oracle: judge, ticks: map[int]*rootTick{}}
}

func (a *audit) feed(n *node) {
	a.oracle.Closed(n.index, n.since, n.closed)
	if a.cluster.scenario.HasPackets() {
		n.feedSite()
		return
	}
	history := a.cluster.history
	for metric, w := range n.windows {
		in := &history.At(n.index, n.closed).Metrics[metric]
		switch w.Spec().Kind {
		case aggregate.Keyed:
			for _, count := range in.Keys {
				w.AddKey([]byte(history.Name(count.Key)), count.Amount)
			}
		case aggregate.Distribution:
			for _, sample := range in.Samples {
				w.Observe(sample)
			}
		default:
			for value, sum := range in.Sums[:min(len(in.Sums), len(w.Spec().Values))] {
				w.Add(value, sum)
			}
		}
		if in.Abstain {
			w.Abstain()
		}
	}
	if n.sampler != nil {
		n.sampleFlows(history.At(n.index, n.closed).Parts)
	}
}

func (n *node) sampleFlows(parts []workload.Part) {
	for _, part := range parts {
		n.sampler.Add(part.Flow, part.Bytes)
	}
	tick := workload.Tick(n.closed)
	sample := n.sampler.Close(int64(tick))
	for _, w := range n.windows {
		if w.Spec().Traffic {
			w.SetFlows(tick, sample)
		}
	}
}

func (a *audit) updates(frame *aggregate.Frame) int { return frame.Updates() }

// expect notes who is live and reachable at a tick.
func (a *audit) expect(second int) {
	machines := a.cluster.machines
	sides, larger := map[string]int{}, machines[0]
	for _, m := range machines {
		if m.node == nil {
			continue
		}
		sides[side(m)]++
		if sides[side(m)] > sides[side(larger)] {
			larger = m
		}
	}
	t := &rootTick{reachable: make([]bool, len(machines)), best: map[string]rootAnswer{}}
	for i, m := range machines {
		t.reachable[i] = m.node != nil && m.reaches(larger)
	}
	a.ticks[second] = t
	a.retire(second - lateness)
}

func side(m *machine) string {
	if len(m.cuts) == 0 {
		return ""
	}
	return fmt.Sprint(m.cuts)
}

func (a *audit) retire(second int) {
	t := a.ticks[second]
	if t == nil {
		return
	}
	delete(a.ticks, second)
	for _, spec := range a.cluster.specs {
		if !spec.Due(workload.Tick(second)) {
			continue
		}
		answer, given := t.best[spec.Name]
		a.shares += answer.share
		a.count++
		if given {
			a.ages = append(a.ages, answer.age)
		}
	}
}

func (a *audit) take(answer *aggregate.Answer) {
	c, second := a.cluster, workload.SecondOf(answer.Tick)
	a.judge(answer)
	metric := slices.IndexFunc(c.specs, func(s aggregate.Spec) bool { return s.Name == answer.Metric })
	depth := c.specs[metric].Depth
	toleranceApplies := depth == nil || answer.Zone.Depth() <= *depth
	windowIsFull := second > c.scenario.Window.Seconds()
	if windowIsFull && answer.Sites > 0 && toleranceApplies {
		a.tested++
		if answer.WithinTolerance {
			a.within++
		}
	}
	if answer.Zone == dht.Root && answer.Host != "" { // a node that reaches no host has no answer to rate
		// A fast clock can answer for a tick before it has come.
		c.clock.At(time.Duration(second)*time.Second, func() { a.takeRoot(answer, metric) })
	}
}

// judge counts an answer's ranges, and whether it breaks the promise.
func (a *audit) judge(answer *aggregate.Answer) {
	a.Answers++
	verdict, broken := a.oracle.Judge(answer)
	if errors.Is(broken, oracle.ErrForgotten) {
		a.cluster.fail(broken)
		return
	}
	a.Ranges.of(answer).take(answer, verdict)
	for _, miss := range verdict.Misses {
		if broken == nil && miss.Limit == "" && !estimated(answer) {
			broken = errors.New(miss.What)
		}
	}
	if broken == nil {
		return
	}
	a.Violations++
	if a.Violations == 1 {
		a.FirstViolation = fmt.Sprintf("%s: %v", describe(answer), broken)
	}
}

func describe(a *aggregate.Answer) string {
	return fmt.Sprintf("%s in %s at %d s, from %s", a.Metric, a.Zone, workload.SecondOf(a.Tick), a.Host)
}

func (a *audit) takeRoot(answer *aggregate.Answer, metric int) {
	c, second := a.cluster, workload.SecondOf(answer.Tick)
	t := a.ticks[second]
	if t == nil || !t.reachable[c.named[answer.Host].index] {
		return
	}
	a.watchSurge(answer, &c.specs[metric])
	rank := slices.Index(c.shape.Rank(answer.Metric, dht.Root), answer.Host)
	if best, given := t.best[answer.Metric]; given && best.rank <= rank {
		return
	}
	var expected, covered float64
	for i, reachable := range t.reachable {
		if !reachable || c.history.At(i, second).Metrics[metric].Abstain {
			continue
		}
		expected++
		if answer.Coverage.Has(c.machines[i].site) {
			covered++
		}
	}
	share := 1.0 // of sites that all abstain
	if expected > 0 {
		share = covered / expected
	}
	t.best[answer.Metric] = rootAnswer{rank, share, c.clock.Now() - time.Duration(second)*time.Second}
}

func (a *audit) watchSurge(answer *aggregate.Answer, spec *aggregate.Spec) {
	c := a.cluster
	flows := c.scenario.Flows
	if flows == nil || flows.Surge == nil || a.SurgeListed != nil {
		return
	}
	key := spec.Key.Format(c.history.Name(workload.SurgeKey))
	if slices.ContainsFunc(answer.Top, func(k aggregate.KeyRange) bool { return k.Key == key }) {
		a.SurgeListed = new(rounded(c.clock.Now().Seconds() - float64(flows.Surge.At.Seconds())))
	}
}

// finish rates the whole run.
func (a *audit) finish() *Quality {
	last := a.cluster.scenario.Duration.Seconds()
	for second := last - lateness; second <= last; second++ {
		a.retire(second)
	}
	a.WithinTolerance, a.Coverage = ratio(float64(a.within), a.tested), ratio(a.shares, a.count)
	a.Age, a.RefusedStreams = newAge(a.ages), a.cluster.refused
	return new(a.Quality) // a copy, so that a result does not keep the cluster in memory
}
