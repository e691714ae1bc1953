package flow

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// floored is a flow that began before the capture, and has shown a round trip of 40 ms.
const floored = `0s < A seq=1 ack=1 len=1000
40ms > A seq=1 ack=1001
100ms < A seq=1001 ack=1 len=1500
100ms < A seq=2501 ack=1 len=1500
140ms > A seq=1 ack=4001
`

// deltasOf plays frames, and flushes at each whole second.
func deltasOf(frames []packet.Frame, change func(*packet.Packet, time.Duration)) (deltas []Delta) {
	table := NewTable(Config{OnDelta: func(d *Delta) { deltas = append(deltas, *d) }})
	var p packet.Packet
	for i := range frames {
		if i > 0 && frames[i].Time/1e9 != frames[i-1].Time/1e9 {
			table.Flush()
		}
		packet.Decode(&frames[i], &p)
		if change != nil {
			change(&p, time.Duration(frames[i].Time-packettest.Start))
		}
		table.Add(&p, hasher.Flow(&p), frames[i].Time)
	}
	table.Flush()
	return deltas
}

func delaysOf(t *testing.T, transcript string, change func(*packet.Packet, time.Duration)) string {
	t.Helper()
	capture, err := packettest.Parse(floored + transcript)
	if err != nil {
		t.Fatal(err)
	}
	var delays []string
	for _, d := range deltasOf(capture.Frames, change) {
		if d.HasDelay {
			delays = append(delays, fmt.Sprintf("%v over %v", d.Delay, d.Floor))
		}
	}
	if delays == nil {
		return "none"
	}
	return strings.Join(delays, ", ")
}

func TestDelays(t *testing.T) {
	cases, err := txtar.ParseFile("testdata/delays.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases.Files {
		transcript, want, _ := strings.Cut(strings.TrimSpace(string(c.Data)), "\n= ")
		if got := delaysOf(t, transcript, nil); got != want {
			t.Errorf("%s: got %s, want %s", c.Name, got, want)
		}
	}
}

func TestALongerPathIsNoQueue(t *testing.T) {
	const later = `1s > A seq=1 ack=4001
1s < A seq=4001 ack=1 len=3000
1.1s > A seq=1 ack=7001
2s < A seq=7001 ack=1 len=3000
2.11s > A seq=1 ack=10001`
	for name, change := range map[string]func(p *packet.Packet, moved bool){
		"a reroute": func(p *packet.Packet, moved bool) { p.TTL -= uint8(count(moved)) },
		"a handover": func(p *packet.Packet, moved bool) {
			p.Tunnel = packet.Tunnel{Src: packet.Addr{Lo: uint64(count(moved))}, Version: 4, GTP: true}
		},
	} {
		got := delaysOf(t, later, func(p *packet.Packet, at time.Duration) { change(p, at >= time.Second) })
		if want := "10ms over 100ms"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// Bursts of any length go to a client that holds back the ACK of an odd segment, past a mirror that drops frames.
func TestNeitherDelayedACKsNorALossyMirrorMakeAQueue(t *testing.T) {
	const rtt, held, size = 30 * time.Millisecond, 200 * time.Millisecond, 1400
	client, server := netip.MustParseAddrPort("192.0.2.1:50000"), netip.MustParseAddrPort("198.51.100.1:443")
	for _, queue := range []time.Duration{0, 250 * time.Millisecond} {
		var c packettest.Capture
		random, seq := rand.New(rand.NewPCG(1, 2)), uint32(1<<32-100*size)
		for burst := range 500 {
			at, way := time.Duration(burst)*time.Second, rtt
			if burst >= 10 {
				way += queue
			}
			for i, segments := 0, 1+random.IntN(9); i < segments; i++ {
				at += time.Duration(random.IntN(400)) * time.Microsecond
				c.Add(packettest.Segment{At: at, From: server, To: client, Flags: "A", Seq: seq, Ack: 1, Payload: size})
				seq += size
				if ack := (packettest.Segment{At: at + way, From: client, To: server, Flags: "A", Seq: 1, Ack: seq}); i%2 == 1 {
					c.Add(ack)
				} else if i == segments-1 {
					ack.At += held
					c.Add(ack)
				}
			}
		}
		c.Sort()
		frames := slices.DeleteFunc(c.Frames, func(packet.Frame) bool { return random.IntN(50) == 0 })
		var right, wrong int
		for _, d := range deltasOf(frames, nil)[10:] {
			switch {
			case !d.HasDelay:
			case (d.Delay - queue).Abs() < 4*time.Millisecond:
				right++
			default:
				wrong++
			}
		}
		// Only the loss of the one prompt ACK of three segments looks like a queue.
		if right < 350 || wrong > 3 {
			t.Errorf("with a queue of %v, %d of 490 seconds are right and %d wrong", queue, right, wrong)
		}
	}
}

func TestTheStationIsOnTheClientsSideOfGTP(t *testing.T) {
	for _, gtp := range []bool{true, false} {
		for _, from := range []side{client, server} {
			p := segment(1, from, packet.ACK, 1, 1)
			ends := [2]packet.Addr{client: {Lo: 7}, server: {Lo: 9}}
			p.Tunnel = packet.Tunnel{Src: ends[from], Dst: ends[1-from], Version: 4, GTP: gtp}
			var station netip.Addr
			var known bool
			table := NewTable(Config{OnDelta: func(d *Delta) { station, known = d.Station() }})
			table.add(p, 0)
			table.Flush()
			if known != gtp || gtp && station.String() != "0.0.0.7" {
				t.Errorf("from side %d, in GTP-U %t: got %v, %t", from, gtp, station, known)
			}
		}
	}
}
