package gossip

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func TestTheLaterChangeStandsWhateverTheClocks(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		for name, isolate := range map[string]func(l *lab, nodes []*labNode){
			"cut off with a wrong clock": func(l *lab, nodes []*labNode) {
				nodes[2].clock.Skew(skew)
				time.Sleep(time.Minute)
				l.part(nodes[2])
			},
			"cut off, and then its clock is set": func(l *lab, nodes []*labNode) {
				l.part(nodes[2])
				time.Sleep(time.Minute)
				nodes[2].clock.Skew(skew)
			},
			"restarted alone": func(l *lab, nodes []*labNode) {
				nodes[2].stop()
				nodes[2].clock.Skew(skew)
				l.part(nodes[2])
				nodes[2].start()
			},
			"wiped": func(l *lab, nodes []*labNode) {
				nodes[2].wipe()
				nodes[2].clock.Skew(skew)
				l.part(nodes[2])
				nodes[2].start()
			},
			"wiped, at a new address": func(l *lab, nodes []*labNode) {
				nodes[2].wipe()
				nodes[2].clock.Skew(skew)
				nodes[2].address = "127.0.1.1:7401"
				l.part(nodes[2])
				nodes[2].start(nodes[0])
			},
		} {
			t.Run(fmt.Sprint(name, " ", skew), func(t *testing.T) {
				inLab(t, func(l *lab) {
					nodes := l.cluster("first", "a", "b", "c")
					isolate(l, nodes)
					a, c := nodes[0], nodes[2]
					for i := range 3 {
						a.set("m", fmt.Sprint("earlier ", i))
						c.set("n", fmt.Sprint("earlier ", i))
					}
					c.set("m", "first") // unchanged, for all that it knows
					a.set("n", "later")
					time.Sleep(time.Minute)
					l.part()
					l.await(metrics{"m": "first", "n": "later"}, nodes...)
					if a.logged("kind=metric name=m lost=") != 1 || c.logged("kind=metric name=n lost=") != 1 {
						l.Errorf("each should log its loss:\n%s\n%s", &a.log, &c.log)
					}
				})
			})
		}
	}
}

// noise does not compress.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

func TestALargeLedgerCrossesAThinLinkOnce(t *testing.T) {
	for _, count := range []int{3, 40} {
		inLab(t, func(l *lab) {
			l.rate = 128_000 / 8
			nodes, want := l.cluster("a", "a", "b"), metrics{"m": "a"}
			for i := range count {
				want[fmt.Sprint(i)] = noise(25_000)
				l.must(nodes[0].Put(ledger.Metric, fmt.Sprint(i), want[fmt.Sprint(i)]))
			}
			l.await(want, nodes...)
			time.Sleep(time.Minute)
			before, began := nodes[0].BytesSent()+nodes[1].BytesSent(), time.Now()
			c := l.node("c", false).start(nodes...)
			if got := len(c.List(ledger.Metric)); got != len(want) {
				l.Fatalf("it takes part with %d of %d metrics", got, len(want))
			}
			l.Logf("%d kB took %v", 25*count, time.Since(began))
			nodes = append(nodes, c)
			l.await(want, nodes...)
			if sent := nodes[0].BytesSent() + nodes[1].BytesSent() - before; sent > uint64(count)*25_000*3/2 {
				l.Errorf("%d bytes were sent", sent)
			}

			want["m"] = noise(ledger.MaxValue)
			c.set("m", want["m"])
			if took := l.await(want, nodes...); took > exchangeInterval/2 {
				l.Errorf("the largest entry took %v of virtual time", took)
			}
		})
	}
}

func TestASlowExchangeIsLogged(t *testing.T) {
	inLab(t, func(l *lab) {
		l.rate = 500
		a := l.cluster("a", "a")[0]
		a.set("m", noise(ledger.MaxValue))
		if b := l.node("b", false).start(a); b.logged("settings could not be exchanged") != 1 {
			l.Error(b.log.String())
		}
	})
}

func TestIdleGossipDoesNotGrowWithTheLedger(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, want := l.cluster("a", "a", "b", "c"), metrics{"m": "a"}
		total := func() uint64 { return nodes[0].BytesSent() + nodes[1].BytesSent() + nodes[2].BytesSent() }
		idle := func() uint64 {
			time.Sleep(time.Minute)
			l.await(want, nodes...)
			before := total()
			time.Sleep(5 * time.Minute)
			return (total() - before) / 3 / 300
		}
		fresh := idle()
		for i := range 2000 {
			l.must(nodes[0].Delete(ledger.Metric, fmt.Sprint("gone ", i)))
		}
		for i := range 60 {
			want[fmt.Sprint(i)] = noise(4000)
			l.must(nodes[1].Put(ledger.Metric, fmt.Sprint(i), want[fmt.Sprint(i)]))
		}
		full := idle()
		l.Logf("a node sends %d B/s when new, and %d with a full ledger", fresh, full)
		if full > fresh*21/20 {
			l.Error("it has grown")
		}
	})
}
