package netflow_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

func TestFirewallsAndBiflowProbesDoNotWait(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for _, sign := range []x.Field{number(233, 2), number(23, 9000), number(232, 9000)} {
			listenWith(netflow.Config{Live: true}).wantRate(t, 1, s, sign)
		}
		listenWith(netflow.Config{Live: true}).wantRate(t, unrated, s, number(233, 2), number(48, 1))
	})
}

func TestWholeConnectionsEndTheWait(t *testing.T) {
	const fin, syn, ack = 1, 2, 16
	for rate, wantWaits := range map[int]bool{1: false, 2: true, 100: true} {
		l, random := listenWith(netflow.Config{Live: true}), rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			flags := ack
			for _, end := range []int{syn, fin} {
				if random.IntN(rate) == 0 {
					flags |= end
				}
			}
			l.hear(l.next(v9).Whole(256, families[0].up(counts(5, 6, flags)...)))
		}
		if left := l.Stats().Unrated; wantWaits && left != 2000 || !wantWaits && left != 15 {
			t.Errorf("at 1 in %d, %d records were left out", rate, left)
		}
	}
}

func TestARateThatComesTooLateRetracts(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for _, c := range []struct{ given, stated, want int }{{0, 100, 1}, {0, 1, 0}, {100, 100, 0}, {1, 100, 1}} {
			l := listenWith(netflow.Config{Live: true, Rates: netflow.Rates{Default: uint32(c.given)}})
			l.hear(s.Whole(256, x.Flow(1000, 1)))
			l.state(s, system, number(34, c.stated))
			l.state(s, system, number(34, 2*c.stated)) // a change is no retraction
			noted := strings.Contains(l.notes(), "only after some records")
			if got := l.Stats().Retractions; got != uint64(c.want) || noted != (c.want > 0) {
				t.Errorf("%+v: %d retractions, and %s", c, got, l.notes())
			}
		}
	})
}
