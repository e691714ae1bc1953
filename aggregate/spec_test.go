package aggregate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

func TestBadSpecs(t *testing.T) {
	for want, spoil := range map[string]func(*aggregate.Spec){
		"needs a name":     func(s *aggregate.Spec) { s.Name = "" },
		"has a colon":      func(s *aggregate.Spec) { s.Name = "rules:x" },
		"whole number":     func(s *aggregate.Spec) { s.Every = 1500 * time.Millisecond },
		"not a multiple":   func(s *aggregate.Spec) { s.Every = 3 * time.Second },
		"its kind takes 1": func(s *aggregate.Spec) { s.Kind = aggregate.Max },
		"need a key":       func(s *aggregate.Spec) { s.Key = aggregate.BySite },
		"negative":         func(s *aggregate.Spec) { s.Tolerance.Relative = -1 },
	} {
		spec := sum
		spoil(&spec)
		if err := spec.Validate(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAKeyThatIsNotFitToPrintIsQuoted(t *testing.T) {
	for _, kind := range []aggregate.KeyKind{aggregate.BySite, aggregate.ByLabel} {
		if got := kind.Format("\x1b[2J"); got != `"\x1b[2J"` {
			t.Errorf("a control sequence reads %q", got)
		}
	}
}

func TestATreeOfEventsHashesItsNameAndSource(t *testing.T) {
	spec := aggregate.EventSpec{Rules: "default", Source: "x"}
	for _, other := range []aggregate.EventSpec{{Rules: "own", Source: "x"}, {Rules: "default", Source: "y"}} {
		if other.Hash() == spec.Hash() {
			t.Errorf("%+v has the hash of %+v", other, spec)
		}
	}
}

func TestSiteTrimsOnlyItsOwnOutliers(t *testing.T) {
	rtt := specOf("rtt", aggregate.Distribution, precision.Tolerance{})
	rtt.Trim = 2.326
	now := time.Unix(epoch+1, 0)
	engine, _ := aggregate.NewEngine(aggregate.Config{Site: "a", Specs: []aggregate.Spec{rtt}})
	window := aggregate.NewWindow(rtt, 0)
	for range 50 {
		window.Observe(100)
	}
	window.Observe(9000)
	window.Close(epoch + 1)
	engine.Ask(aggregate.Topic{Metric: "rtt", Zone: dht.Root})
	engine.Close(now, window)
	values := engine.Step(now).Answers[0].Values
	if mean, p99 := values[0], values[3]; mean.Lo != 100 || mean.Hi != 100 || p99.Lo > 9000 || p99.Hi < 9000 || p99.Hi > 1.1*p99.Lo {
		t.Errorf("got %v and %v; want the outlier in the percentile alone", mean, p99)
	}
}

func Example() {
	spec := aggregate.Spec{
		Name: "traffic", Kind: aggregate.Sum, Values: []string{"bytes"},
		Window: time.Minute, Every: time.Second, Tolerance: precision.Tolerance{Relative: 0.02},
	}
	engine, _ := aggregate.NewEngine(aggregate.Config{Site: "jp/nagaoka", Specs: []aggregate.Spec{spec}})
	engine.Ask(aggregate.Topic{Metric: "traffic", Zone: "jp"})

	window := aggregate.NewWindow(spec, 0)
	window.Add(0, 1_000_000)
	window.Close(60)

	now := time.Unix(60, 0).Add(aggregate.Grace)
	engine.Close(now, window)
	bytes := engine.Step(now).Answers[0].Values[0]
	fmt.Printf("%s: %.0f to %.0f\n", bytes.Name, bytes.Lo, bytes.Hi)
	// Output: bytes: 995328 to 1005184
}
