package rules_test

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A twin does what docs/reference/rule-language.md says, in the plainest way. It keeps every
// event, tries every combination, and shares no code with the engine.
type twin struct {
	program *lang.Program
	begun   map[where]lang.Contexts // other than the default
	windows map[ruleAt]*window      // that are open
	waiting []match                 // in the order of their selection

	now     event.Time
	instant []*event.Event // the input events of now, and then those derived so far
	changes []ruleAt       // that rules have made now
	derived []event.Event
	seen    map[string]int // how often each feature of the language had an effect
}

// A where has contexts of its own.
type where struct {
	scope     lang.Scope
	place     string
	partition event.Value
}

type ruleAt struct {
	*lang.Rule
	where
}

// A window has all that a rule has seen since one of its contexts began to hold.
type window struct {
	ruleAt
	events   []*event.Event // in order of arrival
	consumed map[*event.Event]bool
	members  []member
}

func runTwin(program *lang.Program, events []event.Event, end event.Time) *twin {
	t := &twin{program: program, begun: map[where]lang.Contexts{}, windows: map[ruleAt]*window{}, seen: map[string]int{}}
	for {
		t.now, t.instant, t.changes = end+1, nil, nil
		if len(events) > 0 {
			t.now = events[0].Time
		}
		for _, m := range t.waiting {
			t.now = min(t.now, m.due())
		}
		if t.now > end {
			return t
		}
		for ; len(events) > 0 && events[0].Time == t.now; events = events[1:] {
			t.instant = append(t.instant, &events[0])
		}
		slices.SortStableFunc(t.instant, byPlace)
		for _, r := range program.Rules {
			t.run(r)
		}
		t.changeContexts()
	}
}

func byPlace(a, b *event.Event) int { return strings.Compare(a.Place(), b.Place()) }

func (t *twin) note(feature string, happened bool) {
	if happened {
		t.seen[feature]++
	}
}

// run gives a rule its turn in the present instant.
func (t *twin) run(r *lang.Rule) {
	before := len(t.instant)
	for _, ev := range t.instant {
		place, sees := placeOf(r.Scope, ev)
		at := ruleAt{r, where{r.Scope, place, ev.Partition}}
		if !sees || !t.runs(at) {
			continue
		}
		if t.windows[at] == nil {
			t.windows[at] = &window{ruleAt: at, consumed: map[*event.Event]bool{}}
		}
		w := t.windows[at]
		w.events = append(w.events, ev)
		if r.Aggregated {
			t.aggregate(w, ev)
		} else {
			t.complete(w, ev)
		}
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(m match) bool {
		if m.Rule != r || m.due() != t.now {
			return false
		}
		open, stands := t.windows[m.ruleAt] == m.window, t.stands(m)
		t.note("a window closes on a waiting match", !open && stands)
		t.note("a waiting match is undone", open && !stands)
		t.note("a waiting match fires", open && stands)
		if open && stands {
			t.fire(m)
		}
		return true
	})
	slices.SortStableFunc(t.instant[before:], byPlace)
	for _, ev := range t.instant[before:] {
		t.derived = append(t.derived, *ev)
	}
}

// placeOf is the site or zone in which the rules of a scope see an event, if they do.
func placeOf(scope lang.Scope, ev *event.Event) (place string, sees bool) {
	place = ev.Place()
	switch {
	case !scope.Across, ev.Type.Fields[ev.Type.Place].Name == "zone": // only its own scope reads such a type
		return place, true
	case scope.Zone != "":
		return string(scope.Zone), inZone(place, string(scope.Zone))
	case strings.Contains(place, "/"):
		return path.Dir(place), true
	}
	return "/", true
}

func (t *twin) runs(at ruleAt) bool {
	return at.In == 0 || at.In&cmp.Or(t.begun[at.where], lang.Default) != 0
}

func (t *twin) fire(m match) {
	t.noteFired(m)
	if m.Action != lang.Derive {
		t.changes = append(t.changes, m.ruleAt)
		return
	}
	fields := m.values(m.alternative.Outputs)
	if m.place != "" {
		fields[m.Derives.Place] = event.TextOf(m.place)
	}
	t.instant = append(t.instant, &event.Event{Type: m.Derives, Time: t.now, Partition: m.partition, Fields: fields, Rule: m.Index})
}

func (t *twin) changeContexts() {
	for _, c := range t.changes {
		was := t.begun[c.where]
		next := was | c.Target
		switch c.Action {
		case lang.Terminate:
			next = was &^ c.Target
		case lang.Switch:
			next = was&^cmp.Or(c.In, was) | c.Target
		}
		next &^= lang.Default
		t.begun[c.where] = next
		t.note([...]string{lang.Initiate: "INITIATE", lang.Terminate: "TERMINATE", lang.Switch: "SWITCH"}[c.Action], next != was)
		t.note("contexts overlap", next&(next-1) != 0)
	}
	maps.DeleteFunc(t.windows, func(at ruleAt, _ *window) bool { return !t.runs(at) })
}
