package gossip

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
)

// stayApart holds two clusters, with the settings "a" and "b", to what they were.
func (l *lab) stayApart(a, b []*labNode) {
	l.Helper()
	time.Sleep(time.Minute)
	if fault := differs(metrics{"m": "a"}, a...) + differs(metrics{"m": "b"}, b...); fault != "" {
		l.Fatal(fault)
	}
}

func TestAWrongJoinMergesNothingAndBothSaySo(t *testing.T) {
	for name, sites := range map[string][2][]dht.Site{
		"names of their own":     {{"a1", "a2"}, {"b1", "b2"}},
		"some of the same":       {{"x", "a2"}, {"x", "b2"}},
		"all the same":           {{"x", "y"}, {"x", "y"}},
		"one site calls":         {{"a1"}, {"b1", "b2"}},
		"one site is called":     {{"a1", "a2"}, {"b1"}},
		"one site, and its name": {{"x"}, {"x", "b2"}},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				a, b := l.cluster("a", sites[0]...), l.cluster("b", sites[1]...)
				a[0].stop()
				a[0].start(b[0])
				l.stayApart(a, b)
				if a[0].logged("--join names a node of another cluster") != 1 || b[0].logged("tried to join this one") != 1 {
					l.Errorf("each should say it once:\n%s\n%s", &a[0].log, &b[0].log)
				}
				if len(a[0].Warnings()) != 1 || len(b[0].Warnings()) != 1 {
					l.Errorf("each should show it: %q, %q", a[0].Warnings(), b[0].Warnings())
				}
				a[0].stop()
				time.Sleep(warningLife)
				if shown := b[0].Warnings(); len(shown) > 0 {
					l.Errorf("it still shows %q", shown)
				}
			})
		})
	}
}

func TestSeedsInTwoClustersBridgeNothing(t *testing.T) {
	for range 2 {
		inLab(t, func(l *lab) {
			a, b := l.cluster("a", "a1", "a2"), l.cluster("b", "b1", "b2")
			a[1].wipe()
			a[1].start(b[0], a[0]) // it prefers the one that knows it
			l.stayApart(a, b)

			// Two new nodes that have found each other are then drawn one each way.
			c, d := l.node("c", false), l.node("d", false)
			l.part(c, d)
			c.start(a[0])
			d.start(c, b[0])
			l.part()
			time.Sleep(time.Minute)
			for _, n := range []*labNode{c, d, l.node("e", false).start(a[0], b[0])} {
				if n.Cluster() == a[0].Cluster() {
					a = append(a, n)
				} else {
					b = append(b, n)
				}
			}
			l.stayApart(a, b)
		})
	}
}

func TestAReusedAddressJoinsNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		a := l.cluster("a", "a1", "a2")
		a[1].stop()
		b1 := l.node("b1", true)
		b1.address = a[1].address
		b1.start()
		time.Sleep(time.Minute) // without settings, too
		if fault := differs(metrics{}, b1); fault != "" || a[0].logged("has the address of a lost site") != 1 {
			l.Fatal(fault, a[0].log.String())
		}
		b1.set("m", "b")
		a[1].address = "127.0.1.1:7401"
		a[1].start()
		l.stayApart(a, []*labNode{b1})
	})
}

func TestASiteMovesOnPurpose(t *testing.T) {
	for _, retired := range []bool{true, false} {
		inLab(t, func(l *lab) {
			a, b := l.cluster("a", "a1", "x"), l.cluster("b", "b1")
			a[1].wipe()
			if retired {
				l.must(a[0].Put(ledger.Retired, "x", ""))
			}
			a[1].start(b[0])
			time.Sleep(time.Minute)
			l.must(a[0].Put(ledger.Retired, "x", ""))
			l.stayApart(a[:1], append(b, a[1]))
		})
	}
}

// Each node's seed is an earlier or a later one, so that all are linked.
func TestNewNodesFormOneClusterInAnyOrder(t *testing.T) {
	for seed := range uint64(9) {
		inLab(t, func(l *lab) {
			rng := rand.New(rand.NewPCG(seed, 0))
			var nodes []*labNode
			seeds := map[*labNode][]*labNode{}
			for i := range 7 {
				n := l.node(dht.Site(fmt.Sprint("s", i)), false)
				if i > 0 {
					seeds[n] = []*labNode{nodes[rng.IntN(i)]}
				}
				nodes = append(nodes, n)
			}
			if seed%2 == 0 {
				seeds[nodes[0]] = nodes[1:2]
			}
			for _, i := range rng.Perm(len(nodes)) {
				nodes[i].launch(seeds[nodes[i]]...)
				time.Sleep(time.Duration(seed%3*rng.Uint64N(2000)) * time.Millisecond)
				if i == 3 {
					l.must(nodes[i].Put(ledger.Metric, "m", "early"))
				}
			}
			l.await(metrics{"m": "early"}, nodes...)
		})
	}
}

// writeFormat1 gives the node the store that 610c8e3 would have left.
func (n *labNode) writeFormat1(roster []*labNode, entries ...ledger.Entry) {
	for _, other := range roster {
		entries = append(entries, ledger.Entry{Kind: ledger.Site, Name: string(other.site), Version: 1, Value: other.address})
	}
	s, err := store.Open(n.folder, n.site)
	n.lab.must(err)
	for _, e := range entries {
		n.lab.must(store.Save(s, "ledger", map[string]ledger.Entry{e.Key(): e}))
	}
	n.lab.must(s.Close())
	db, err := bbolt.Open(filepath.Join(n.folder, store.FileName), 0, nil)
	n.lab.must(err)
	defer db.Close()
	n.lab.must(db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("store")).Put([]byte("stamp"), fmt.Appendf(nil, `{"format":1,"site":%q}`, n.site))
	}))
}

func TestUpgradedClustersFindThemselvesAndNotEachOther(t *testing.T) {
	edit := func(count uint64, value string) ledger.Entry {
		return ledger.Entry{Kind: ledger.Metric, Name: "m", Version: count, Value: value}
	}
	for round := range 3 {
		inLab(t, func(l *lab) {
			var a, b []*labNode
			for i := range 4 {
				a = append(a, l.node(dht.Site(fmt.Sprintf("s%d-%d", round, i)), true))
			}
			b = append(b, l.node(a[0].site, true), l.node(a[1].site, true))
			// Each side of a partition has gained a site that the other has never heard of.
			left, right := []*labNode{a[0], a[1], a[2]}, []*labNode{a[0], a[1], a[3]}
			a[0].writeFormat1(left, edit(2, "stale"))
			a[2].writeFormat1(left, edit(2, "stale"))
			a[1].writeFormat1(right, edit(3, "a"))
			a[3].writeFormat1(right, edit(3, "a"))
			for _, n := range b {
				n.writeFormat1(b, edit(9, "b"))
			}
			a[1].address = "127.0.1.1:7401"
			l.part(a[0], a[2])
			for _, n := range a {
				n.start(a[0])
			}
			b[0].start(a[3])
			b[1].start()
			time.Sleep(time.Minute)
			l.part()
			l.stayApart(a, b)
		})
	}
}

func TestADamagedEntryOfFormat1SpreadsNowhere(t *testing.T) {
	for _, flipped := range []string{"window: 30s", "window: 00s"} {
		inLab(t, func(l *lab) {
			const sound = "window: 10s"
			nodes := []*labNode{l.node("damaged", true), l.node("a", true), l.node("b", true)}
			for i, value := range []string{flipped, sound, sound} {
				nodes[i].writeFormat1(nodes, ledger.Entry{Kind: ledger.Metric, Name: "m", Version: 2, Value: value})
				nodes[i].start()
			}
			time.Sleep(3 * time.Minute)
			for _, n := range nodes[1:] {
				if got, _ := n.Get(ledger.Metric, "m"); got != sound {
					l.Errorf("%s has %q", n.site, got)
				}
			}
			if nodes[0].logged("different copies of one change") != 1 || len(nodes[0].Warnings()) != 1 {
				l.Errorf("it shows %q, and logged %s", nodes[0].Warnings(), &nodes[0].log)
			}
			nodes[1].set("m", sound)
			l.await(metrics{"m": sound}, nodes...)
		})
	}
}
