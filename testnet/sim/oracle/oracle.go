// Package oracle holds answers to the promise: each range contains the traffic that
// passed the covered sites, each packet once. It knows only what passed where and when,
// and shares no arithmetic with the engine.
//
// An answer with a lag may count each packet up to that much later than it passed.
// Its ranges must then reach some amount that such delays can give. No delay changes
// what a steady flow adds to a window, so those flows are held to that, give or take
// the packet or the millisecond that each end of the window cuts.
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

// silence is the seconds after which a host that gives no answers may lose its ledgers.
const silence = 10

// An Oracle judges the answers of one cluster.
type Oracle struct {
	index   map[dht.Site]int
	shape   *dht.Shape
	routes  []workload.Route
	through [][]int // by site: the routes that pass it
	specs   []aggregate.Spec
	history *workload.History
	lives   [][]span // by site: the seconds that each of its processes has closed
	books   map[voice]*book
}

// A voice is one host's answers for a topic. Those of two hosts can differ by most
// of their sites, so each has its own book.
type voice struct {
	aggregate.Topic
	host dht.Site
}

// A book has the ledgers behind a voice's last answer. Only one with a lag needs the second.
type book struct {
	second      int
	least, most ledger
}

// A span is the seconds after from, up to and including to.
type span struct{ from, to int }

func (s span) has(second int) bool { return s.from < second && second <= s.to }

// New returns an oracle for sites that have closed no tick.
func New(roster dht.Roster, routes []workload.Route, specs []aggregate.Spec, history *workload.History) *Oracle {
	sites := roster.Sites()
	o := &Oracle{
		index: map[dht.Site]int{}, shape: dht.NewShape(roster), routes: routes, through: make([][]int, len(sites)),
		specs: specs, history: history, lives: make([][]span, len(sites)), books: map[voice]*book{},
	}
	for i, site := range sites {
		o.index[site] = i
	}
	for i, route := range routes {
		for _, site := range route.Sites {
			o.through[site] = append(o.through[site], i)
		}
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

// A hearing is the judging of one answer.
type hearing struct {
	*Oracle
	answer *aggregate.Answer
	metric int
	window span        // of the metric, which may begin before the run
	since  map[int]int // by covered site: it has watched all the seconds after this one
}

// Judge holds each range of an answer, as its host gave it, to the traffic. The error
// says how the answer is wrong in any other way.
func (o *Oracle) Judge(a *aggregate.Answer) (Verdict, error) {
	h := &hearing{Oracle: o, answer: a}
	h.metric = slices.IndexFunc(o.specs, func(s aggregate.Spec) bool { return s.Name == a.Metric })
	h.window.to = workload.SecondOf(a.Tick)
	h.window.from = h.window.to - workload.Span(&o.specs[h.metric])
	if !o.history.Remembers(max(h.window.from-int(a.Lag), 0)) {
		return Verdict{}, ErrForgotten
	}
	if err := h.findCovered(); err != nil {
		return Verdict{}, err
	}
	verdict, err := h.compare(h.traffic(h.book(), int(a.Lag)))
	if len(verdict.Misses) > 0 {
		h.findLimits(verdict.Misses)
	}
	return verdict, err
}

func (h *hearing) findCovered() error {
	a, second := h.answer, h.window.to
	h.since = make(map[int]int, len(a.Coverage))
	for _, name := range a.Coverage {
		site, known := h.index[name]
		if !known || !a.Zone.MayHold(name) || a.Missing.Has(name) {
			return fmt.Errorf("it covers %s, which is missing or not in the zone", name)
		}
		life := slices.IndexFunc(h.lives[site], func(s span) bool { return s.has(second) })
		if life < 0 || h.history.At(site, second).Metrics[h.metric].Abstain {
			return fmt.Errorf("it covers %s, which has no value for that tick", name)
		}
		h.since[site] = h.lives[site][life].from
	}
	if len(h.since) != len(a.Coverage) || len(h.since) != a.Sites {
		return fmt.Errorf("it counts %d sites, and names %d, of which %d differ", a.Sites, len(a.Coverage), len(h.since))
	}
	return nil
}

func (h *hearing) book() *book {
	speaker, second := voice{h.answer.Topic, h.answer.Host}, h.window.to
	b := h.books[speaker]
	if b == nil {
		maps.DeleteFunc(h.books, func(v voice, b *book) bool { return v.Topic == speaker.Topic && b.second < second-silence })
		b = h.newBook()
		h.books[speaker] = b
	}
	b.second = second
	return b
}

func (h *hearing) newBook() *book {
	empty := ledger{history: h.history, metric: h.metric}
	return &book{least: empty, most: empty}
}

// traffic is the least and the most that a true count can be. With no lag they are one.
type traffic struct{ least, most *ledger }

// traffic moves a book to the answer's sites and window.
func (h *hearing) traffic(b *book, lag int) traffic {
	since := make(map[int]int, len(h.since)) // by route: some covered site has watched it from then
	for site, from := range h.since {
		for _, route := range h.through[site] {
			if other, seen := since[route]; !seen || from < other {
				since[route] = from
			}
		}
	}
	least := make(map[int]stretch, len(since))
	for route, from := range since {
		least[route], _ = h.counted(route, from, lag)
	}
	b.least.move(least)
	if lag == 0 {
		return traffic{&b.least, &b.least}
	}
	most := make(map[int]stretch, len(since))
	for route, from := range since {
		_, most[route] = h.counted(route, from, lag)
	}
	b.most.move(most)
	return traffic{&b.least, &b.most}
}

// counted gives the seconds of a route that must be in the window of a site which has
// watched it since then, and those that may be.
func (h *hearing) counted(route, since, lag int) (must, may stretch) {
	if lag > 0 && h.routes[route].Steady && since+lag <= h.window.from {
		return stretch{h.window, workload.Minus}, stretch{h.window, workload.Plus}
	}
	from := max(h.window.from, since)
	must.span, may.span = span{from, h.window.to - lag}, span{max(from-lag, 0), h.window.to}
	return must, may
}
