package aggregate

import (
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
