package siterules

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/site/flow"
)

func TestACapturesSessionsTimeOutButNoNotFiresOverLostOnes(t *testing.T) {
	program := must(lang.Parse("a", []byte(`DERIVE Lone(s.timed_out) PATTERN SEQ(NOT Session, Session s) WITHIN 1s;`)))
	var got []string
	o := ForRunner("a", rules.NewRunner(program, rules.Options{}, func(ev *event.Event) { got = append(got, ev.String()) }))
	for tick := aggregate.Tick(1); tick <= 6; tick++ {
		if tick%2 == 0 { // the server's FIN came second, and drew nothing
			o.EndSession(&flow.Session{
				Client: netip.MustParseAddrPort("192.0.2.1:9"), Closing: flow.Closing{flow.ClientFIN, flow.ServerFIN}, HasFINNoACK: true, FINNoACK: true,
			})
		}
		o.Tick(Second{Tick: tick, EndsLost: tick == 3})
	}
	if want := []string{`2 Lone timed_out=true site="a"`, `6 Lone timed_out=true site="a"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
