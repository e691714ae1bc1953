package judge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

var (
	onEvents = Condition{On: Event, Zone: dht.Root, AtSites: true, ResolveAfter: 3 * time.Second}
	twoSites = []dht.Site{"a", "b"}
)

// hearingOf reads a1 as an event of key 1 at site a, /a1 as its end, and -a as a missing site.
func hearingOf(tick aggregate.Tick, expected int, words []string) *Hearing {
	h := &Hearing{Tick: tick, Sites: expected, Expected: expected}
	for _, word := range words {
		switch key, ends := strings.CutPrefix(word, "/"); {
		case word == "warming":
			h.Warming = true
		case word == "left_out":
			h.LeftOut = true
		case word[0] == '-':
			h.Sites, h.Missing = h.Sites-1, append(h.Missing, dht.Site(word[1:]))
		default:
			h.Sightings = append(h.Sightings, Sighting{Key: key, Place: dht.Vertex(key[:1]), Ends: ends})
		}
	}
	return h
}

// tell accepts all that is owed, and gives it as +key for firing and -key for resolved.
func tell(s *State) (told []string) {
	for owed := s.Owed(false); len(owed) > 0; owed = s.Owed(false) {
		for _, i := range owed {
			told = append(told, map[bool]string{true: "+", false: "-"}[i.Firing()]+i.Key)
		}
		s.Accepted(owed)
	}
	return told
}

// A step is a tick of the zone, as "5 a1", or of a site, as "5@a a1". Each notice is
// given with the step at which it fell due. The alert is applied at tick 1.
func TestEventScripts(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"quiet resolves", "2 a1; 3; 4; 5; 6 a1", "2+a1 5-a1 6+a1"},
		{"an event prolongs", "2 a1; 3; 4 a1; 5; 6; 7", "2+a1 7-a1"},
		{"what came before it was applied", "1 a1; 2", ""},
		{"an end is for its own key", "2 a1 a2 b1; 3 /a1 /b2", "2+a1 2+a2 2+b1 3-a1"},
		{"within one tick", "2 a1 /a1 a2 /a2 a2", "2+a1 2+a2 2-a1"},
		{"its site is missing", "2 a1 b1; 3 -a; 4 -a; 5 -a; 6; 7; 8", "2+a1 2+b1 5-b1 8-a1"},
		{"ticks are skipped", "2 a1; 9; 10; 11; 12", "2+a1 12-a1"},
		{"events are left out", "2 a1; 3; 4 left_out; 5; 6; 7", "2+a1 7-a1"},
		{"some site is warming", "2 a1; 3 warming; 4 warming; 5; 6; 7", "2+a1 7-a1"},
		{"another site is warming", "2 a1; 3@a; 3 warming; 4@a; 4 warming; 5@a; 5 warming; 6@a", "2+a1 6-a1"},
		{"its site is warming", "2 a1; 3@a; 4@a warming; 5@a; 6@a; 7@a", "2+a1 7-a1"},
		{"a late site", "2 -a; 3; 2@a a1", "2+a1"},
		{"a late event, whose end was on time", "2 -a; 3 /a1; 2@a a1; 3@a /a1", "2+a1 3-a1"},
		{"a late end", "2 a1; 3 -a; 4 a1; 3@a /a1; 4@a a1", "2+a1"},
		{"a lost tick", "2; 4 b1 /b1; 3@a a1; 4@b b1 /b1", "4+b1 4-b1 3+a1"},
		{"by both ways", "2 a1; 3@a a2 /a2; 3 a2 /a2", "2+a1 3+a2 3-a2"},
		{"a new sender", "2 a1 a2; 3 /a1; 4 a2; die; 2 a1 a2; 3 /a1; 4 a2; 5 b1; 2@a a1 a2; 6@a a3", "2+a1 2+a2 3-a1 5+b1 6+a3"},
		{"a new sender with nothing firing", "2 a1; 3 /a1; die; 2 a1; 9", "2+a1 3-a1"},
		{"a new sender saw no quiet", "2 a1; 3; 4; die; 9; 10; 11; 12", "2+a1 12-a1"},
		{"the clock is set back", "30 a1; 5 a2; 6; 7; 8", "30+a1 5+a2 8-a1 8-a2"},
	} {
		s, got, now := &State{}, []string{}, aggregate.Tick(0)
		for step := range strings.SplitSeq(c.script, "; ") {
			if step == "die" {
				s = successor(t, s)
				continue
			}
			words, tick := strings.Fields(step), aggregate.Tick(0)
			number, site, own := strings.Cut(words[0], "@")
			if _, err := fmt.Sscan(number, &tick); err != nil {
				t.Fatal(err)
			}
			if tick > now || tick < now-10 {
				now = tick
			}
			if s.Begin(1, now); !own {
				s.Hear(onEvents, hearingOf(tick, 2, words[1:]), twoSites)
			} else {
				s.HearFrom(onEvents, dht.Vertex(site), hearingOf(tick, 1, words[1:]))
			}
			for _, notice := range tell(s) {
				got = append(got, number+notice)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEventKeysAreBounded(t *testing.T) {
	var firing, flapping []string
	for n := range 1000 {
		firing, flapping = append(firing, fmt.Sprint("a", n)), append(flapping, fmt.Sprint("a", n), fmt.Sprint("/a", n))
	}
	for _, words := range [][]string{firing, flapping} {
		s := &State{}
		s.Begin(1, 2)
		if s.Hear(onEvents, hearingOf(2, 2, words), twoSites); len(s.Incidents) != MaxFiring+1 || s.firing(Others) == nil {
			t.Errorf("%d incidents", len(s.Incidents))
		}
		for tick := range aggregate.Tick(3) {
			s.Hear(onEvents, hearingOf(3+tick, 2, nil), twoSites)
		}
		if tell(s); len(s.Incidents)+len(s.places) > 0 {
			t.Errorf("%v and %v are left", s.Incidents, s.places)
		}
	}
}

// The twin reads every event once, in order. The state gets a zone's ticks with sites
// and whole ticks lost, and those of the places that it asks for at any lag.
func TestLostTicksOfTheZoneChangeNothingInTheEnd(t *testing.T) {
	const ticks, calm = 40, 30
	c := onEvents
	c.ResolveAfter = time.Hour
	for seed := range uint64(500) {
		random, s := rand.New(rand.NewPCG(seed, 0)), &State{}
		own, next := map[dht.Vertex][][]string{}, map[dht.Vertex]int{}
		firing, fired, told := map[string]bool{}, map[string]bool{}, map[string]bool{}
		for tick := range ticks {
			var words []string
			for _, site := range twoSites {
				var events []string
				for tick > 1 && tick < calm && random.IntN(3) == 0 {
					key := fmt.Sprint(site, random.IntN(4))
					if firing[key] = random.IntN(2) == 0; firing[key] {
						events, fired[key] = append(events, key), true
					} else {
						events = append(events, "/"+key)
					}
				}
				if own[site.Vertex()] = append(own[site.Vertex()], events); tick < calm && random.IntN(4) == 0 {
					events = []string{"-" + string(site)}
				}
				words = append(words, events...)
			}
			if s.Begin(1, aggregate.Tick(tick)); tick >= calm || random.IntN(5) > 0 {
				s.Hear(c, hearingOf(aggregate.Tick(tick), 2, words), twoSites)
			}
			maps.DeleteFunc(next, func(at dht.Vertex, _ int) bool { return !slices.Contains(s.Places(), at) })
			for _, at := range s.Places() {
				for ; next[at] <= tick && (tick >= calm || random.IntN(12) > 0); next[at]++ {
					s.HearFrom(c, at, hearingOf(aggregate.Tick(next[at]), 1, own[at][next[at]]))
				}
			}
			for _, notice := range tell(s) {
				told[notice[1:]] = notice[0] == '+'
			}
		}
		maps.DeleteFunc(firing, func(key string, _ bool) bool { return !fired[key] })
		if !maps.Equal(told, firing) {
			t.Fatalf("seed %d: the receiver has %v, want %v", seed, told, firing)
		}
	}
}
