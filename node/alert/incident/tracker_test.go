package incident

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

var (
	jam    = map[string]uint64{"n/a": 2}
	attack = map[string]uint64{"192.0.2.7": 20_000}
)

func TestCongestionBeginsWithItsWarningAndFlapsInOneIncident(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/a")
	w.pass(10, scene{by: a})
	w.pass(5, scene{by: a, severity: map[string]uint64{"n/a": 1, "n/b": 1}})
	for range 3 {
		w.pass(10, scene{by: a, severity: jam})
		w.pass(100, scene{by: a})
	}
	i := w.expect(Congestion, "n/a 11-246")[0]
	if tickOf(i.GetRaised()) != epoch+16 || i.GetRelapses() != 2 || i.GetBeginningUnseen() {
		t.Errorf("got %v", i)
	}
	w.pass(300, scene{by: a})
	w.pass(1, scene{by: a, severity: jam})
	w.expect(Congestion, "n/a 11-246", "n/a 646-")
}

func TestACongestedSiteStandsForItsAreas(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/a")
	w.pass(1, scene{by: a, severity: map[string]uint64{"n/a 10.0.0.1": 2}})
	w.pass(5, scene{by: a, severity: map[string]uint64{"n/a": 2, "n/a 10.0.0.1": 2, "n/a 10.0.0.2": 2}})
	w.pass(5, scene{by: a, severity: map[string]uint64{"n/a": 2, "n/a (others)": 2}})
	w.expect(Congestion, "n/a 10.0.0.1 1-", "n/a 2-")
	w.pass(1, scene{by: a})
	w.expect(Congestion, "n/a 10.0.0.1 1-12", "n/a 2-12")
}

func TestNothingEndsWhileItsSiteIsOutOfSight(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/b")
	w.pass(10, scene{by: a, severity: jam, floods: attack})
	w.pass(1000, scene{by: a, missing: dht.Set{"n/a"}})
	w.expect(Flood, "192.0.2.7 0-")
	w.pass(1000, scene{by: a, unjudged: dht.Set{"n/a"}})
	w.expect(Congestion, "n/a 1-")
	w.pass(1, scene{by: a})
	w.expect(Congestion, "n/a 1-10..2011")
	w.expect(Flood, "192.0.2.7 0-10..1011")
	w.expect(Coverage, "n/a 11-1011")
}

func TestAFloodEndsThoughASiteThatHadNoPartInItIsLost(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/b")
	w.pass(10, scene{by: a})
	w.pass(10, scene{by: a, missing: dht.Set{"s/e"}})
	for range 3 {
		w.pass(5, scene{by: a, missing: dht.Set{"s/e"}, floods: attack})
		w.pass(20, scene{by: a, missing: dht.Set{"s/e"}})
	}
	w.pass(10, scene{by: a, missing: dht.Set{"s/e"}})
	w.expect(Flood, "192.0.2.7 20-75")

	w.pass(100, scene{by: a})
	w.pass(5, scene{by: a, floods: attack})
	a.Explained(a.open(Flood)[0].GetId(), &Incident{Sites: []*treelinev1.Contributor{{Name: "n/a"}, {Name: "n/c"}}})
	for range 6 {
		w.pass(1, scene{by: a, missing: dht.Set{"n/a", "s/d"}}) // it is late
		w.pass(5, scene{by: a, missing: dht.Set{"s/d"}})
	}
	if i := w.expect(Flood, "192.0.2.7 20-75", "192.0.2.7 205-210")[1]; i.GetZone() != "n" {
		t.Errorf("got %v", i)
	}
}

func TestASuccessorCarriesOnWhetherOrNotItHasReadTheRecords(t *testing.T) {
	for _, readFirst := range []bool{true, false} {
		w := newWorld(t)
		trouble := scene{by: w.sender("n/b"), severity: jam, floods: attack}
		w.pass(100, trouble)
		w.pass(8)
		trouble.by = w.sender("n/c")
		if readFirst {
			w.adopt(trouble.by)
		}
		w.pass(20, trouble)
		id := w.expect(Flood, "192.0.2.7 0-")[0].GetId()
		own := trouble.by.open(Flood)[0].GetId()
		if found := w.list(&treelinev1.ListIncidentsRequest{Id: own}, true)[0]; found.GetId() != id || (own == id) != readFirst {
			t.Errorf("%s gives %v, want %s", own, found, id)
		}
		w.adopt(trouble.by)
		w.pass(20, trouble)
		w.pass(40, scene{by: trouble.by})
		w.expect(Congestion, "n/a 1-149")
		w.expect(Flood, "192.0.2.7 0-148")
	}
}

func TestAfterARestartOfEveryNodeAnEndIsSaidToBeUnseen(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/b")
	w.pass(70, scene{by: a, severity: map[string]uint64{"n/a": 2}, floods: attack})
	w.pass(30, scene{by: a, severity: map[string]uint64{"n/a": 2, "s/d": 2}, floods: attack})
	w.store(a, true)
	w.pass(900)
	a = w.successor("n/b")
	w.pass(3, scene{by: a}) // its windows are not full yet
	w.pass(40, scene{by: a, severity: jam})
	if i := w.expect(Congestion, "n/a 1-", "s/d 71-100..1001")[0]; i.GetRelapses() != 0 {
		t.Errorf("got %v", i)
	}
	w.expect(Flood, "192.0.2.7 0-100..1001")
}

func TestAHealedPartitionLeavesEachIncidentOnce(t *testing.T) {
	north, south := dht.Set{"n/a", "n/b", "n/c"}, dht.Set{"s/d", "s/e"}
	for _, c := range []struct{ southReads, southStays bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		w := newWorld(t)
		n, s := w.sender("n/a"), w.sender("s/d")
		southJam := map[string]uint64{"s/e": 2}
		w.pass(20, scene{by: n})
		w.pass(20, scene{by: n, severity: southJam})
		w.down = w.sites // as each side sees the other
		w.pass(10, scene{by: n, missing: south})
		if c.southReads {
			w.adopt(s)
		}
		w.pass(20, scene{by: n, missing: south, floods: attack}, scene{by: s, missing: north, severity: southJam, floods: attack})
		w.pass(200, scene{by: n, missing: south, floods: attack}, scene{by: s, missing: north, floods: attack})

		stays, leaves := n, s
		if c.southStays {
			stays, leaves = s, n
		}
		w.store(leaves, true)
		w.pass(2, scene{by: stays, floods: attack})
		w.adopt(stays)
		w.pass(2, scene{by: stays, floods: attack})
		w.pass(40, scene{by: stays})
		w.expect(Congestion, "s/e 21-71")
		w.expect(Flood, "192.0.2.7 50-274")
		w.expect(Coverage, map[bool]string{false: "s/d,s/e 41-271", true: "s/d,s/e 41-273"}[c.southStays])
	}
}

func TestAFirstStartRaisesNothing(t *testing.T) {
	w := newWorld(t)
	all, a := w.sites, w.sender("n/a")
	for n := range all {
		w.sites = all[:n+1]
		w.pass(90, scene{by: a, missing: all[n : n+1]}) // its exporter has yet to send templates
		w.pass(4, scene{by: a})
		w.pass(4, scene{by: a, missing: all[:n]}) // hosts change
	}
	w.expect(Coverage)
	w.sites = all.Union(dht.Set{"s/f"})
	w.pass(125, scene{by: a, missing: dht.Set{"s/f"}})
	w.expect(Coverage, "s/f 491-")
}

func TestLostSitesGoTogetherButNotWithOneLostLongAgo(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/a")
	w.pass(10, scene{by: a})
	w.pass(20, scene{by: a, missing: dht.Set{"s/d"}})
	w.pass(20, scene{by: a, missing: dht.Set{"s/d", "s/e"}})
	w.pass(950, scene{by: a, missing: dht.Set{"s/e"}})
	for range 50 {
		w.pass(10, scene{by: a, missing: dht.Set{"s/d", "s/e"}})
		w.pass(10, scene{by: a, missing: dht.Set{"s/e"}})
	}
	all := w.expect(Coverage, "s/d,s/e 11-", "s/d 1001-1991")
	if lostCount(all[0]) != 2 || all[0].GetZone() != "s" || all[1].GetRelapses() != 49 {
		t.Errorf("got %v", all)
	}
	w.sites = w.sites.Minus(dht.Set{"s/e"}) // it is retired
	w.pass(1, scene{by: a})
	w.expect(Coverage, "s/d,s/e 11-2001", "s/d 1001-1991")
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	a, jams := w.sender("n/a"), map[string]uint64{}
	for n := range MaxTracked + 44 {
		w.sites = w.sites.Union(dht.Set{dht.Site(fmt.Sprintf("x/%03d", n))})
		jams[fmt.Sprint("n/a vlan ", n)] = 2
	}
	w.pass(1, scene{by: a, severity: jams})
	if len(a.open(Congestion)) != MaxTracked || a.Refused != 44 {
		t.Errorf("%d are open, and %d refused", len(a.open(Congestion)), a.Refused)
	}
	w.pass(10, scene{by: a, missing: w.sites[5:]})
	w.pass(1, scene{by: a})
	lost := w.list(&treelinev1.ListIncidentsRequest{Kind: Coverage, Zone: "x/299"}, true)
	if len(lost) != 1 || lostCount(lost[0]) != 300 || isOpen(lost[0]) || lost[0].GetSummary() != "no reports from x/000, x/001, x/002, x/003 and 296 more" {
		t.Errorf("got %v", lost)
	}
}

func TestAnAlertIsOneIncidentWhateverItsEvaluatorsRepeat(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/a")
	tell := func(seconds int, spans ...[2]aggregate.Tick) {
		for range seconds {
			for _, span := range spans {
				told := &Incident{Kind: Alert, Alert: new("full"), On: new("threshold"), Began: stamp(epoch + span[0])}
				if span[1] != 0 {
					told.Ended = stamp(epoch + span[1])
				}
				a.Fire(told, epoch+w.now)
			}
			w.pass(1, scene{by: a})
		}
	}
	tell(10, [2]aggregate.Tick{0, 0})
	tell(2, [2]aggregate.Tick{0, 10}, [2]aggregate.Tick{0, 0})
	tell(8, [2]aggregate.Tick{0, 10})
	w.expect(Alert, "full 0-10")
	tell(5, [2]aggregate.Tick{20, 0}, [2]aggregate.Tick{0, 10})
	if i := w.expect(Alert, "full 0-")[0]; i.GetRelapses() != 1 {
		t.Errorf("got %v", i)
	}
	w.store(a, true)
	a = w.successor("n/b")
	tell(31)
	w.expect(Alert, "full 0-24..56")
}

// Whatever the senders miss, spells of congestion that are far apart are one incident each, within
// the spell, and any end that is said to be seen is true.
func TestIncidentsAreTrueThroughRandomFailovers(t *testing.T) {
	for seed := range uint64(20) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		by := w.sender("n/b")
		live := func(seconds int, severity map[string]uint64) {
			for range seconds / 20 {
				if random.IntN(4) == 0 {
					w.pass(12)
					by = w.sender(w.sites[random.IntN(len(w.sites))])
					w.pass(4, scene{by: by, severity: severity})
					w.adopt(by)
					w.pass(4, scene{by: by, severity: severity})
				} else {
					w.pass(20, scene{by: by, severity: severity})
				}
			}
		}
		for range 2 {
			live(200, jam)
			live(400, nil)
		}
		all := w.list(&treelinev1.ListIncidentsRequest{}, true)
		if len(all) != 2 {
			t.Fatalf("seed %d: got %v", seed, all)
		}
		for n, i := range all {
			began, ended := epoch+aggregate.Tick(600*(1-n))+1, epoch+aggregate.Tick(600*(1-n))+201
			beganRight := tickOf(i.GetBegan()) == began || i.GetBeginningUnseen() && tickOf(i.GetBegan()) > began
			endedRight := tickOf(i.GetEnded()) == ended || i.GetEndUnseen() && tickOf(i.GetEnded()) < ended && ended <= overBy(i)
			if !beganRight || !endedRight {
				t.Errorf("seed %d: got %v", seed, i)
			}
		}
	}
}
