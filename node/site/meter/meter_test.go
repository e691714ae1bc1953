package meter

import (
	"fmt"
	"maps"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func at(second int) int64 { return packettest.Start + int64(second)*1e9 }

func parse(t *testing.T, transcript string) *packettest.Capture {
	c, err := packettest.Parse(transcript)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachCountLandsInTheSecondItBecameKnown(t *testing.T) {
	frames := parse(t, `
		0.9s  > S
		0.99s < SA ack=1
		1s    > A seq=1 ack=1
		2.5s  < A seq=1 ack=1 len=100
		2.51s copy
		3s    < A seq=1 ack=1 len=100
		3.1s  junk
		4.5s  < FA seq=101 ack=1
		1.5s  > A seq=1 ack=1`).Frames
	got, second := map[int]string{}, 0
	m := New(Config{OnDelta: func(d *flow.Delta) {
		got[second] += fmt.Sprintf("up=%v down=%v opened=%d rtt=%v resent=%d/%d unanswered=%d/%d",
			d.Up, d.Down, d.Opened, d.RTT, d.Resent, d.Sent, d.Unanswered, d.Ended)
	}})
	for m.Close(at(0)); second < 20; second++ {
		for ; len(frames) > 0 && frames[0].Time < at(second+1); frames = frames[1:] {
			m.Add(&frames[0])
		}
		m.Close(at(second + 1))
		if due, ok := m.NextTimer(); second == 4 && (!ok || due != at(14)+5e8) {
			t.Errorf("the FIN's timer is %d, %v", due, ok)
		}
	}
	want := map[int]string{
		0:  "up={40 1} down={40 1} opened=1 rtt=0s resent=0/0 unanswered=0/0",
		1:  "up={40 1} down={0 0} opened=0 rtt=10ms resent=0/0 unanswered=0/0",
		2:  "up={0 0} down={140 1} opened=0 rtt=0s resent=0/1 unanswered=0/0",
		3:  "up={0 0} down={140 1} opened=0 rtt=0s resent=1/1 unanswered=0/0",
		4:  "up={40 1} down={40 1} opened=0 rtt=0s resent=0/0 unanswered=0/0",
		14: "up={0 0} down={0 0} opened=0 rtt=0s resent=0/0 unanswered=1/1",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if got, want := m.Stats(), (Stats{Frames: 9, IPPackets: 7, IPBytes: 480, Duplicates: 1, Malformed: 1, Late: 1, Flows: 1, Begun: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	m.Close(at(100 * 365 * 24 * 3600))
	if _, pending := m.NextTimer(); pending || m.Stats().Flows != 0 {
		t.Errorf("a century later: %+v", m.Stats())
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	var c packettest.Capture
	for n := range 500 {
		c.AddDownload(packettest.Download{
			Client: netip.AddrPortFrom(netip.MustParseAddr("2001:db8::1"), uint16(10000+n)), Server: netip.MustParseAddrPort("[2001:db8::2]:443"),
			At: time.Duration(n) * time.Millisecond, RTT: 30 * time.Millisecond, Segments: 5, Resend: true,
		})
	}
	c.Sort()
	// The tables grow in the first round, which is not counted. In each later one, every flow is new again.
	m := New(Config{OnDelta: func(*flow.Delta) {}, OnSession: func(*flow.Session) {}})
	if n := testing.AllocsPerRun(3, func() {
		for i := range c.Frames {
			c.Frames[i].Time += int64(time.Hour)
			m.Add(&c.Frames[i])
		}
	}); n != 0 {
		t.Errorf("%v allocations for %d frames", n, len(c.Frames))
	}
}
