package alert

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const lostAlert = "name: lost\non: coverage\nfor: 0s\n" + hook

// failoverTime is the most from a sender's silence to its successor's notice: up to a round
// until the next ping, the second that it has, refuteTime, and a tick and a post.
const failoverTime = 2*pingInterval + refuteTime + 2*time.Second

func firing(l *lab) posted {
	l.Helper()
	l.apply(lostAlert)
	l.lack(true)
	return l.expect(3*time.Second, "firing from 0")[0]
}

func TestASuccessorResolvesWhatTheSenderFired(t *testing.T) {
	inLab(t, 3, func(l *lab) {
		fired := firing(l)
		l.nodes[0].stop()
		l.expect(time.Minute)
		l.lack(false)
		resolved := l.expect(2*time.Second, "resolved from 1")[0]
		if resolved.ID != fired.ID || !resolved.Since.Equal(fired.Since) {
			l.Errorf("%+v was resolved by %+v", fired, resolved)
		}
		l.expect(time.Minute)
		if left := l.nodes[2].config.Ledger.List(ledger.Firing); len(left) > 0 {
			l.Errorf("the ledger still has %v", left)
		}
	})
}

// The sender dies at each point between the answer that fires and the gossip of its post.
func TestNoDeathOfTheSenderLosesANotice(t *testing.T) {
	for delay := 50 * time.Millisecond; delay < 2*time.Second; delay += 100 * time.Millisecond {
		inLab(t, 2, func(l *lab) {
			l.apply(lostAlert)
			l.expect(2*time.Second + time.Millisecond)
			l.lack(true)
			time.Sleep(delay)
			l.nodes[0].stop()
			died := time.Now()
			heard := l.hear(failoverTime)
			// Delivery is at least once: the successor repeats a post of which gossip never told.
			untold := len(heard) == 2 && died.Sub(heard[0].arrived) <= gossipRound && heard[0].ID == heard[1].ID
			if len(heard) != 1 && !untold {
				l.Fatalf("with a death after %v: heard %+v", delay, heard)
			}
			l.lack(false)
			l.expect(time.Minute, "resolved from 1")
		})
	}
}

func TestASuccessorGoesOnWaiting(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		l.apply("name: lost\non: coverage\nfor: 20s\n" + hook)
		l.expect(2*time.Second + time.Millisecond)
		l.lack(true)
		l.expect(6 * time.Second)
		l.nodes[0].stop()
		l.expect(14 * time.Second)
		l.expect(2*time.Second, "firing from 1")
	})
}

func TestStandbysReplaceSilentSendersButNotOneBehindBrokenLinks(t *testing.T) {
	inLab(t, 6, func(l *lab) {
		firing(l)
		l.part(l.nodes[:1], l.nodes[1:1+standbys]) // gossip goes round by the others
		for range 8 {
			l.lack(false)
			l.expect(2*time.Second, "resolved from 0")
			l.lack(true)
			l.expect(2*time.Second, "firing from 0")
		}
		l.heal()
		l.expect(2 * refuteTime)

		l.nodes[0].stop()
		l.nodes[1].stop()
		l.lack(false)
		l.expect(failoverTime, "resolved from 2")
		l.nodes[0].start()
		l.expect(2 * time.Second)
		l.lack(true)
		l.expect(2*time.Second, "firing from 0")
		last := l.nodes[5]
		if last.isPassedOver(l.nodes[0].site) || !last.isPassedOver(l.nodes[1].site) {
			l.Error(last.config.Ledger.List(ledger.Doubted))
		}
	})
}

func TestGossipsVerdictNeedsNoSuspicion(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		firing(l)
		l.nodes[0].stop()
		l.findDown(l.nodes[0])
		l.lack(false)
		l.expect(2*time.Second, "resolved from 1")
	})
}

func TestAThawedSenderDoesNotRepeatWhatItsSuccessorHasResolved(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		firing(l)
		thaw := l.nodes[0].freeze()
		l.lack(false)
		l.expect(failoverTime, "resolved from 1")
		thaw()
		l.expect(time.Minute)
		l.lack(true)
		l.expect(2*time.Second, "firing from 0")
	})
}

func TestEachSideOfAPartitionHasASenderUntilItHeals(t *testing.T) {
	inLab(t, 4, func(l *lab) {
		l.apply(lostAlert)
		l.expect(2 * time.Second)
		l.part(l.nodes[:2], l.nodes[2:])
		l.expect(failoverTime)
		l.lack(true)
		heard := l.hear(2 * time.Second)
		if len(heard) != 2 || heard[0].ID != heard[1].ID || heard[0].Sender == heard[1].Sender {
			l.Fatalf("heard %+v", heard)
		}
		l.heal()
		// Each sender may adopt the other's checkpoint, and then the one that stays tells again what holds.
		if again := l.hear(failoverTime); len(again) > 1 || len(again) == 1 && again[0].Status != "firing" {
			l.Fatalf("heard %+v", again)
		}
		l.lack(false)
		l.expect(time.Minute, "resolved from 0")
	})
}
