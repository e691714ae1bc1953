package input

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
)

// A steady flow has a packet of this size in each millisecond.
const steadySize, steadyRate = 1000, 1_000_000

// A style writes the record of a flow that began at one time, for the time between two others.
type style func(began, from, to time.Duration, last bool) []x.Field

func clockAt(id int, at time.Duration) x.Field {
	return x.Long(id, uint64(x.Epoch.Add(at).UnixMilli()))
}

func steady(bytesID, packetsID int, d time.Duration) []x.Field {
	return []x.Field{x.Long(bytesID, uint64(d.Milliseconds()*steadySize)), x.Long(packetsID, uint64(d.Milliseconds()))}
}

var styles = map[string]style{
	"deltas": func(_, from, to time.Duration, _ bool) []x.Field {
		return append(steady(1, 2, to-from), clockAt(152, from), clockAt(153, to))
	},
	"uptimes": func(_, from, to time.Duration, _ bool) []x.Field {
		first, last := (x.BootedBefore + from).Milliseconds(), (x.BootedBefore + to).Milliseconds()
		return append(steady(1, 2, to-from), x.Number(22, int(first)), x.Number(21, int(last)))
	},
	"durations": func(_, from, to time.Duration, _ bool) []x.Field {
		return append(steady(1, 2, to-from), x.Number(161, int((to-from).Milliseconds())))
	},
	"biflows": func(_, from, to time.Duration, _ bool) []x.Field {
		half := steady(1, 2, (to-from)/2)
		return append(half, half[0].Of(29305), half[1].Of(29305), clockAt(152, from), clockAt(153, to))
	},
	"deltas that keep their start": func(began, from, to time.Duration, _ bool) []x.Field {
		return append(steady(1, 2, to-from), clockAt(152, began), clockAt(153, to))
	},
	"totals": func(began, _, to time.Duration, _ bool) []x.Field {
		return append(steady(85, 86, to-began), clockAt(152, began), clockAt(153, to))
	},
	"a firewall": func(began, from, to time.Duration, last bool) []x.Field {
		event := 5
		if last {
			event, from = 2, began
		}
		return append(steady(231, 298, to-from), x.Number(233, event), x.Number(148, 7), clockAt(152, began), clockAt(323, to))
	},
}

// exportSteady tells of a flow whose records are cut at each timeout, and come up to 2 s late. The node
// listens from the epoch on.
func exportSteady(write style, port int, began, ended, timeout time.Duration, random *rand.Rand) (story x.Story) {
	var arrived time.Duration
	for from := began; from < ended; from += timeout {
		to := min(from+timeout, ended)
		arrived = max(arrived+1, to+time.Duration(random.Int64N(int64(2*time.Second))))
		ends := x.Ends(6, "198.51.100.1:443", fmt.Sprint("192.0.2.7:", 50000+port))
		if to > 0 {
			story = append(story, x.Export{At: arrived, Record: append(ends, write(began, from, to, to == ended)...)})
		}
	}
	return story
}

// A reading is a site's own answer about bytes, as a rate.
type reading struct {
	present, warming bool
	rate             float64
	aggregate.Caveats
}

// listen returns the readings of each second from the epoch on, by the number of the second that has just ended.
func listen(t *testing.T, story x.Story, window, length time.Duration) []reading {
	t.Helper()
	first := aggregate.Tick(x.Epoch.Unix())
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes"}, Window: window, Every: time.Second}
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: window, Since: first})
	if err != nil {
		t.Fatal(err)
	}
	source := NewExports(netflow.Config{})
	slices.SortStableFunc(story, func(a, b x.Export) int { return cmp.Compare(a.At, b.At) })
	arrivals, readings := story.Arrivals(10, false), []reading{{}}
	for tick := first + 1; tick.Time().Sub(x.Epoch) <= length; tick++ {
		for len(arrivals) > 0 && arrivals[0].Time.Before(tick.Time()) {
			source.Take(s, arrivals[0].From, arrivals[0].Time.UnixNano(), arrivals[0].Data)
			arrivals = arrivals[1:]
		}
		source.Look(s, tick)
		a := s.Tick(tick).Windows[0].Answer("a")
		r := reading{present: a.Sites == 1, warming: a.Warming > 0, Caveats: a.Caveats}
		if r.present {
			r.rate = a.Values[0].Hi / window.Seconds()
		}
		readings = append(readings, r)
	}
	return readings
}

func TestASteadyFlowReadsSteady(t *testing.T) {
	const s = time.Second
	for name, write := range styles {
		for _, c := range []struct {
			timeout, window time.Duration
			flows           int
			stagger         bool
		}{{s, s, 1, false}, {s, 10 * s, 3, true}, {10 * s, 2 * s, 5, false}, {20 * s, 45 * s, 5, true}, {60 * s, 60 * s, 1, false}, {1800 * s, 5 * s, 2, true}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				random, story := rand.New(rand.NewPCG(1, uint64(c.timeout))), x.Story{}
				ended := 2*c.timeout + (c.timeout / 3).Truncate(2*time.Millisecond) + 2*c.window + 20*s
				for i := range c.flows {
					began := time.Duration(0)
					if c.stagger {
						began = -c.timeout * time.Duration(i) / 5
					}
					story = append(story, exportSteady(write, i, began, ended, c.timeout, random)...)
				}
				readings := listen(t, story, c.window, ended+c.timeout+c.window+10*s)
				want, total := float64(c.flows*steadyRate), 0.0
				for i, r := range readings {
					at := time.Duration(i) * s
					total += r.rate
					lag := time.Duration(r.Lag) * s
					switch {
					case r.rate > 1.002*want:
						t.Fatalf("a spike at %v: %+v", at, r)
					case at > c.timeout+c.window+7*s && at <= ended && (!r.present || r.warming):
						t.Fatalf("a blink at %v: %+v", at, r)
					case r.present && !r.warming && at <= ended+c.timeout && r.rate < 0.998*want:
						t.Fatalf("a dip at %v: %+v", at, r)
					case r.present && !r.warming && at <= ended && (lag < c.timeout || lag > c.timeout+6*s):
						t.Fatalf("the lag at %v: %+v", at, r)
					case r.present && !r.warming && at <= ended && (r.Overlong == 1) != (c.timeout > c.window):
						t.Fatalf("overlong at %v: %+v", at, r)
					}
				}
				if last := readings[len(readings)-1]; last.present || total == 0 {
					t.Errorf("after the last export: %+v, and %v in all", last, total)
				}
			})
		}
	}
}

// A node that starts in the midst of a flow first hears a record that seems as long as the flow is old.
func TestAnOldFlowLagsNoMoreThanANewOne(t *testing.T) {
	const timeout, window, ended = time.Minute, 10 * time.Second, 6 * time.Minute
	for _, name := range []string{"deltas that keep their start", "totals", "a firewall"} {
		for _, age := range []time.Duration{70 * time.Second, 4 * time.Minute, 72*time.Hour + time.Second} {
			story := exportSteady(styles[name], 0, -age, ended, timeout, rand.New(rand.NewPCG(1, 2)))
			for i, r := range listen(t, story, window, 2*ended) {
				at, whole := time.Duration(i)*time.Second, r.present && !r.warming
				if r.rate > 1.002*steadyRate || whole && at <= ended && r.rate < 0.998*steadyRate {
					t.Fatalf("%s, %v old, at %v: %+v", name, age, at, r)
				}
				if at == 4*time.Minute && (!whole || r.Lag > 2*60+6) {
					t.Errorf("%s, %v old, at %v: %+v", name, age, at, r)
				}
			}
		}
	}
}

func TestASiteGoesMissingWhenExportsStopAmidLongRecords(t *testing.T) {
	const timeout, window, stop = 10 * time.Minute, 10 * time.Second, 21 * time.Minute
	random := rand.New(rand.NewPCG(1, 3))
	long := func(port int, began time.Duration) x.Story {
		return exportSteady(styles["deltas"], port, began, time.Hour, timeout, random)
	}
	var busy x.Story
	for at := stop - 2*time.Minute; at < stop; at += time.Second {
		busy = append(busy, x.Export{At: at, Record: x.Flow(100, 1)})
	}
	for name, c := range map[string]struct {
		story   x.Story
		missing time.Duration
	}{
		"one flow":             {long(0, 0), 3 * timeout},
		"the earlier of two":   {append(long(0, 0), long(1, -7*time.Minute)...), 23 * time.Minute},
		"short flows stop too": {append(long(0, 0), busy...), stop + window},
	} {
		story := slices.DeleteFunc(c.story, func(e x.Export) bool { return e.At > stop })
		readings := listen(t, story, window, 4*timeout)[int(stop.Seconds()):]
		first := slices.IndexFunc(readings, func(r reading) bool { return !r.present })
		if at := stop + time.Duration(first)*time.Second; at < c.missing || at > c.missing+6*time.Second {
			t.Errorf("%s: missing from %v, want %v", name, at, c.missing)
		}
		if slices.ContainsFunc(readings[first:], func(r reading) bool { return r.present }) {
			t.Errorf("%s: the site came back", name)
		}
	}
}

func TestTheLagOfShortRecords(t *testing.T) {
	const at = 20*time.Second + 500*time.Millisecond
	for want, times := range map[uint64][]x.Field{
		0:  nil,
		15: {clockAt(152, at-15200*time.Millisecond), clockAt(153, at-15*time.Second)},
		10: {x.Number(22, 10_400), x.Number(21, 10_500), clockAt(160, 0)},
	} {
		r := listen(t, x.Story{{At: at, Record: x.Flow(5000, 5, times...)}}, 5*time.Second, 21*time.Second)[21]
		if r.Lag != want || math.Round(r.rate) != 1000 {
			t.Errorf("got %+v, want all of it at once with a lag of %d", r, want)
		}
	}
}
