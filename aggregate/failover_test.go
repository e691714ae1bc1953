package aggregate

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// askingEngine is last in rank of three sites, and asks the first for the root's answers.
func askingEngine(t *testing.T) (e *Engine, host, next Stream) {
	roster, err := dht.NewRoster("a", "b", "c")
	if err != nil {
		t.Fatal(err)
	}
	view := dht.View{Shape: dht.NewShape(roster)}
	rank := view.Rank("sum", dht.Root)
	spec := Spec{Name: "sum", Window: time.Second, Every: time.Second, Values: []string{"bytes"}}
	e, err = NewEngine(Config{Site: rank[2], Specs: []Spec{spec}})
	if err != nil {
		t.Fatal(err)
	}
	e.SetView(view)
	e.Ask(spec.Tree().At(dht.Root))
	return e, Stream{Peer: rank[0]}, Stream{Peer: rank[1]}
}

func (out Output) frameOn(stream Stream) (frame Frame, sent bool) {
	for _, envelope := range out.Send {
		if envelope.Stream == stream {
			return envelope.Frame, true
		}
	}
	return frame, false
}

func TestScoutsGetAllTheirTimeHoweverLateTheyLeave(t *testing.T) {
	e, host, next := askingEngine(t)
	start := time.Unix(1000, 0)
	e.Step(start)
	left := start.Add(patience - time.Millisecond)
	if _, sent := e.Step(left).frameOn(next); !sent {
		t.Fatal("no scout has left")
	}
	if closed := e.Step(left.Add(scoutLead - time.Millisecond)).Close; len(closed) > 0 {
		t.Fatalf("it gives up %v early", closed)
	}
	if closed := e.Step(left.Add(scoutLead)).Close; len(closed) != 1 || closed[0].Stream != host {
		t.Errorf("it gives up %v, want %v", closed, host)
	}
}

// converse steps an engine for a while, and lets some peers answer each frame after a trip.
// It gives the time at which the engine first closes each stream.
func converse(e *Engine, from time.Time, span, trip time.Duration, peers ...Stream) map[Stream]time.Duration {
	closed, answers := map[Stream]time.Duration{}, map[time.Duration][]Stream{}
	for at := time.Duration(0); at < span; at += 10 * time.Millisecond {
		for _, peer := range answers[at] {
			e.Receive(from.Add(at), peer, Frame{Acks: 1})
		}
		out := e.Step(from.Add(at))
		for _, peer := range peers {
			if _, sent := out.frameOn(peer); sent {
				answers[at+trip] = append(answers[at+trip], peer)
			}
		}
		for _, c := range out.Close {
			closed[c.Stream] = cmp.Or(closed[c.Stream], at)
		}
	}
	return closed
}

func TestASlowStartDoesNotSlowALaterFailover(t *testing.T) {
	e, host, _ := askingEngine(t)
	start := time.Unix(1000, 0)
	e.Step(start)
	e.Receive(start.Add(patience-leeway), host, Frame{Acks: 1})
	const trip = 10 * time.Millisecond
	if closed := converse(e, start.Add(patience-leeway), 2500*time.Millisecond, trip, host); len(closed) > 0 {
		t.Fatalf("it gives up %v, which answer", closed)
	}
	after := converse(e, start.Add(4*time.Second), 5*time.Second, trip)[host]
	if after < patience || after > renewInterval/2+patience {
		t.Errorf("it gives up a silent host after %v", after)
	}
}

func TestAScoutedHostThatOnceAnsweredIsPassedOverToo(t *testing.T) {
	e, host, next := askingEngine(t)
	start := time.Unix(1000, 0)
	e.frame(start, next)
	converse(e, start, 500*time.Millisecond, 10*time.Millisecond, host, next)
	converse(e, start.Add(renewInterval), patience+100*time.Millisecond, 0)
	if down := e.View().Down; !slices.Equal(down, dht.NewSet(host.Peer, next.Peer)) {
		t.Errorf("it takes %v to be down", down)
	}
}

func TestAHostOnAnotherSpecIsRecheckedAfterTheClockIsSetBack(t *testing.T) {
	e, host, _ := askingEngine(t)
	now := time.Unix(10_000, 0)
	e.Step(now)
	e.Restart()
	now = now.Add(-time.Hour)
	e.Step(now)
	e.Receive(now, host, Frame{Acks: 1, Versions: []Version{{Tree: Tree{Metric: "sum"}}}})
	if frame, _ := e.Step(now.Add(recheckInterval)).frameOn(host); len(frame.Checks) != 1 {
		t.Errorf("it sends the host %+v", frame)
	}
}
