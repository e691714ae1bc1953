package rulebench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

const (
	windows       = 30
	windowSeconds = 15 * 60
)

// inEachWindow is three patterns and an aggregate. Each window derives its own events by them.
var inEachWindow = []service{braking, slowLane, weaving, tailgating}

// An overlap is a way to lay out the windows.
type overlap struct {
	apart  int // seconds from the start of one to that of the next
	common int // how many of a window's rules ask the same of their events as the other windows' do
}

func sharingWorkloads(config Config) (all []workload) {
	for i, o := range []overlap{{30, 4}, {30, 3}, {30, 2}, {30, 0}, {60, 4}, {300, 4}} {
		name := fmt.Sprintf("%d s apart, %d of %d in common", o.apart, o.common, len(inEachWindow))
		r := road{config.Seed, max(config.Segments/10, 1), (windows-1)*o.apart + windowSeconds, 0.25}
		all = append(all, workload{
			Result:   Result{Benchmark: Sharing, Workload: name, Headline: i == 0},
			source:   o.source(),
			traffic:  func(program *lang.Program) []event.Event { return o.traffic(program, r) },
			baseline: &rules.Options{NoSharing: true},
		})
	}
	return all
}

func (o overlap) source() string {
	var b strings.Builder
	contexts := []string{"idle"}
	for n := range windows {
		context := fmt.Sprint("window", n)
		contexts = append(contexts, context)
		fmt.Fprintf(&b, "INITIATE CONTEXT %s PATTERN Open o WHERE o.number = %d;\n", context, n)
		fmt.Fprintf(&b, "TERMINATE CONTEXT %s PATTERN Close c WHERE c.number = %d;\n", context, n)
		for i, s := range inEachWindow {
			// A few milliseconds leave a rule with as much work, but none that it can share.
			// The rules differ in cost, so they take turns at that.
			longer := 0
			if (i+n)%len(inEachWindow) >= o.common {
				longer = 1 + n
			}
			s.contexts = context
			b.WriteString(s.write(fmt.Sprint(n), longer))
		}
	}
	return positionEvent + "EVENT Open(number int, seg int); EVENT Close(number int, seg int);\n" +
		"CONTEXTS " + strings.Join(contexts, ", ") + " PARTITION BY seg;\n" + b.String()
}

// traffic is the road's, with the events that open and close each window in each segment.
func (o overlap) traffic(program *lang.Program, r road) []event.Event {
	events := r.traffic(program)
	for seg := range r.segments {
		for n := range windows {
			events = append(events,
				newEvent(program.Type("Open"), n*o.apart, integer(n), integer(seg)),
				newEvent(program.Type("Close"), n*o.apart+windowSeconds, integer(n), integer(seg)))
		}
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return cmp.Compare(a.Time, b.Time) })
	return events
}
