package web_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// A script is the ticks of a stage's rules, of which each watch gets all.
type script struct {
	mu    sync.Mutex
	start time.Time
	ticks []*treelinev1.EventTick
	files []*treelinev1.InstalledRules
}

func (s *script) at(second int) *timestamppb.Timestamp {
	return timestamppb.New(s.start.Add(time.Duration(second) * time.Second))
}

func (s *script) clock(second int) string { return s.at(second).AsTime().Format(time.TimeOnly) }

func (s *script) install(files ...*treelinev1.InstalledRules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = files
}

func (s *script) play(file string, second int, tick *treelinev1.EventTick) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tick.Rules, tick.Time, tick.Coverage = file, s.at(second), &treelinev1.Coverage{Sites: 3, Expected: 3}
	for _, event := range tick.GetEvents() {
		event.Time = tick.GetTime()
	}
	s.ticks = append(s.ticks, tick)
}

func (s *stage) Rules(context.Context, *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error) {
	s.rules.mu.Lock()
	defer s.rules.mu.Unlock()
	return &treelinev1.ListRulesResponse{Files: s.rules.files}, nil
}

func (s *stage) WatchEvents(ctx context.Context, _ *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error {
	for sent, polls := 0, time.Tick(50*time.Millisecond); ctx.Err() == nil; <-polls {
		s.rules.mu.Lock()
		ticks := s.rules.ticks
		s.rules.mu.Unlock()
		for ; sent < len(ticks); sent++ {
			if err := send(ticks[sent]); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// derived takes the names and values of fields in turn.
func derived(kind string, fields ...any) []*treelinev1.Event {
	event := &treelinev1.Event{Type: kind}
	for field := range slices.Chunk(fields, 2) {
		event.Fields = append(event.Fields, api.NewField(field[0].(string), field[1]))
	}
	return []*treelinev1.Event{event}
}

func installed(name string, problem *string) *treelinev1.InstalledRules {
	return &treelinev1.InstalledRules{File: &treelinev1.RuleFile{Name: name}, Problem: problem}
}

// undated is the list's text without dates, which it has only across midnight.
const undated = `document.querySelector("#events-panel").innerText.replace(/\s+/g, " ").replace(/\d\d-\d\d /g, "")`

func testEvents(t *testing.T, b *browser) {
	s := newStage(t)
	r := &s.rules
	r.play("edge", -60, &treelinev1.EventTick{Recent: true, Events: derived("Slow", "id", int64(1<<62+1), "name", markup, "rtt", nil, "site", "west/a")})
	r.play("edge", 0, &treelinev1.EventTick{Events: derived("Pair", "site", "west/a", "ok", false, "zone", "west")})
	r.play("late", -30, &treelinev1.EventTick{Recent: true, LeftOut: 1200, Events: derived("Door", "zone", "garage", "n", int64(0), "site", "east/c")})
	b.visit(s.URL)
	b.await(undated, fmt.Sprintf("%s Pair west site west/a ok false %s Left out There was no room for 1,200 more events of the rules “late” in this second. "+
		"%[2]s Door east/c zone garage n 0 %s Slow west/a id 4611686018427387905 name %s rtt absent Gaps are known from %[1]s",
		r.clock(0), r.clock(-30), r.clock(-60), markup))

	// A new watch repeats nothing, and new rows leave the focus where it is.
	b.focus(`#events li:last-child a`)
	s.CloseClientConnections()
	r.play("edge", 1, &treelinev1.EventTick{Events: derived("Next", "site", "west/b", "share", 1.0/12, "ms", 2000.0/3)})
	b.awaitText("#events", "Next west/b share 0.0833 ms 666.667")
	b.await(`document.querySelectorAll("#events li").length + "."`, "5.")
	b.press("Enter")
	b.await("location.hash", "#zone=west/a")

	r.play("edge", 2, &treelinev1.EventTick{Events: slices.Repeat(derived("Many", "site", "west/a"), 1000)})
	b.awaitText("#events-reach", "Only the newest 200 entries")
	b.await(`document.querySelectorAll("#events li").length + "."`, "200.")
}

func testSilence(t *testing.T, b *browser) {
	s := newStage(t)
	r := &s.rules
	r.install(installed("a", nil), installed("b", nil), installed("mute", nil), installed("later", new(markup)))
	b.visit(s.URL)
	b.awaitText("#events-state", "Waiting for the rules. Not running This node cannot run the rules “later”: "+markup)
	for _, file := range []string{"a", "b"} {
		r.play(file, 1, &treelinev1.EventTick{Gap: &treelinev1.Gap{After: r.at(0), Cause: "missing east/c"}})
	}
	b.await(undated, fmt.Sprintf("Gap Matches of the rules “a”, “b” may be missing after %s UTC. First cause: missing east/c.", r.clock(0)))
	b.awaitText("#events-state", "“mute”, so their events are not known")
	for _, file := range []string{"a", "b"} {
		r.play(file, 2, &treelinev1.EventTick{Gap: &treelinev1.Gap{After: r.at(0), Through: r.at(1), Cause: "missing east/c"}})
	}
	b.await(undated, fmt.Sprintf("%s Gap Matches of the rules “a”, “b” may have been missed after %s. First cause: missing east/c. No events to show.",
		r.clock(1), r.clock(0)))
	b.await(undated+`.includes("may be missing")`, "false")
}

func testContexts(t *testing.T, b *browser) {
	b.visit(newStage(t).URL + "#metric=fine")
	b.awaitText("#metric", "fine does not run at 4 sites, outside its contexts. The tolerance of fine in congested applies to 1 of 3 covered sites.")
	b.awaitText("#metric", "3 of 3 sites Dormant In congested")
}
