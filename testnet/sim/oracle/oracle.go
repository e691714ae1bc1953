// Package oracle holds answers to the promise. It works out the exact values from
// the workload alone, and shares no arithmetic with the engine.
package oracle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// ErrForgotten is no violation: the answer came too late to be judged.
var ErrForgotten = errors.New(
	"an answer is older than the input that the simulator keeps; use faster links or less clock skew")

// silence is the seconds after which a host that gives no answers may lose its ledger.
const silence = 10

// An Oracle judges the answers of one cluster.
type Oracle struct {
	sites   dht.Set
	index   map[dht.Site]int
	specs   []aggregate.Spec
	history *workload.History
	lives   [][]span // by site: the seconds that each of its processes has closed
	ledgers map[voice]*ledger
}

// A voice is one host's answers for a topic. Those of two hosts can differ by most
// of their sites, so each has its own ledger.
type voice struct {
	aggregate.Topic
	host dht.Site
}

// A span is the seconds after from, up to and including to.
type span struct{ from, to int }

func (s span) has(second int) bool { return s.from < second && second <= s.to }

// New returns an oracle for sites that have closed no tick.
func New(sites dht.Set, specs []aggregate.Spec, history *workload.History) *Oracle {
	o := &Oracle{
		sites: sites, index: map[dht.Site]int{}, specs: specs, history: history,
		lives: make([][]span, len(sites)), ledgers: map[voice]*ledger{},
	}
	for i, site := range sites {
		o.index[site] = i
	}
	return o
}

// Closed notes that a site has closed a second, and has seen all those after since.
func (o *Oracle) Closed(site, since, second int) {
	if lives := o.lives[site]; len(lives) > 0 && lives[len(lives)-1].from == since {
		lives[len(lives)-1].to = second
	} else {
		o.lives[site] = append(lives, span{since, second})
	}
}

// Judge says how an answer, as its host gave it, breaks the promise, or returns nil.
func (o *Oracle) Judge(a *aggregate.Answer) error {
	metric := slices.IndexFunc(o.specs, func(s aggregate.Spec) bool { return s.Name == a.Metric })
	spec := &o.specs[metric]
	windows, err := o.windows(a, metric)
	if err != nil {
		return err
	}
	second, l := workload.SecondOf(a.Tick), o.ledgers[voice{a.Topic, a.Host}]
	if l == nil {
		maps.DeleteFunc(o.ledgers, func(v voice, l *ledger) bool { return v.Topic == a.Topic && l.second < second-silence })
		l = &ledger{history: o.history, metric: metric}
		o.ledgers[voice{a.Topic, a.Host}] = l
	}
	l.second = second
	l.move(windows)
	if err := judgeValues(a, l.values(spec)); err != nil || spec.Kind != aggregate.Keyed {
		return err
	}
	return o.judgeKeys(a, spec, &l.Keys)
}

// windows gives the seconds that each covered site had in its window.
func (o *Oracle) windows(a *aggregate.Answer, metric int) (map[int]span, error) {
	second := workload.SecondOf(a.Tick)
	from := max(second-workload.Span(&o.specs[metric]), 0)
	if !o.history.Remembers(from) {
		return nil, ErrForgotten
	}
	windows := make(map[int]span, len(a.Coverage))
	for _, name := range a.Coverage {
		site, known := o.index[name]
		if !known || !a.Zone.MayHold(name) || a.Missing.Has(name) {
			return nil, fmt.Errorf("it covers %s, which is missing or not in the zone", name)
		}
		life := slices.IndexFunc(o.lives[site], func(s span) bool { return s.has(second) })
		if life < 0 || o.history.At(site, second).Metrics[metric].Abstain {
			return nil, fmt.Errorf("it covers %s, which has no value for that tick", name)
		}
		windows[site] = span{max(from, o.lives[site][life].from), second}
	}
	if len(windows) != len(a.Coverage) || len(windows) != a.Sites {
		return nil, fmt.Errorf("it counts %d sites, and names %d, of which %d differ", a.Sites, len(a.Coverage), len(windows))
	}
	return windows, nil
}

func judgeValues(a *aggregate.Answer, exact map[string]float64) error {
	for _, v := range a.Values {
		switch value, exists := exact[v.Name]; {
		case !v.Known:
		case !exists || a.Sites == 0:
			return fmt.Errorf("it gives %s, which cannot be known", v.Name)
		case value < v.Lo || v.Hi < value:
			return fmt.Errorf("%s is %.10g, outside [%.10g, %.10g]", v.Name, value, v.Lo, v.Hi)
		}
	}
	return nil
}

// judgeKeys holds every key to its range, or else to the floor.
func (o *Oracle) judgeKeys(a *aggregate.Answer, spec *aggregate.Spec, exact *workload.Tally) error {
	// Keys under the floor and under every listed range need no name.
	least := a.Floor
	for _, k := range a.Top {
		if k.Lo > 0 {
			least = min(least, k.Lo-1)
		}
		least = min(least, k.Hi)
	}
	heavy := map[string]uint64{}
	for _, count := range exact.Counts() {
		if count.Amount > least {
			heavy[spec.Key.Format(o.history.Name(count.Key))] = count.Amount
		}
	}
	for _, k := range a.Top {
		if amount, found := heavy[k.Key]; !found && k.Lo > 0 {
			return fmt.Errorf("key %s is under %v", k.Key, k.Range)
		} else if amount < k.Lo || k.Hi < amount {
			return fmt.Errorf("key %s is %d, outside %v", k.Key, amount, k.Range)
		}
		delete(heavy, k.Key)
	}
	heaviest, most := "", a.Floor
	for key, amount := range heavy {
		if amount > most || amount == most && key < heaviest {
			heaviest, most = key, amount
		}
	}
	if most > a.Floor {
		return fmt.Errorf("key %s is %d, but is not listed over the floor of %d", heaviest, most, a.Floor)
	}
	return nil
}
