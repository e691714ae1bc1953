package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// A stage is a cluster in which rules about the sites x and y run on some other node.
type stage struct {
	*cluster
	x, y   dht.Site
	runner dht.Site // the host of the rules' vertex
	root   *watcher
}

// onStage runs a test under each policy. "X" and "Y" in the rules stand for the two sites.
func onStage(t *testing.T, source string, test func(*testing.T, *stage)) {
	sites := []dht.Site{"jp/a", "jp/b", "jp/c", "jp/d", "us/e", "us/f"}
	for _, policy := range placement.Policies {
		t.Run(policy.Name(), func(t *testing.T) {
			roster, _ := dht.NewRoster(sites...)
			last := dht.NewShape(roster).Rank(aggregate.Tree{Rules: "test"}.Label(), "jp")[2:]
			named := strings.NewReplacer(`"X"`, fmt.Sprintf("%q", last[0]), `"Y"`, fmt.Sprintf("%q", last[1])).Replace(source)
			s := &stage{cluster: newCluster(t, 1, deploy(t, declarations+named, policy), sites...), x: last[0], y: last[1]}
			s.runner, s.root = s.host(s.At[0]), s.watch(s.y, dht.Root)
			test(t, s)
		})
	}
}

// at lets an event arise in the middle of a second, whose number is its k.
func (s *stage) at(second int, name string, site dht.Site) {
	s.expect(input(s.Deployment, name, end(epoch+aggregate.Tick(second))-event.Second/2, site, second, ""))
}

func (s *stage) until(second int) {
	s.run((epoch + aggregate.Tick(second)).Time().Add(time.Second / 2).Sub(s.now))
}

func (s *stage) tellAll() {
	for _, site := range s.sites {
		s.gossip(site)
	}
}

func (s *stage) require(t *testing.T, ks ...int64) {
	t.Helper()
	var got []int64
	for _, ev := range s.root.events() {
		got = append(got, ev.Fields[0].Int())
	}
	if !slices.Equal(got, ks) {
		t.Errorf("the root shows %v, want %v", got, ks)
	}
}

// unsure lists the stretches of seconds in which the root's watcher may have missed matches.
func (s *stage) unsure() (stretches string) {
	next := epoch + 1
	for _, t := range s.root.told {
		if t.sure() && t.Tick > next {
			stretches += fmt.Sprintf("[%d %d]", next-epoch, t.Tick-epoch-1)
		}
		if t.sure() {
			next = t.Tick + 1
		}
	}
	return stretches
}

const unanswered = `DERIVE D(a.k) PATTERN SEQ(A a, NOT B b) WHERE a.site = "X" AND b.site = "Y" WITHIN 2s ACROSS ZONE "/"`

func TestARuleMovesWhenItsHostDies(t *testing.T) {
	onStage(t, `DERIVE D(b.k) PATTERN SEQ(A a, B b) WHERE a.site = "X" AND b.site = "Y" WITHIN 3s ACROSS ZONE "/";`, func(t *testing.T, s *stage) {
		for _, second := range []int{10, 20, 30, 50} {
			s.at(second, "A", s.x)
			s.at(second+2, "B", s.y)
		}
		s.until(20)
		s.kill(s.runner, false) // and with it the first half of a match
		s.until(40)
		s.start(s.runner) // to which the rule returns
		s.until(55)
		if s.require(t, 12, 32, 52); s.unsure() != "[1 4][21 44]" {
			t.Errorf("the watcher is unsure of %s", s.unsure())
		}
	})
}

func TestANotGoesOnAtItsNewHost(t *testing.T) {
	onStage(t, unanswered+";", func(t *testing.T, s *stage) {
		for _, second := range []int{10, 20, 30, 35} {
			s.at(second, "A", s.x)
		}
		s.at(36, "B", s.y)
		s.until(20)
		s.kill(s.runner, true) // it is missing from now on, but the rule needs nothing of it
		s.tellAll()
		s.until(40)
		s.require(t, 10, 30)
	})
}

func TestANotDoesNotFireOnADeadSitesSilence(t *testing.T) {
	for _, source := range []string{
		unanswered + ";",
		unanswered + " SELECT FIRST CONSUME;",
		unanswered + ` CONTEXT calm; CONTEXTS calm, busy; INITIATE CONTEXT busy PATTERN C c WHERE c.site = "X" ACROSS ZONE "/";`,
		`DERIVE PRIVATE Seen(b.k) PATTERN B b WHERE b.site = "Y" ACROSS ZONE "/";
		DERIVE D(a.k) PATTERN SEQ(A a, NOT Seen s) WHERE a.site = "X" WITHIN 2s ACROSS ZONE "/";`,
	} {
		onStage(t, source, func(t *testing.T, s *stage) {
			s.root = s.watch(s.x, dht.Root)
			for _, second := range []int{10, 19, 25, 30, 40} {
				s.at(second, "A", s.x)
			}
			s.until(20)
			s.kill(s.y, false)
			s.until(30)
			s.start(s.y)
			s.until(45)
			s.require(t, 10, 40)
		})
	}
}

func TestContextsMoveWithTheirRules(t *testing.T) {
	for _, partitioned := range []string{"", " PARTITION BY note"} {
		onStage(t, `CONTEXTS calm, busy`+partitioned+`;
			DERIVE D(a.k) PATTERN A a WHERE a.site = "X" CONTEXT busy ACROSS ZONE "/";
			INITIATE CONTEXT busy PATTERN B b WHERE b.site = "Y" ACROSS ZONE "/";
			TERMINATE CONTEXT busy PATTERN C c WHERE c.site = "Y" ACROSS ZONE "/";`, func(t *testing.T, s *stage) {
			for _, second := range []int{5, 10, 30, 37, 50, 70} {
				s.at(second, "A", s.x)
			}
			s.at(7, "B", s.y)
			s.at(35, "C", s.y)
			s.at(55, "B", s.y)
			s.until(20)
			s.kill(s.runner, true) // the next host begins busy
			s.until(40)
			s.start(s.runner) // and hands back the calm
			s.until(60)
			s.kill(s.runner, true)
			s.start(s.runner) // a restart is too quick for a next host
			s.until(75)
			s.require(t, 10, 30, 70)
		})
	}
}

// The root and its only child have one host, and the root has no other node to tell.
func TestContextsOutliveAHostOfSeveralLevels(t *testing.T) {
	d := deploy(t, declarations+`CONTEXTS calm, busy; INITIATE CONTEXT busy PATTERN B ACROSS ZONE "/";
		DERIVE D(a.k) PATTERN A a CONTEXT busy ACROSS ZONE "/";`, placement.Distributed{})
	s := &stage{cluster: newCluster(t, 1, d, "jp/x/a", "jp/x/b", "jp/x/c")}
	rank := s.shape.Rank(d.Tree().Label(), dht.Root)
	s.root = s.watch(rank[2], dht.Root)
	s.at(5, "B", rank[0])
	s.at(30, "A", rank[2])
	s.until(20)
	s.kill(rank[0], false)
	s.until(35)
	s.require(t, 30)
}

func TestAMemoHoldsWhatFitsAndIsChecked(t *testing.T) {
	d := deploy(t, declarations+`CONTEXTS calm, busy PARTITION BY k; INITIATE CONTEXT busy PATTERN B ACROSS ZONE "/";
		DERIVE D(a.k) PATTERN A a CONTEXT busy ACROSS ZONE "/";`, placement.Distributed{})
	send := func(name string, count int) [][]byte {
		x := d.NewSite("x")
		x.Open(open, true)
		for k := range count {
			x.Push(new(input(d, name, end(open), "x", k, "")))
		}
		out, _ := x.Close()
		return [][]byte{out.Up}
	}
	busyAfter := func(memo []byte) int {
		next := warmProcessor(d, dht.Root)
		next.Recall(open, memo)
		return placement.Count(next.Settle(open, nil, send("A", 900)).Shown)
	}
	for partitions, want := range map[int]int{1: 1, 900: 900, 2000: 0, 5000: 0} {
		memo := warmProcessor(d, dht.Root).Settle(open, nil, send("B", partitions)).Memo
		if got := busyAfter(memo); got != want || len(memo) > aggregate.MaxMemo {
			t.Errorf("of %d partitions, %d are busy after a memo of %d bytes", partitions, got, len(memo))
		}
	}
	for _, memo := range [][]byte{{1, 1}, {1, 1, 2}, {1, 1, 1, 0}} { // cut short, with an unknown context, and too long
		if busyAfter(memo) != 0 {
			t.Errorf("the memo %v was taken", memo)
		}
	}
}

// A parent may take one tick from a vertex's old host, and the next from a new one whose first it never saw.
func TestAVertexTellsOfAGapForAsLongAsItMatters(t *testing.T) {
	for _, scope := range []string{"", ` ACROSS ZONE "/"`} {
		d := deploy(t, declarations+`DERIVE PRIVATE Twice(b.k) PATTERN SEQ(A a, A b) WHERE a.site = "x" AND b.site = "x" WITHIN 3s`+scope+`;
			DERIVE D(b.k) PATTERN SEQ(NOT Twice t, B b) WITHIN 1s ACROSS ZONE "/";`, placement.Distributed{})
		root, x := warmProcessor(d, dht.Root), d.NewSite("x")
		x.Open(open-1, true)
		x.Close()
		var fired []int
		for tick := open; tick < open+6; tick++ {
			x.Open(tick, true)
			x.Push(new(input(d, "B", end(tick), "x", 0, "")))
			out, _ := x.Close()
			fired = append(fired, placement.Count(root.Settle(tick, nil, [][]byte{out.Up}).Shown))
		}
		if !slices.Equal(fired, []int{0, 0, 0, 0, 1, 1}) {
			t.Errorf("with%s, the NOT fires %v times", scope, fired)
		}
	}
}

// A host that was paused finds that another has run its vertex, and changed a context, meanwhile.
func TestANotDoesNotFireOverTheTicksOfAnotherHost(t *testing.T) {
	d := deploy(t, declarations+`CONTEXTS calm, busy; INITIATE CONTEXT busy PATTERN C ACROSS ZONE "/";
		DERIVE D(a.k) PATTERN SEQ(A a, NOT B) WITHIN 5s ACROSS ZONE "/";`, placement.Distributed{})
	send := func(name string) [][]byte {
		x := warmSite(d, "x")
		x.Push(new(input(d, name, end(open), "x", 0, "")))
		out, _ := x.Close()
		return [][]byte{out.Up}
	}
	paused := warmProcessor(d, dht.Root)
	paused.Settle(open, nil, send("A"))
	paused.Recall(open+20, warmProcessor(d, dht.Root).Settle(open, nil, send("C")).Memo)
	if out := paused.Settle(open+20, nil, nil); placement.Count(out.Shown) != 0 || paused.Counters().Withheld != 1 {
		t.Errorf("it shows %d events: %+v", placement.Count(out.Shown), paused.Counters())
	}
}
