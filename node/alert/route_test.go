package alert

import (
	"slices"
	"testing"
)

func TestAStandbyPostsForASenderThatCannotReachTheReceiver(t *testing.T) {
	inLab(t, 4, func(l *lab) {
		l.apply(lostAlert)
		l.expect(2 * gossipRound)
		r, err := compile(mustRead(t, lostAlert)[0])
		must(l.T, err)
		sender := l.nodes[0]
		way := route{via: sender.site}
		for i, step := range []struct {
			reaches   int   // the one node that does, by its rank
			asked     []int // likewise
			delivered bool
		}{{2, []int{1}, false}, {2, []int{2}, true}, {2, []int{2}, true}, {3, []int{2, 3}, true}} {
			for rank, n := range l.nodes {
				l.with(func() { n.walled, n.relayed = rank != step.reaches, 0 })
			}
			way, err = sender.deliver(l.Context(), r, []byte("{}"), way)
			var asked []int
			for rank, n := range l.nodes {
				l.with(func() { asked = append(asked, slices.Repeat([]int{rank}, n.relayed)...) })
			}
			if (err == nil) != step.delivered || !slices.Equal(asked, step.asked) {
				l.Errorf("post %d asked %v, and ended in %v", i, asked, err)
			}
		}
	})
}

func TestAStandbyPostsOnlyToAReceiverInItsLedger(t *testing.T) {
	inLab(t, 1, func(l *lab) {
		id := (&rule{written: mustRead(t, lostAlert)[0]}).receiverID()
		body := []byte(`{"alerts": [{"status": "firing", "sender": "a"}]}`)
		if l.nodes[0].PostFor(l.Context(), id, body) == nil {
			l.Error("it posted before it had the rule")
		}
		l.apply(lostAlert)
		must(l.T, l.nodes[0].PostFor(l.Context(), id, body))
		l.expect(0, "firing from 0")
	})
}
