package node_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

func (r *running) applyRules(t *testing.T, name, source string) {
	t.Helper()
	if _, err := r.ApplyRules(t.Context(), &treelinev1.ApplyRulesRequest{Files: []*treelinev1.RuleFile{{Name: name, Source: source}}}); err != nil {
		t.Fatal(err)
	}
}

func (r *running) recordEvent(t *testing.T, name string, n int64) {
	t.Helper()
	event := &treelinev1.Event{Type: name, Fields: []*treelinev1.Field{api.NewField("n", n)}}
	if _, err := r.RecordEvents(t.Context(), &treelinev1.RecordEventsRequest{Events: []*treelinev1.Event{event}}); err != nil {
		t.Fatal(err)
	}
}

// An eventWatcher keeps the type and the first field of each event that it has read.
type eventWatcher struct {
	t       *testing.T
	next    func() (*treelinev1.EventTick, error, bool)
	seen    []string
	second  int64 // of the last tick
	skipped bool  // that tick did not follow the one before
}

func (r *running) watchEvents(t *testing.T, request *treelinev1.WatchEventsRequest) *eventWatcher {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	next, stop := iter.Pull2(r.WatchEvents(ctx, request))
	t.Cleanup(func() { cancel(); stop() })
	return &eventWatcher{t: t, next: next}
}

func (w *eventWatcher) until(wanted func(*treelinev1.EventTick) bool) *treelinev1.EventTick {
	w.t.Helper()
	for {
		tick, err, _ := w.next()
		if err != nil {
			w.t.Fatalf("%v, after %q", err, w.seen)
		}
		second := tick.GetTime().GetSeconds()
		w.second, w.skipped = second, second != w.second+1
		for _, e := range tick.GetEvents() {
			w.seen = append(w.seen, e.GetType()+string(rune('0'+e.GetFields()[0].GetInt())))
		}
		if wanted(tick) {
			return tick
		}
	}
}

func (w *eventWatcher) untilSure(sites uint32) *treelinev1.EventTick {
	w.t.Helper()
	return w.until(func(tick *treelinev1.EventTick) bool {
		return tick.GetCoverage().GetSites() == sites && (tick.Gap == nil || tick.Gap.Through != nil)
	})
}

// lost reports whether the last tick lacks a live site, or came after a skip.
func (w *eventWatcher) lost(tick *treelinev1.EventTick, live uint32) bool {
	return w.skipped || tick.GetCoverage().GetSites() < live
}

// disturbed is lost, or in a gap that no dead site explains.
func (w *eventWatcher) disturbed(tick *treelinev1.EventTick, live uint32) bool {
	return w.lost(tick, live) || tick.Gap != nil && tick.Gap.Through == nil && tick.GetCoverage().GetExpected() == live
}

// expect records some events, and wants just these to be derived. A site that is late
// with a tick loses that tick's, and says so. Only then are they recorded again, until
// the watch's deadline. No loss excuses an event that is not wanted.
func (w *eventWatcher) expect(live uint32, record func(), want ...string) (atFirstTry bool) {
	w.t.Helper()
	defer func() { w.seen = nil }()
	for try := 1; ; try++ {
		record()
		tick := w.until(func(tick *treelinev1.EventTick) bool {
			return w.disturbed(tick, live) || slices.Contains(w.seen, want[len(want)-1])
		})
		if !w.disturbed(tick, live) {
			if !slices.Equal(w.seen, want) {
				w.t.Errorf("got %q, want %q", w.seen, want)
			}
			return try == 1
		}
		w.t.Logf("try %d for %q ended with %v", try, want, tick)
		w.outlast(live)
		if slices.ContainsFunc(w.seen, func(event string) bool { return !slices.Contains(want, event) }) {
			w.t.Errorf("got %q over a loss, want no more than %q", w.seen, want)
		}
		w.seen = nil
	}
}

// outlast waits until nothing that has been recorded or lost can bear on a match.
func (w *eventWatcher) outlast(live uint32) {
	w.t.Helper()
	const within = 3 // seconds, as in the rules
	through := time.Now().Unix() + within + 1
	w.until(func(tick *treelinev1.EventTick) bool {
		if w.lost(tick, live) {
			through = max(through, w.second+within+1)
		}
		return w.second >= through && !w.disturbed(tick, live)
	})
}

const calls = `EVENT Call(n int); EVENT Reply(n int);
DERIVE Answered(c.n) PATTERN SEQ(Call c, Reply r) WHERE r.n = c.n WITHIN 3s ACROSS ZONE "/";
DERIVE Unanswered(c.n) PATTERN SEQ(Call c, NOT Reply r) WHERE r.n = c.n WITHIN 3s ACROSS ZONE "/";`

func TestRulesAcrossAZoneThroughTheDeathOfTheirHost(t *testing.T) {
	t.Parallel()
	roster, err := dht.NewRoster("east/a", "east/b", "west/c")
	if err != nil {
		t.Fatal(err)
	}
	rank := dht.NewShape(roster).Rank(aggregate.Tree{Rules: "calls"}.Label(), dht.Root)
	caller := start(t, configOf(t, rank[2], nil))
	caller.applyRules(t, "calls", calls)
	hostConfig := configOf(t, rank[0], caller)
	hostConfig.Data = t.TempDir()
	host, replier := start(t, hostConfig), start(t, configOf(t, rank[1], caller))

	w := caller.watchEvents(t, &treelinev1.WatchEventsRequest{Rules: "Calls"})
	w.untilSure(3)
	w.expect(3, func() {
		caller.recordEvent(t, "Call", 1)
		caller.recordEvent(t, "Call", 2)
		replier.recordEvent(t, "Reply", 1)
	}, "Answered1", "Unanswered2")

	late := replier.watchEvents(t, &treelinev1.WatchEventsRequest{Types: []string{"answered"}, Recent: true})
	if tick := late.until(func(tick *treelinev1.EventTick) bool { return len(tick.GetEvents()) > 0 }); !tick.GetRecent() || late.seen[0] != "Answered1" {
		t.Errorf("a late watcher first got %v", tick)
	}

	// The dead site may have had the reply to call 3.
	if err := host.stop(); err != nil {
		t.Fatal(err)
	}
	moved := w.until(func(tick *treelinev1.EventTick) bool { return tick.GetHost() == string(rank[1]) })
	if moved.Gap == nil || moved.Gap.Through != nil {
		t.Errorf("the first tick from the next host is in no gap: %v", moved)
	}
	withheld := func() uint64 {
		list, err := replier.ListRules(t.Context(), &treelinev1.ListRulesRequest{})
		if err != nil {
			t.Fatal(err)
		}
		return list.GetFiles()[0].GetCounters().GetWithheld()
	}
	before := withheld()
	once := w.expect(2, func() {
		caller.recordEvent(t, "Call", 3)
		caller.recordEvent(t, "Call", 4)
		replier.recordEvent(t, "Reply", 4)
	}, "Answered4")
	w.until(func(*treelinev1.EventTick) bool { return withheld() > before })
	if got := withheld() - before; once && got != 1 {
		t.Errorf("%d matches were withheld, want that of call 3", got)
	}

	if host = start(t, hostConfig); host.Parts().Rules.Current().Find("calls") == nil {
		t.Error("the rules did not survive a restart")
	}
	if sure := w.untilSure(3); sure.Gap == nil || !sure.Gap.After.AsTime().Before(moved.GetTime().AsTime()) {
		t.Errorf("the gap that ends with %v leaves out %v", sure, moved)
	}
	w.expect(3, func() { caller.recordEvent(t, "Call", 5) }, "Unanswered5")
	if withheld() <= before {
		t.Error("a counter fell when its vertex moved away")
	}

	if _, err := host.DeleteRules(t.Context(), &treelinev1.DeleteRulesRequest{Name: "calls"}); err != nil {
		t.Fatal(err)
	}
	for err == nil {
		_, err, _ = w.next()
	}
	if !strings.Contains(err.Error(), "have been deleted") {
		t.Errorf("the watch ended with %v", err)
	}
}

func TestRulesSetTheContextsOfMetrics(t *testing.T) {
	t.Parallel()
	config := configOf(t, "east/a", nil)
	config.Input = steady(t, 100)
	n := start(t, config)
	n.applyRules(t, "drill", `EVENT Drill(n int); CONTEXTS usual, drill;
		SWITCH CONTEXT drill PATTERN Drill d WHERE d.n = 1; SWITCH CONTEXT usual PATTERN Drill d WHERE d.n = 0;`)
	n.applySpecs(t, "{name: drilled, value: packets, window: 2s, every: 1s, only_in: drill}")
	for _, step := range []struct {
		drill          int64
		sites, dormant uint32
	}{{0, 0, 1}, {1, 1, 0}, {0, 0, 1}} {
		n.recordEvent(t, "Drill", step.drill)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		for answer, err := range n.Watch(ctx, &treelinev1.QueryRequest{Metric: "drilled"}) {
			if err != nil {
				t.Fatalf("%+v: %v", step, err)
			}
			if c := answer.GetCoverage(); c.GetSites() == step.sites && c.GetDormant() == step.dormant {
				break
			}
		}
		cancel()
	}
}
