package rules

import (
	"fmt"

	"github.com/treeline-net/treeline/node/rules/event"
)

// A Replay takes a Runner through a list of events, as event.Parse gives them.
type Replay struct {
	*Runner
	now event.Time
}

// Push takes the next event. One with no type only moves time on, and so brings
// out all that was derived before it.
func (r *Replay) Push(ev *event.Event) error {
	if ev.Time < r.now {
		const outOfOrder = "its time, %s, is earlier than the %s before it; sort the events by time"
		return fmt.Errorf(outOfOrder, ev.Time.Text(), r.now.Text())
	}
	r.now = ev.Time
	if ev.Type == nil {
		r.Advance(r.now - 1)
		return nil
	}
	return r.Runner.Push(ev)
}

// End says that no more events will come, and lets time run to the last of them,
// or on to until. It returns that time.
func (r *Replay) End(until event.Time) event.Time {
	r.now = max(r.now, until)
	r.Advance(r.now)
	return r.now
}

// Costs says in words what the limits have cost, with the way out of each.
func (c Counters) Costs() (costs []string) {
	for _, cost := range []struct {
		count uint64
		text  string
	}{
		{c.Unheld, "events or waiting matches that there was no room to hold: %d; shorten WITHIN, or narrow WHERE"},
		{c.CutShort, "searches that were cut short: %d; join the pattern's events with = in WHERE, or shorten WITHIN"},
		{c.Dropped, "derived events past the limit of one instant: %d; use SELECT FIRST, SELECT LAST or CONSUME"},
		{c.Unswitched, "changes of context in partitions that there was no room for: %d; " +
			"partition by a field with fewer values"},
		{c.Withheld, "matches withheld, as an event that breaks their NOT may have been missed: %d"},
	} {
		if cost.count > 0 {
			costs = append(costs, fmt.Sprintf(cost.text, cost.count))
		}
	}
	return costs
}
