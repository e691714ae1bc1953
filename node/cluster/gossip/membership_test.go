package gossip

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func TestMembershipWakesOnlyForItsOwnKinds(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		wakes := func() (count int) {
			time.Sleep(10 * time.Second)
			for _, n := range nodes {
				select {
				case <-n.Gossip.Changed():
					count++
				default:
				}
			}
			return count
		}
		wakes()
		for kind, want := range map[ledger.Kind]int{
			ledger.Firing: 0, ledger.Doubted: 0, ledger.Alert: 0, ledger.Metric: 0, ledger.Rules: 0,
			ledger.Site: 2, ledger.Left: 2, ledger.Retired: 2,
		} {
			l.must(nodes[0].Put(kind, "c", ""))
			if got := wakes(); got != want || !nodes[1].Has(kind, "c") {
				l.Errorf("an entry of kind %s woke %d nodes, want %d", kind, got, want)
			}
		}
	})
}
