// Package cases tests rules against the events that their author expects.
//
//	rules slow.rules
//
//	case a slow session is reported
//	10 Session client=10.0.0.7 rtt_ms=250
//	expect 10 Slow client=10.0.0.7 rtt_ms=250
//
//	case one at the limit is not
//	10 Session client=10.0.0.7 rtt_ms=200
//	expect nothing
//
// With no file after "rules", the rules themselves follow, up to the next case.
// The language's own behaviour is specified in this notation.
//
// The package owns the notation and the comparison. It runs each case in a fresh
// rules.Runner, and opens no file itself: the caller loads the rules that a case names.
package cases

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Case is some input events, and all that rules must derive from them.
type Case struct {
	File, Name string
	Line       int

	program          *lang.Program
	inputs, expected []lined
	expectsNothing   bool
}

type lined struct {
	event.Event
	line int
}

// A Mark says how an event stands to those expected.
type Mark string

// The marks.
const (
	Agreed     Mark = "as expected"
	Missing    Mark = "missing"
	Unexpected Mark = "unexpected"
	Misplaced  Mark = "out of order"
)

// A Row is one event of a Result.
type Row struct {
	Mark  Mark
	Event event.Event
	Line  int // at which it is expected, or 0
}

// A Result has the events that were derived, in their order, and among them those that were not.
type Result struct {
	Rows  []Row
	Costs []string // of the limits, which make the result unsure
}

// Passed reports whether just the expected events were derived, in their order.
func (r Result) Passed() bool {
	return r.Costs == nil && !slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Mark != Agreed })
}

// endOfTime is after the deadline of any match, even at the end of a chain of rules.
const endOfTime = event.MaxTime + lang.MaxRules*lang.MaxWithin

// Run gives fresh rules the case's events, and then lets time run on until no
// match waits. Events of a private type count only if the case expects one.
func (c *Case) Run(options rules.Options) (Result, error) {
	named := map[*event.Type]bool{}
	for _, ev := range c.expected {
		named[ev.Type] = true
	}
	var derived []event.Event
	replay := rules.Replay{Runner: rules.NewRunner(c.program, options, func(ev *event.Event) {
		if (!ev.Type.Private || named[ev.Type]) && len(derived) <= MaxEvents {
			derived = append(derived, *ev)
		}
	})}
	for _, ev := range c.inputs {
		if err := replay.Push(&ev.Event); err != nil {
			return Result{}, fmt.Errorf("%s:%d: %w", c.File, ev.line, err)
		}
	}
	replay.End(endOfTime)
	if len(derived) > MaxEvents {
		return Result{}, fmt.Errorf("%s:%d: the case derives more than %d events; give it fewer", c.File, c.Line, MaxEvents)
	}
	return Result{compare(derived, c.expected), replay.Counters().Costs()}, nil
}

func compare(derived []event.Event, expected []lined) (rows []Row) {
	unmet := map[string][]int{} // the lines that expect an event
	for _, ev := range expected {
		unmet[ev.String()] = append(unmet[ev.String()], ev.line)
	}
	latest := 0
	for _, ev := range derived {
		row, text := Row{Mark: Unexpected, Event: ev}, ev.String()
		if lines := unmet[text]; len(lines) > 0 {
			row.Mark = Agreed
			row.Line = lines[0]
			unmet[text] = lines[1:]
			latest = max(latest, row.Line)
			if row.Line < latest {
				row.Mark = Misplaced
			}
		}
		rows = append(rows, row)
	}
	for _, ev := range expected {
		if lines := unmet[ev.String()]; len(lines) > 0 && ev.line >= lines[0] {
			rows = append(rows, Row{Missing, ev.Event, ev.line})
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Event.Time, b.Event.Time) })
	return rows
}
