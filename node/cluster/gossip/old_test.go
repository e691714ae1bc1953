package gossip

import (
	"testing"
	"time"
)

// startOld hangs up on whatever it cannot read, as 610c8e3 does.
func (n *labNode) startOld() {
	h := n.plugIn()
	n.stop = func() { _ = h.Close() }
	go func() {
		for {
			conn, err := h.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()
}

func TestAnOldNodeIsNamedUntilItIsUpgraded(t *testing.T) {
	for _, secured := range []bool{false, true} {
		inLab(t, func(l *lab) {
			nodes := []*labNode{l.node("a", true), l.node("b", true)}
			a, b := nodes[0], nodes[1]
			if secured {
				_, a.files.SecretFile = l.newSecret()
				b.files.SecretFile = a.files.SecretFile
			}
			a.writeFormat1(nodes)
			b.writeFormat1(nodes)
			b.startOld()
			a.start().set("m", "meanwhile")
			time.Sleep(time.Minute)
			if state := a.Membership().Absent["b"]; state != OldRelease || a.logged("runs an earlier release") != 1 {
				l.Errorf("it is %q, and the log has %s", state, &a.log)
			}
			b.stop()
			time.Sleep(10 * time.Second)
			if state := a.Membership().Absent["b"]; state != Down {
				l.Errorf("once stopped it is %q", state)
			}
			b.start()
			l.await(metrics{"m": "meanwhile"}, nodes...)
		})
	}
}
