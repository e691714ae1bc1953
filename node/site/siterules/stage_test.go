package siterules

import (
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCatalog(t *testing.T) *catalog.Catalog {
	s := must(store.Open(t.TempDir(), "jp/a"))
	t.Cleanup(func() { _ = s.Close() })
	return catalog.New(must(ledger.Open(s)), slog.New(slog.DiscardHandler))
}

func apply(c *catalog.Catalog, nameAndSource ...string) (string, error) {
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

func ping(fields ...any) *treelinev1.Event {
	m := &treelinev1.Event{Type: "ping"}
	for pair := range slices.Chunk(fields, 2) {
		m.Fields = append(m.Fields, api.NewField(pair[0].(string), pair[1]))
	}
	return m
}

func derivedIn(out Outcome) (events []event.Event) {
	for _, file := range slices.Sorted(maps.Keys(out.Derived)) {
		events = append(events, out.Derived[file].Events...)
	}
	return events
}

func told(out Outcome) (events []string) {
	for _, ev := range derivedIn(out) {
		events = append(events, catalog.Decode(catalog.Encode(&ev)).String())
	}
	return events
}

func TestEvents(t *testing.T) {
	c := newCatalog(t)
	must(apply(c, "pings", pings))
	now := time.Unix(10, 0)
	waiting := &Events{Now: func() time.Time { return now }}
	stage := New("jp/a", c.Current(), waiting)
	add := func(events ...*treelinev1.Event) error { return waiting.Add(c.Current(), "jp/a", events) }
	for want, m := range map[string]*treelinev1.Event{
		`did you mean "Ping"?`: {Type: "Pong"},
		"declare the type":     {Type: "Session"},
		"it has a time":        {Type: "Ping", Time: timestamppb.Now()},
		"a whole number":       ping("n", "1"),
		"twice":                ping("n", int64(1), "n", int64(2)),
		"this node is jp/a":    ping("site", "jp/b"),
	} {
		if err := add(ping(), m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", m, err, want)
		}
	}
	now = time.Unix(10, 999_999_000)
	if err := add(ping("N", int64(1), "site", "JP/a"), ping("n", 2.0)); err != nil {
		t.Fatal(err)
	}
	got := slices.Concat(told(stage.Tick(Second{Tick: 11})), []string{"tick"}, told(stage.Tick(Second{Tick: 12})))
	if want := []string{`11 Pong n=1 site="jp/a"`, "tick", `11.000001 Pong n=2 site="jp/a"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	var err error
	for taken := 0; err == nil; taken += api.MaxEvents {
		if err = add(slices.Repeat([]*treelinev1.Event{ping()}, api.MaxEvents)...); (err != nil) != (taken+api.MaxEvents > MaxWaiting) {
			t.Fatalf("after %d events: %v", taken, err)
		}
	}
	if stage.Tick(Second{Tick: 13}); !errors.Is(err, ErrFull) || add(ping()) != nil {
		t.Errorf("a full second gave %v, or the next was full too", err)
	}
}

func TestSessionsMatterOnlyInTheirContextAndNotOverAGap(t *testing.T) {
	c := newCatalog(t)
	must(apply(c, "default", `CONTEXTS calm, congested;
		SWITCH CONTEXT congested PATTERN Congestion c WHERE c.state = "congested";
		DERIVE Lone(s.client, s.timed_out, s.rtt_ms) PATTERN SEQ(NOT Session, Session s) WITHIN 1s CONTEXT congested;`))
	stage := New("jp/a", c.Current(), nil)
	var got []string
	for tick := aggregate.Tick(1); tick <= 10; tick++ {
		if tick%2 == 0 {
			stage.EndSession(&flow.Session{Client: netip.MustParseAddrPort("192.0.2.1:9"), Closing: flow.Closing{flow.Timeout}})
		}
		second := Second{Tick: tick, EndsLost: tick == 5, Blind: tick == 7}
		if tick >= 3 {
			second.Congestion.State = congestion.Congested
		}
		got = append(got, told(stage.Tick(second))...)
	}
	lone := ` Lone client="192.0.2.1" timed_out=true rtt_ms=null site="jp/a"`
	if want := []string{"4" + lone, "10" + lone}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	// Two changes of state, and all the sessions but the first, which was never made.
	if counters := stage.Status()[c.Current().Files[0].Hash].Counters; counters.Withheld != 2 || counters.Events != 2+4 {
		t.Errorf("%+v", counters)
	}
}

// The file also reads a metric that is dormant, which is no lack of input.
func TestContextsAreUnsureOnlyWhileASwitchMayHaveBeenMissed(t *testing.T) {
	c := newCatalog(t)
	must(apply(c, "default", `EVENT Ping(n int); CONTEXTS usual, busy, odd;
		INITIATE CONTEXT busy PATTERN Ping p WITHIN 3s HAVING count(p) > 5;
		INITIATE CONTEXT odd PATTERN Ping p WHERE p.n = 1;
		DERIVE Load(t.lo) PATTERN Tick t WHERE t.metric = "fine" WITHIN 1h HAVING count(t) = 9;`))
	stage := New("jp/a", c.Current(), nil)
	dormant := aggregate.NewWindow(aggregate.Spec{Name: "fine", Window: time.Second, Every: time.Second, Values: []string{"n"}, OnlyIn: []string{"busy"}}, 0)
	for i, want := range []string{"usual busy odd", "usual busy", "usual busy", "usual busy", "", ""} {
		tick := aggregate.Tick(10 + i)
		dormant.SetContexts(tick, nil)
		dormant.Close(tick)
		out := stage.Tick(Second{Tick: tick, Windows: []*aggregate.Window{dormant}})
		if got := strings.Join(out.Unsure, " "); got != want || out.Derived[c.Current().Files[0].Hash].Lacking {
			t.Errorf("second %d: %q are unsure, want %q, and no input lacking: %+v", i, got, want, out.Derived)
		}
	}
}

// A site closes a second a little after its end, so a file can begin with a second that is already over.
func TestEventsRecordedBeforeAFileChangedAreInItsGap(t *testing.T) {
	const alone = "EVENT Ping(n int); DERIVE Alone(p.n) PATTERN SEQ(NOT Ping, Ping p) WITHIN 500ms;"
	c := newCatalog(t)
	must(apply(c, "default", pings))
	var now time.Time
	waiting := &Events{Now: func() time.Time { return now }}
	record := func(milli int64) {
		now = time.UnixMilli(milli)
		if err := waiting.Add(c.Current(), "jp/a", []*treelinev1.Event{ping("n", milli)}); err != nil {
			t.Fatal(err)
		}
	}
	stage := New("jp/a", c.Current(), waiting)
	stage.Tick(Second{Tick: 9})
	record(10_050)
	must(apply(c, "default", alone))
	stage.Follow(c.Current())
	stage.Tick(Second{Tick: 10})

	record(10_520)
	if out := stage.Tick(Second{Tick: 11}); told(out) != nil || !out.Derived[c.Current().Files[0].Hash].Lacking {
		t.Errorf("with an event that only the old file took: %q, %+v", told(out), out.Derived)
	}
	record(11_600)
	must(apply(c, "other", pings))
	stage.Follow(c.Current())
	if got := told(stage.Tick(Second{Tick: 12})); len(got) != 1 {
		t.Errorf("when another file is applied: %q", got)
	}
}
