package metric_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
)

const shop = `EVENT Order(who text, n int, wait float, late bool);
CONTEXTS Open, Busy;
DERIVE Sale(o.who, o.n, o.wait, o.late) PATTERN Order o;
DERIVE Again(b.who) PATTERN SEQ(Order a, Order b) WHERE a.who = b.who WITHIN 5s;
DERIVE PRIVATE Secret(o.who) PATTERN Order o;
DERIVE Anywhere(s.who) PATTERN Sale s ACROSS ZONE;
DERIVE Jam(c.state) PATTERN Congestion c WHERE c.state = "congested";
`

func (s *shelf) install(name, source string) {
	s.t.Helper()
	if _, err := s.rules.Apply(secret.Credential{}, []*treelinev1.RuleFile{{Name: name, Source: source}}); err != nil {
		s.t.Fatal(err)
	}
	s.rules.Refresh()
	s.Refresh()
}

// A counter is a site with rules, joined to its metrics as in a node.
type counter struct {
	*shelf
	site  *site.Site
	inbox *site.Inbox
	tick  aggregate.Tick
	blind bool
}

func newCounter(t *testing.T, specs string) *counter {
	c := &counter{shelf: newShelf(t), tick: firstTick}
	c.install("shop", shop)
	c.want(specs, "created")
	c.inbox = site.NewInbox("a", func() time.Time { return c.tick.Time() })
	var err error
	c.site, err = site.New(site.Config{Name: "a", Metrics: c.Current().Metrics, Rules: c.rules.Current(), Inbox: c.inbox})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// order takes who, n, wait and late, of which the last may be left out.
func (c *counter) order(values ...any) {
	e := &treelinev1.Event{Type: "Order"}
	for i, value := range values {
		e.Fields = append(e.Fields, api.NewField([]string{"who", "n", "wait", "late"}[i], value))
	}
	if err := c.inbox.AddEvents(c.rules.Current(), []*treelinev1.Event{e}); err != nil {
		c.t.Fatal(err)
	}
}

func (c *counter) pass(seconds int) {
	for range seconds {
		c.tick++
		if c.blind {
			c.site.Blind(c.tick)
		}
		c.site.Follow(c.Current().Metrics, c.rules.Current())
		c.site.Tick(c.tick)
	}
}

func (c *counter) expect(name, want string) {
	c.t.Helper()
	got := fmt.Sprint(c.cells(c.site, name))
	if answer := c.site.Window(c.Current().Find(name).Hash()).Answer("a"); answer.Sites == 0 {
		got = "missing"
	} else if answer.Warming > 0 {
		got = "warming"
	}
	if got != want {
		c.t.Errorf("%s at second %d: got %s, want %s", name, c.tick-firstTick, got, want)
	}
}

func TestEventsFeedEveryKindOfMetric(t *testing.T) {
	c := newCounter(t, strings.ReplaceAll(`
- {name: count, event: sale, T}
- {name: sums, event: Sale, value: [events, n, late], T}
- {name: by_who, event: Sale, key: who, T}
- {name: n_by_late, event: Sale, value: n, key: late, T}
- {name: share, event: Sale, kind: ratio, value: [late, events], T}
- {name: least, event: Sale, kind: min, value: wait, T}
- {name: bands, event: Sale, kind: distribution, value: wait, key: late, edges: [1], T}`, "T}", "window: 2s, every: 1s}"))
	c.pass(4)
	c.expect("count", "map[events:0]")
	c.order("Ann", int64(2), 0.25, true)
	c.order("Ann", int64(3), 1.5, false)
	c.order(nil)
	c.pass(2)
	c.expect("count", "map[events:3]")
	c.expect("sums", "map[events:3 late:1 n:5]")
	c.expect("by_who", "map[(absent):1 Ann:2]")
	c.expect("n_by_late", "map[false:3 true:2]")
	c.expect("share", "map[events:2 late:1 ratio:0.5]")
	c.expect("least", "map[min:0.25 samples:2]")
	c.expect("bands", "map[false: over 1:1 true: up to 1:1]")

	for _, n := range []int64{-1, 1e13} {
		c.pass(2)
		c.expect("sums", "map[events:0 late:0 n:0]")
		c.order("Bob", n, float64(n))
		c.pass(3)
		c.expect("sums", "map[events:1 late:0]")
		c.expect("n_by_late", "missing")
		c.expect("least", "missing")
	}
}

func TestEventsThatMayBeLackingAreNeverZero(t *testing.T) {
	c := newCounter(t, "[{name: sales, event: Sale, window: 2s}, {name: again, event: Again, window: 2s}]")
	recovers := func() {
		t.Helper()
		c.pass(2)
		c.expect("sales", "warming")
		c.pass(2)
		c.expect("sales", "map[events:0]")
		c.pass(3)
		c.expect("again", "warming") // its rule looks back 5 s
		c.pass(2)
		c.expect("again", "map[events:0]")
	}
	recovers()

	c.blind = true
	c.pass(2)
	c.expect("sales", "missing")
	c.blind = false
	recovers()

	c.tick++ // a second is skipped
	recovers()

	before := c.Current().Find("sales").Hash()
	if c.install("other", "DERIVE Sale(c.state) PATTERN Congestion c;"); c.Current().Find("sales").Hash() != before {
		t.Error("another file changed the metric")
	}
	if c.install("shop", strings.Replace(shop, "PATTERN Order o;", "PATTERN Order o WHERE o.n > 1;", 1)); c.Current().Find("sales").Hash() == before {
		t.Error("sites with other rules would be added up")
	}
	recovers()

	if err := c.book.Delete(ledger.Rules, "shop"); err != nil {
		t.Fatal(err)
	}
	c.rules.Refresh()
	c.Refresh()
	c.pass(9)
	c.expect("sales", "missing")
	if problem := c.Current().Find("sales").Problem; !strings.Contains(problem, `no rules are named "shop"`) {
		t.Errorf("the problem is %q", problem)
	}
	c.install("shop", shop)
	recovers()

	restarted := metric.NewCatalog(nil, c.book, c.rules, "", slog.New(slog.DiscardHandler))
	if restarted.Refresh(); restarted.Current().Find("sales").Hash() != before {
		t.Error("the same rules and spec give another hash")
	}
}

func TestMetricsOfEventsAreCheckedAgainstTheRules(t *testing.T) {
	s := newShelf(t)
	s.install("shop", shop)
	s.install("loop", `DERIVE Jam(t.lo, 1 AS events) PATTERN Tick t WHERE t.metric = "jams";`)
	for spec, want := range map[string]string{
		"a, event: Sales":                             `did you mean "Sale"`,
		"a, event: Sale, rules: shopp":                `did you mean "shop"`,
		"a, event: Sale, key: whoo":                   `did you mean "who"`,
		"a, event: Sale, value: event":                `did you mean "events"`,
		"a, event: Sale, value: who":                  "is text",
		"a, event: Sale, value: wait":                 "is a float",
		"a, event: Anywhere":                          "a metric is a sum over sites",
		"a, event: Order":                             "is an input of rules",
		"a, event: Secret":                            "is private",
		"a, event: Jam":                               "the rules loop and shop each derive Jam",
		"a, event: Jam, rules: loop":                  "is also a field",
		"jams, event: Jam, rules: loop":               "each would wait for the other",
		"fine, event: JAM, rules: Shop":               "created",
		"b, input: record, value: [rtt, retransmits]": "created",
	} {
		s.want("{name: "+spec+"}", want)
	}
	s.want(metric.Text(s.Current().Find("fine").Written), "unchanged")
	if _, err := s.Current().Find("fine").Points(nil); err == nil {
		t.Error("it takes recorded points")
	}
}

func TestFilesCannotWaitForEachOthersMetrics(t *testing.T) {
	s := newShelf(t)
	reads := func(metric string) string {
		return `DERIVE Seen(t.lo) PATTERN Tick t WHERE t.metric = "` + metric + `";`
	}
	s.install("one", reads("c"))
	s.install("two", reads("a"))
	s.install("three", reads("b"))
	s.want("{name: a, event: Seen, rules: one}", "created")
	s.want("{name: b, event: Seen, rules: two}", "created")
	s.want("{name: c, event: Seen, rules: three}", "each would wait for the other")

	s.install("one", reads("traffic"))
	s.want("{name: c, event: Seen, rules: three}", "created")
	if s.install("one", reads("c")); !strings.Contains(s.Current().Unusable["c"], "each would wait") || s.Current().Find("b") == nil {
		t.Errorf("after rules closed the circle: %q", s.Current().Unusable)
	}
}

func TestApplyWarnsOfContextsThatNoRulesHave(t *testing.T) {
	s := newShelf(t)
	s.install("shop", shop)
	applied, err := s.Apply(secret.Credential{}, read(t, "{name: a, value: bytes, only_in: [busy, floded], in_context: {congested: {tolerance: 1%}, bussy: {tolerance: 1%}}}"))
	if err != nil {
		t.Fatal(err)
	}
	if w := applied[0].GetWarnings(); len(w) != 2 || !strings.HasSuffix(w[0], `did you mean "busy"?`) || !strings.HasPrefix(w[1], `only_in: no rules at sites have the context "floded"`) {
		t.Errorf("got %q", w)
	}
}
