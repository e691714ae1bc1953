package gossip

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// BytesSent counts no headers, so neither does the model here.
func TestTheModelOfCostIsNearWhatNodesSend(t *testing.T) {
	for _, size := range [][2]int{{6, 0}, {12, 24}} {
		inLab(t, func(l *lab) {
			var sites []dht.Site
			for i := range size[0] {
				sites = append(sites, dht.Site(fmt.Sprintf("zone/f%02d", i)))
			}
			full := l.cluster("a", sites...)
			var dialling []*labNode
			for i := range size[1] {
				dialling = append(dialling, l.dialling(dht.Site(fmt.Sprintf("zone/d%02d", i))).start(full[i%len(full)]))
			}
			sentBy := func(nodes []*labNode) (mean float64) {
				for _, n := range nodes {
					mean += float64(n.BytesSent()) / float64(len(nodes))
				}
				return mean
			}
			near := func(what string, sent, model float64) {
				if math.Abs(sent-model) > 0.2*sent {
					l.Errorf("%v: %s is %.1f, and in the model %.1f", size, what, sent, model)
				}
			}
			time.Sleep(time.Minute)
			model := Framing{}.CostOf(size[0], size[1], float64(len(sites[0])))
			byFull, byDialling := sentBy(full), sentBy(dialling)
			time.Sleep(4 * time.Minute)
			near("a full node", (sentBy(full)-byFull)/240, model.FullNode)
			near("a site that dials out", (sentBy(dialling)-byDialling)/240, model.DialOutSite)
			if len(dialling) > 0 {
				near("the ledger", float64(len(encode(&peerv1.Page{Entries: toWire(full[0].All()...)}))), model.Joining)
			}
		})
	}
}

func TestTheModelHasTheSizeOfAProof(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, _ := l.invited("zone/a")
		if size := float64(len(nodes[0].Entry(ledger.Site, "zone/a").Proof)); math.Abs(size-Secured.Proof) > 0.05*size {
			l.Errorf("a proof has %v bytes", size)
		}
	})
}
