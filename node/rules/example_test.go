package rules_test

import (
	"fmt"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func Example() {
	program, err := lang.Parse("doors.rules", []byte(`
		EVENT Dusk(); EVENT Opened(door int); EVENT Closed(door int);
		CONTEXTS day, night;
		SWITCH CONTEXT night PATTERN Dusk;
		DERIVE LeftOpen(o.door)
		PATTERN SEQ(Opened o, NOT Closed c) WHERE c.door = o.door WITHIN 10s CONTEXT night;`))
	if err != nil {
		panic(err)
	}
	runner := rules.NewRunner(program, rules.Options{}, func(ev *event.Event) {
		fmt.Println(ev.Type.Name, ev.Fields[0], "at", ev.Time.Seconds())
	})
	push := func(second event.Time, name string, fields ...event.Value) {
		noSite := event.Value{}
		ev := program.Type(name).New(second*event.Second, append(fields, noSite))
		if err := runner.Push(&ev); err != nil {
			panic(err)
		}
	}
	push(1, "Opened", event.IntOf(1)) // by day
	push(2, "Dusk")
	push(3, "Opened", event.IntOf(2))
	push(4, "Opened", event.IntOf(3))
	push(9, "Closed", event.IntOf(2))
	runner.Advance(60 * event.Second)
	// Output: LeftOpen 3 at 14
}
