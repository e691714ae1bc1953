package gossip

import (
	"testing"
	"time"
)

func TestAWrongClockCannotCondemnARightOne(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "right", "wrong", "silent")
		right, wrong, silent := nodes[0], nodes[1], nodes[2]
		wrong.clock.Skew(3 * time.Second)
		time.Sleep(2 * clockInterval)
		l.wantState("wrong", ClockSkew, nodes...)
		// Until gossip finds it down, it counts among the peers and does not tell the time.
		l.part(silent)
		for range 3 {
			if right.CheckClock(l.Context()); right.ClockSkewed() {
				l.Fatal("the right clock stands aside")
			}
		}
	})
}
