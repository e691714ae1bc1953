package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// answerOf reads words like v=5..7 (the value), k=3 (a key), floor=2, missing=a,b,
// unnamed=1 (more sites missing), dormant=2, by=sampling,loss and warming. The zone has nine sites.
func answerOf(tick aggregate.Tick, words []string) *aggregate.Answer {
	a := &aggregate.Answer{Tick: tick, Sites: 9, Expected: 9, Keyed: true, Values: []aggregate.Value{{Name: "v"}}}
	for _, word := range words {
		name, text, _ := strings.Cut(word, "=")
		from, to, _ := strings.Cut(text, "..")
		lo, _ := strconv.ParseUint(from, 10, 64)
		hi, _ := strconv.ParseUint(cmp.Or(to, from), 10, 64)
		switch name {
		case "v":
			a.Values[0] = aggregate.Value{Name: "v", Known: true, Lo: float64(lo), Hi: float64(hi)}
		case "floor":
			a.Floor = hi
		case "warming":
			a.Warming = 1
		case "by":
			a.WithinTolerance = true
			for cause := range strings.SplitSeq(text, ",") {
				a.Causes = append(a.Causes, aggregate.Cause(cause))
			}
		case "unknown":
		case "dormant":
			a.Dormant, a.Sites, a.Expected = int(hi), a.Sites-int(hi), a.Expected-int(hi)
		case "unjudged":
			a.Unjudged, a.UnjudgedSites, a.Sites, a.Expected = 1, dht.Set{dht.Site(text)}, a.Sites-1, a.Expected-1
		case "unnamed":
			a.Sites -= int(hi)
		case "missing":
			for site := range strings.SplitSeq(text, ",") {
				a.Missing, a.Sites = append(a.Missing, dht.Site(site)), a.Sites-1
			}
		default:
			a.Top = append(a.Top, aggregate.KeyRange{Key: strings.Replace(name, "@", " ", 1), Range: precision.Range{Lo: lo, Hi: hi}})
		}
	}
	return a
}

// deliver accepts all that is owed, and lists it as +key for firing and -key for resolved.
func deliver(s *State) string {
	var sent []string
	for owed := s.Owed(false); len(owed) > 0; owed = s.Owed(false) {
		for _, i := range owed {
			sent = append(sent, map[bool]string{true: "+", false: "-"}[i.Firing()]+strings.Replace(i.Key, " ", "@", 1))
		}
		s.Accepted(owed)
	}
	return strings.Join(sent, " ")
}

// successor is the next sender, who knows only what the ledger would hold.
func successor(t *testing.T, s *State) *State {
	var stored, next State
	data, err := json.Marshal(s)
	if err = cmp.Or(err, json.Unmarshal(data, &stored)); err != nil {
		t.Fatal(err)
	}
	next.Adopt(stored)
	return &next
}

// Each step of a script is a tick's answer, and after > the notices that follow.
// A step that ends in ! finds the receiver down.
var scripts = map[string]struct {
	Condition
	steps string
}{
	"certainly": {Condition{On: Threshold, Limit: 10}, "v=10; v=9..12; v=11..12 > +; v=20; v=9..11; v=9..10 > -; v=3; v=11 > +"},
	"possibly":  {Condition{On: Threshold, Limit: 10, Possibly: true}, "v=9..10; v=9..11 > +; v=11; v=9..11; v=9..10 > -"},
	"certainly under needs the whole zone and window": {
		Condition{On: Threshold, Limit: 10, Under: true},
		"v=0 warming; v=0 missing=a; unknown; v=9..10; v=8..9 > +; v=9..11; v=11 missing=a; v=10..11 > -",
	},
	"possibly under": {Condition{On: Threshold, Limit: 10, Under: true, Possibly: true}, "v=10..11; v=9..11 missing=a > +; v=10 > -"},
	"no evidence resolves nothing": {
		Condition{On: Threshold, Limit: 10}, "unknown; v=11 > +; unknown; v=0 warming; v=0 missing=a; v=0 unnamed=1; v=0 > -",
	},
	"a site that had no part is not awaited": {
		Condition{On: Threshold, Limit: 10}, "v=11 missing=a > +; v=0 missing=a,b; v=0 missing=a > -",
	},
	"but once it is back, it is, and the alert is told again": {
		Condition{On: Threshold, Limit: 10}, "v=11 missing=a > +; v=11 > +; v=11; v=0 missing=a; v=0 missing=a; v=0 > -",
	},
	"for and resolve_after": {
		Condition{On: Threshold, Limit: 10, For: 2 * time.Second, ResolveAfter: time.Second},
		"v=11; v=11; v=9; v=11; v=11; v=11 > +; v=0; v=0 missing=a; v=0; v=0 > -",
	},
	"a receiver that was down hears it all in order": {
		Condition{On: Threshold, Limit: 10}, "v=11 !; v=0 !; v=11 !; v=11 > + - +",
	},
	"heavy hitters": {
		Condition{On: HeavyHitter, Limit: 10}, "v=99 x=11 y=9..12 > +x; v=99 y=11 floor=11 > +y; v=99 y=11 missing=a; v=99 y=11 floor=10 > -x; unknown; v=0 > -y",
	},
	"a floor over the limit may hide a key": {
		Condition{On: HeavyHitter, Limit: 10, Possibly: true}, "v=99 floor=10; v=99 floor=11 > +(others); v=99 floor=3 > -(others)",
	},
	"under a floor that samples raise, only a key that stands out fires by name": {
		Condition{On: HeavyHitter, Limit: 10, Possibly: true, ListedFrom: 0.01},
		"v=99 x=1..30 y=1..30 floor=20 by=sampling > +(others); v=99 z=11..60 x=1..30 floor=20 by=sampling > +z; " +
			"v=99 z=5..40 floor=20 by=sampling; v=99 floor=20 by=sampling > -z; v=99 x=9..11 floor=3 by=sampling > -(others) +x",
	},
	"a key that samples no longer show resolves, unless loss or the threshold may hide it": {
		Condition{On: HeavyHitter, Limit: 10, ListedFrom: 0.01},
		"v=99 x=9..50 floor=20 by=sampling; v=99 x=11..60 floor=20 by=sampling > +x; v=99 floor=20 by=loss; " +
			"v=99 floor=20 by=loss,sampling; v=9999 floor=120 by=sampling; v=99 floor=20 by=sampling,loss > -x",
	},
	"a rate judges nothing once its value has none": {Condition{On: Threshold, Limit: 1, Unit: "bit/s"}, "v=99"},
	"a share is of the total's range": {
		Condition{On: HeavyHitter, Limit: 0.5, Share: true}, "v=100..120 x=55; v=100..120 x=61 > +x; v=100..120 x=51; v=0..9 x=0..1; v=0 > -x",
	},
	"congestion awaits only its own site": {
		Condition{On: Congestion, Limit: 1},
		"v=1 b=1; v=2 b=2 > +b; v=0 missing=b; v=0 missing=a unnamed=2; unknown; v=1 b=1 missing=a,c unnamed=2 > -b",
	},
	"a site with no verdict has not recovered": {Condition{On: Congestion, Limit: 1}, "v=2 b=2 > +b; v=0 unjudged=b; v=0 unjudged=a > -b"},
	"and counts against coverage":              {Condition{On: Coverage}, "v=0; unjudged=a > +; v=0 > -"},
	"an area awaits its site, and may be among the others": {
		Condition{On: Congestion, Limit: 1},
		"v=2 b@x=2 > +b@x; v=0 missing=b; v=0 unjudged=b; v=2 b@(others)=2 > +b@(others); v=1 b@(others)=1 > -b@x -b@(others)",
	},
	"a metric that is dormant everywhere resolves, unless a site is lost or in doubt": {
		Condition{On: HeavyHitter, Limit: 10}, "dormant=9; v=99 x=11 dormant=8 > +x; dormant=8 missing=a; dormant=9 warming; dormant=9 > -x",
	},
	"dormant sites are not missing": {Condition{On: Coverage}, "dormant=9; dormant=8 missing=a > +; dormant=9 > -"},
	"coverage":                      {Condition{On: Coverage}, "v=0; missing=a > +; unnamed=9; warming; v=0 > -"},
	"a share of sites":              {Condition{On: Coverage, Limit: 0.2, Share: true}, "missing=a; missing=a,b > +; missing=b > -"},
}

func TestScripts(t *testing.T) {
	for name, script := range scripts {
		script.Value = "v"
		// With a new sender at every tick the notices are the same, but short waits would begin anew.
		for _, churn := range []bool{false, script.For == 0} {
			s := &State{}
			for n, step := range strings.Split(script.steps, "; ") {
				step, down := strings.CutSuffix(step, "!")
				words, want, _ := strings.Cut(step, " > ")
				s.Judge(script.Condition, answerOf(aggregate.Tick(n+1), strings.Fields(words)))
				if churn {
					s = successor(t, s)
				}
				if down {
					continue
				}
				if got := deliver(s); got != want {
					t.Errorf("%s, churn %v: step %d, %s: got %q, want %q", name, churn, n+1, words, got, want)
				}
			}
		}
	}
}

// play judges answers by tick, with a new sender after each that ends in ^, and lists the notices.
func play(t *testing.T, c Condition, script string) (heard string) {
	s := &State{}
	for step := range strings.SplitSeq(script, "; ") {
		step, replaced := strings.CutSuffix(step, "^")
		words := strings.Fields(step)
		tick, _ := strconv.Atoi(words[0])
		a := answerOf(aggregate.Tick(tick), words[1:])
		a.Every = time.Second
		if s.Judge(c, a); len(s.Owed(false)) > 0 {
			heard += fmt.Sprint(deliver(s), tick, " ")
		}
		if replaced {
			s = successor(t, s)
		}
	}
	return strings.TrimSpace(heard)
}

func TestWaitsAndClocks(t *testing.T) {
	prompt := Condition{On: Threshold, Value: "v", Limit: 10}
	patient := prompt
	patient.For, patient.ResolveAfter = 12*time.Second, 12*time.Second
	for _, test := range []struct {
		name string
		Condition
		script, want string
	}{
		{"waits outlive their sender", patient, "1 v=11; 4 v=11^; 12 v=11; 13 v=11; 14 v=0; 20 v=0^; 25 v=0; 26 v=0", "+13 -26"},
		{"but not a long time without one", patient, "1 v=11; 4 v=11^; 100 v=11; 111 v=11; 112 v=11", "+112"},
		{"nor a long time without answers", patient, "1 v=11; 20 v=11; 31 v=11; 32 v=11", "+32"},
		{"a late answer is passed over", prompt, "10 v=0; 9 v=11; 10 v=11; 11 v=11", "+11"},
		{"a clock set back still fires", prompt, "5000 v=0; 100 v=11", "+100"},
		{"and resolves", prompt, "5000 v=11^; 100 v=0", "+5000 -100"},
		{"but not for lost coverage", prompt, "5000 v=11; 5001 v=0 missing=a; 100 v=0 missing=a; 101 v=0 missing=b; 102 v=0", "+5000 -102"},
		{"and its waits begin anew", patient, "5000 v=11; 5004 v=11; 100 v=11; 112 v=11", "+112"},
	} {
		if got := play(t, test.Condition, test.script); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestASenderThatWasRelievedTellsAgainOnlyWhatHolds(t *testing.T) {
	c, s := Condition{On: HeavyHitter, Limit: 10}, &State{}
	s.Judge(c, answerOf(1, []string{"v=99", "x=11", "y=11"}))
	deliver(s)
	s.Relieved()
	for n, want := range []string{"+x -y", ""} {
		s.Judge(c, answerOf(aggregate.Tick(2+n), []string{"v=99", "x=11"}))
		if got := deliver(s); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysPastTheLimitFireAsOthers(t *testing.T) {
	c, s, words := Condition{On: HeavyHitter, Limit: 10}, &State{}, []string{"v=9999"}
	for n := range MaxFiring + 5 {
		words = append(words, fmt.Sprintf("k%d=20", n))
	}
	s.Judge(c, answerOf(1, words))
	if got := deliver(s); strings.Count(got, "+k") != MaxFiring || !strings.HasSuffix(got, "+"+Others) {
		t.Error(got)
	}
	s.Judge(c, answerOf(2, []string{"v=0"}))
	if got := deliver(s); strings.Count(got, "-") != MaxFiring+1 || len(s.Incidents) > 0 {
		t.Error(got)
	}
}

func TestOnlyARepeatTellsWhatIsFiringAgain(t *testing.T) {
	s := &State{}
	s.Judge(Condition{On: Coverage}, answerOf(1, []string{"missing=a"}))
	if deliver(s); len(s.Owed(false)) != 0 || len(s.Owed(true)) != 1 || s.Unsent() != 0 {
		t.Error(s.Incidents)
	}
}

func TestWhatIsOwedIsBounded(t *testing.T) {
	c, s, dropped := Condition{On: Threshold, Value: "v", Limit: 0}, &State{}, 0
	const flaps = 2 * MaxIncidents
	for tick := aggregate.Tick(1); tick < 2*flaps; tick++ {
		if s.Judge(c, answerOf(tick, []string{fmt.Sprint("v=", tick%2)})); tick == 1 {
			deliver(s)
		}
		dropped += s.GiveUp(tick)
	}
	if len(s.Incidents) != MaxIncidents || dropped != flaps-MaxIncidents || !s.Incidents[0].Told {
		t.Errorf("dropped %d, and kept %v", dropped, s.Incidents)
	}
	if s.GiveUp(2*flaps + aggregate.Tick(MaxWait.Seconds())); deliver(s) != "+" {
		t.Errorf("only what is firing should outlast the wait: %v", s.Incidents)
	}
}

func TestAHealedPartitionResolvesNothingUnseen(t *testing.T) {
	c, here, there := Condition{On: Threshold, Value: "v", Limit: 10}, &State{}, &State{}
	here.Judge(c, answerOf(1, []string{"v=0", "missing=b"}))
	there.Judge(c, answerOf(2, []string{"v=11", "missing=a"}))
	deliver(there)
	here.Adopt(*there)
	if here.Judge(c, answerOf(3, []string{"v=0", "missing=b"})); deliver(here) != "" {
		t.Error("it resolved without the site that fired it")
	}
	if here.Judge(c, answerOf(4, []string{"v=0"})); deliver(here) != "-" {
		t.Error("it did not resolve")
	}
}
