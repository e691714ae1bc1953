package node_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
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
	if _, err := r.Client.RecordEvents(t.Context(), &treelinev1.RecordEventsRequest{Events: []*treelinev1.Event{event}}); err != nil {
		t.Fatal(err)
	}
}

// An eventWatcher keeps the type and the first field of each event that it has read.
type eventWatcher struct {
	t    *testing.T
	next func() (*treelinev1.EventTick, error, bool)
	seen []string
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

func (w *eventWatcher) untilSeen(event string) {
	w.t.Helper()
	w.until(func(*treelinev1.EventTick) bool { return slices.Contains(w.seen, event) })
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
	rank := dht.NewShape(roster).Rank(placement.Tree("calls"), dht.Root)
	caller := start(t, configOf(t, rank[2], nil))
	caller.applyRules(t, "calls", calls)
	hostConfig := configOf(t, rank[0], caller)
	hostConfig.Data = t.TempDir()
	host, replier := start(t, hostConfig), start(t, configOf(t, rank[1], caller))

	w := caller.watchEvents(t, &treelinev1.WatchEventsRequest{Rules: "Calls"})
	w.untilSure(3)
	caller.recordEvent(t, "Call", 1)
	caller.recordEvent(t, "Call", 2)
	replier.recordEvent(t, "Reply", 1)
	w.untilSeen("Unanswered2")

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
	caller.recordEvent(t, "Call", 3)
	caller.recordEvent(t, "Call", 4)
	replier.recordEvent(t, "Reply", 4)
	w.untilSeen("Answered4")
	w.until(func(*treelinev1.EventTick) bool {
		list, err := replier.ListRules(t.Context(), &treelinev1.ListRulesRequest{})
		return err == nil && list.GetFiles()[0].GetCounters().GetWithheld() == 1
	})

	if host = start(t, hostConfig); host.Rules().Current().Find("calls") == nil {
		t.Error("the rules did not survive a restart")
	}
	if sure := w.untilSure(3); sure.Gap == nil || !sure.Gap.After.AsTime().Before(moved.GetTime().AsTime()) {
		t.Errorf("the gap that ends with %v leaves out %v", sure, moved)
	}
	caller.recordEvent(t, "Call", 5)
	if w.untilSeen("Unanswered5"); strings.Join(w.seen, " ") != "Answered1 Unanswered2 Answered4 Unanswered5" {
		t.Errorf("got %q", w.seen)
	}
	if list, err := replier.ListRules(t.Context(), &treelinev1.ListRulesRequest{}); err != nil || list.GetFiles()[0].GetCounters().GetWithheld() == 0 {
		t.Errorf("a counter fell when its vertex moved away: %v, %v", list, err)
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
