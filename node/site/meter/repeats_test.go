package meter

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const us, ms = time.Microsecond, time.Millisecond

type frames = []packet.Frame

// measure sorts frames by time, and plays them second by second.
func measure(t *testing.T, config Config, all frames) (stats Stats, sessions []flow.Session) {
	t.Helper()
	c := packettest.Capture{Frames: slices.Clone(all)}
	c.Sort()
	var packets uint64
	config.OnDelta = func(d *flow.Delta) { packets += d.Up.Packets + d.Down.Packets }
	config.OnSession = func(s *flow.Session) { sessions = append(sessions, *s) }
	m, second := New(config), 1
	for _, f := range c.Frames {
		for ; f.Time >= at(second); second++ {
			m.Close(at(second))
		}
		m.Add(&f)
	}
	m.Stop(at(second))
	m.Drain()
	s := m.Stats()
	if s.Frames != s.IPPackets+s.Duplicates+s.TunnelFragments || int(s.Frames) != len(all) || packets != s.IPPackets {
		t.Errorf("%d frames and deltas of %d packets do not add up to %+v", len(all), packets, s)
	}
	return s, sessions
}

func each(all frames, change func(packet.Frame) packet.Frame) (changed frames) {
	for _, f := range all {
		changed = append(changed, change(f))
	}
	return changed
}

func later(all frames, by time.Duration) frames {
	return each(all, func(f packet.Frame) packet.Frame {
		f.Time += int64(by)
		return f
	})
}

// doubled adds a copy of every frame after each delay.
func doubled(all frames, delays ...time.Duration) frames {
	result := slices.Clone(all)
	for _, delay := range delays {
		result = append(result, later(all, delay)...)
	}
	return result
}

// routed adds a copy of every frame from one hop further, on a VLAN.
func routed(all frames, delay time.Duration) frames {
	hop := func(f packet.Frame) packet.Frame { return packettest.VLAN(packettest.Routed(f), 20) }
	return slices.Concat(all, each(later(all, delay), hop))
}

func sentBy(end netip.AddrPort, all frames) frames {
	return slices.DeleteFunc(slices.Clone(all), func(f packet.Frame) bool { return f.Data[26] != end.Addr().As4()[0] })
}

func withID(id uint16) func(packet.Frame) packet.Frame {
	return func(f packet.Frame) packet.Frame {
		f.Data = slices.Clone(f.Data)
		binary.BigEndian.PutUint16(f.Data[18:], id)
		return f
	}
}

// withoutID has the ways in which a packet can lack an ID to tell it by.
var withoutID = map[string]func(packet.Frame) packet.Frame{
	"IPv6": packettest.OverIPv6, "ID 0": withID(0), "a constant ID": withID(7),
}

func flood(f packet.Frame, count int, gap func() time.Duration) (all frames) {
	for range count {
		all = append(all, f)
		f.Time += int64(gap())
	}
	return all
}

func every(gap time.Duration) func() time.Duration { return func() time.Duration { return gap } }

func TestAFloodOfEqualPacketsCounts(t *testing.T) {
	icmp := parse(t, "0s > udp len=40").Frames[0]
	icmp.Data[23] = 1
	kinds := parse(t, "0s > udp len=40\n0s > S\n0s > A seq=5 ack=5\n0s > A seq=5 ack=5 len=9\n0s > R").Frames
	for name, strip := range withoutID {
		for i, f := range each(append(kinds, icmp), strip) {
			for _, gap := range []time.Duration{0, 500, 100 * us, 20 * ms, 50 * ms, 60 * ms} {
				if got, _ := measure(t, Config{}, flood(f, 100, every(gap))); got.IPPackets != 100 {
					t.Errorf("%s, kind %d, every %v: %d of 100 count", name, i, gap, got.IPPackets)
				}
			}
		}
	}
}

func TestFloodsOfAnyShapeCountOnce(t *testing.T) {
	const count = 6000
	rng := rand.New(rand.NewPCG(1, 1))
	one := withID(0)(parse(t, "0s > udp len=40").Frames[0])
	steady := flood(one, count, every(100*us))
	random := flood(one, count, func() time.Duration { return time.Duration(rng.ExpFloat64() * float64(200*us)) })
	var interleaved, bursts, pairs frames
	for n := range count / 10 {
		f := withID(0)(one)
		binary.BigEndian.PutUint16(f.Data[34:], uint16(n))
		interleaved = append(interleaved, flood(f, 10, every(ms))...)
		bursts = append(bursts, later(flood(one, 10, every(us)), time.Duration(n)*ms)...)
	}
	for n := range count / 3 { // other traffic shows that the mirror makes no copies
		pairs = append(pairs, later(append(flood(one, 2, every(us)), withID(uint16(1+n))(one)), time.Duration(n)*ms)...)
	}
	for name, c := range map[string]struct {
		frames
		slack int
	}{
		"at random times": {random, count / 100},
		"interleaved":     {interleaved, 0},
		"in bursts":       {bursts, 0},
		"with any TTL": {each(steady, func(f packet.Frame) packet.Frame {
			f = withID(0)(f)
			f.Data[22] = byte(rng.Uint32())
			return f
		}), 0},
		"doubled":                 {doubled(steady, 5*us), 0},
		"doubled at once":         {doubled(steady, 0), 0},
		"doubled late":            {doubled(steady, 1030*us), 20},
		"doubled at random times": {doubled(random, 5*us), count / 100},
		"doubled and slow":        {doubled(flood(one, count, every(30*ms)), 20*us), 0},
		"tripled":                 {doubled(steady, 5*us, 10*us), 0},
		"four times":              {doubled(steady, 5*us, 10*us, 15*us), 0},
		"routed":                  {routed(steady, 5*ms), 0},
		"routed and doubled":      {routed(doubled(steady, 5*us), 50*us), 0},
		"handed over in twos":     {pairs, 1024 + 48}, // until that many others have shown it
	} {
		got, _ := measure(t, Config{}, c.frames)
		if off := int(got.IPPackets) - count; max(off, -off) > c.slack {
			t.Errorf("%s: %d of %d count", name, got.IPPackets, count)
		}
	}
}

// lossy is a download of ten rounds of ten segments. The first and fifth of each are lost beyond the tap,
// draw three duplicate ACKs, and are resent.
func lossy(t *testing.T, rtt time.Duration) frames {
	var script strings.Builder
	line := func(at time.Duration, format string, args ...any) {
		fmt.Fprintf(&script, "%v %s\n", at, fmt.Sprintf(format, args...))
	}
	line(0, "> S")
	line(10*us, "< SA ack=1")
	line(10*us+rtt, "> A seq=1 ack=1")
	for round := range 10 {
		start, seq := time.Duration(round+1)*3*rtt, 1+1000*round
		for i := range 10 {
			line(start+time.Duration(i)*10*us, "< A seq=%d ack=1 len=100", seq+100*i)
		}
		for i := range 3 {
			line(start+rtt+time.Duration(i)*10*us, "> A seq=1 ack=%d", seq)
		}
		line(start+rtt+40*us, "< A seq=%d ack=1 len=100", seq)
		line(start+rtt+50*us, "< A seq=%d ack=1 len=100", seq+400)
		line(start+2*rtt+40*us, "> A seq=1 ack=%d", seq+1000)
	}
	return parse(t, script.String()).Frames
}

func TestRetransmissionsAndDuplicateACKsNeedNoID(t *testing.T) {
	for name, strip := range withoutID {
		for _, rtt := range []time.Duration{200 * us, 2 * ms, 20 * ms, 49 * ms} {
			script := lossy(t, rtt)
			sent := each(script, strip)
			up, down := each(sentBy(client, script), strip), each(sentBy(server, script), strip)
			for mirror, c := range map[string]struct {
				frames
				packets int
			}{
				"plain":     {sent, len(sent)},
				"midstream": {sent[3:], len(sent) - 3},
				"doubled":   {doubled(sent, 2*us), len(sent)},
				"tripled":   {doubled(sent, 2*us, 4*us), len(sent)},
				"routed":    {routed(sent, 3*ms), len(sent)},

				"doubled on the way up":   {slices.Concat(sent, later(up, 2*us)), len(sent)},
				"doubled on the way down": {slices.Concat(sent, later(down, 2*us)), len(sent)},
			} {
				got, sessions := measure(t, Config{}, c.frames)
				if int(got.IPPackets) != c.packets || len(sessions) != 1 || sessions[0].Resent != 20 {
					t.Errorf("%s, RTT %v, %s: %d of %d packets count, in %+v",
						name, rtt, mirror, got.IPPackets, c.packets, sessions)
				}
			}
		}
	}
}

func TestALostTailNeedsNoHandshake(t *testing.T) {
	flight := "0s < A seq=1 ack=1 len=100\n1ms < A seq=101 ack=1 len=100\n"
	for end, want := range map[string]uint64{
		"10ms > A seq=1 ack=101\n21ms < A seq=101 ack=1 len=100":     1,
		"1010us > A seq=1 ack=101\n1050us < A seq=101 ack=1 len=100": 0,
		"10ms > A seq=1 ack=201\n21ms < A seq=101 ack=1 len=100":     0,
	} {
		_, sessions := measure(t, Config{}, each(parse(t, flight+end).Frames, packettest.OverIPv6))
		if len(sessions) != 1 || sessions[0].Resent != want {
			t.Errorf("%q: %+v, want %d resent", end, sessions, want)
		}
	}
}

func TestAMirrorsCopiesAreDropped(t *testing.T) {
	for _, rtt := range []time.Duration{200 * us, 20 * ms} {
		var c packettest.Capture
		c.AddDownload(packettest.Download{Client: client, Server: server, RTT: rtt, Segments: 95})
		c.UDP(0, 100)
		for name, sent := range map[string]frames{
			"IDs": c.Frames, "IPv6": each(c.Frames, packettest.OverIPv6), "midstream": each(c.Frames[25:], withID(0)),
		} {
			for _, delay := range []time.Duration{0, 5 * us, 300 * us, 5 * ms, 15 * ms} {
				for mirror, seen := range map[string]frames{
					"doubled":    doubled(sent, delay),
					"four times": doubled(sent, delay, 2*delay, 3*delay),
					"routed":     routed(sent, delay),
					"one copy":   slices.Concat(sent, later(sent[5:6], min(delay, rtt/2))), // any later, it is a resend
				} {
					got, sessions := measure(t, Config{}, seen)
					if int(got.IPPackets) != len(sent) || len(sessions) != 1 || sessions[0].Resent != 0 {
						t.Errorf("%s, RTT %v, %s after %v: %d packets for %d, in %d sessions, the first with %d resent",
							name, rtt, mirror, delay, got.IPPackets, len(sent), len(sessions), sessions[0].Resent)
					}
				}
			}
		}
	}
}

func TestRepeatsAndFragmentsDoNotAllocate(t *testing.T) {
	all := doubled(each(lossy(t, ms), withID(0)), 2*us)
	all = append(all, later(flood(all[0], 500, every(us)), 100*ms)...)
	for id := range uint16(50) {
		all = append(all, later(fragmented(t, wrappers["GTP-U"], id, 600), 200*ms)...)
		all = append(all, later(fragmented(t, nil, id, 600), 200*ms)...)
	}
	m, second := New(Config{}), 0
	round := func() {
		for i := range all {
			m.Add(&all[i])
			all[i].Time += int64(time.Second)
		}
		second++
		m.settle()
		m.releaseFragments(at(second))
	}
	round()
	if n := testing.AllocsPerRun(3, round); n != 0 {
		t.Errorf("%v allocations for %d frames", n, len(all))
	}
}
