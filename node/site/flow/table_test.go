package flow

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

var hasher = packet.NewHasher(1)

// segment is a packet of the nth client's session.
func segment(n int, from side, flags packet.Flags, seq, ack uint32) *packet.Packet {
	p := &packet.Packet{
		Src: packet.Addr{Lo: uint64(10<<24 + n)}, Dst: packet.Addr{Lo: 1}, SrcPort: 50000, DstPort: 443,
		Protocol: packet.TCP, HasPorts: true, Length: 40, Flags: flags, Seq: seq, Ack: ack,
	}
	if from == server {
		p.Src, p.Dst, p.SrcPort, p.DstPort = p.Dst, p.Src, p.DstPort, p.SrcPort
	}
	return p
}

func (t *Table) add(p *packet.Packet, at time.Duration) { t.Add(p, hasher.Flow(p), int64(at)) }

func (t *Table) handshake(n int, at time.Duration) {
	t.add(segment(n, client, packet.SYN, 0, 0), at)
	t.add(segment(n, server, packet.SYN|packet.ACK, 0, 1), at)
	t.add(segment(n, client, packet.ACK, 1, 1), at)
}

func (t *Table) checkInvariants(tb testing.TB) {
	queued, indexed := 0, 0
	for s, q := range t.queues {
		length, filed := 0, int64(0)
		for i := q.front; i != 0; i = t.at(i).next {
			e := t.at(i)
			if e.stage != stage(s) || e.filed < filed || e.filed+int64(lifetime[s]) < max(t.clock, t.due) || e.changed && !e.listed {
				tb.Fatalf("at %d, queue %d holds %+v", t.clock, s, e)
			}
			if length, filed = length+1, e.filed; !e.tcp.has(replaced) {
				indexed++
			}
		}
		if queued += length; length != q.length {
			tb.Fatalf("queue %d holds %d entries and claims %d", s, length, q.length)
		}
	}
	for _, c := range t.cells {
		if c.slot != 0 {
			indexed--
		}
	}
	if queued != t.live || indexed != 0 || int(t.last) > t.config.Limit || len(t.changed) > t.config.Limit {
		tb.Fatalf("%d live, %d queued, %d slots used, %d changed, %d not indexed", t.live, queued, t.last, len(t.changed), indexed)
	}
}

// Whatever the packets, limit and collisions, each flush accounts for every
// byte, and nothing arises unannounced by NextTimer.
func TestDeltasAgreeWithAMap(t *testing.T) {
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 1))
		got, want, deltas := map[netip.AddrPort]uint64{}, map[netip.AddrPort]uint64{}, 0
		table := NewTable(Config{Limit: []int{1, 20, 150, 1000}[seed%4], OnDelta: func(d *Delta) {
			got[d.Client] += d.Up.Bytes
			got[d.Server] += d.Down.Bytes
			deltas++
		}})
		now := time.Hour
		for range 3000 {
			p := segment(rng.IntN(200), side(rng.IntN(2)), packet.Flags(rng.Uint32()&rng.Uint32())|packet.ACK*packet.Flags(rng.IntN(2)), rng.Uint32N(3), rng.Uint32N(4))
			if p.Length += rng.Uint32N(1000); rng.IntN(4) == 0 {
				p.Protocol, p.Flags = packet.UDP, 0
			}
			want[netip.AddrPortFrom(p.Src.IP(false), p.SrcPort)] += uint64(p.Length)
			now += time.Duration(rng.IntN(50)-5) * time.Millisecond
			table.Add(p, hasher.Flow(p)%97, int64(now))
			if rng.IntN(100) > 0 {
				continue
			}
			table.Flush()
			maps.DeleteFunc(got, func(_ netip.AddrPort, bytes uint64) bool { return bytes == 0 })
			if !maps.Equal(got, want) {
				t.Fatalf("seed %d: bytes by sender are %v, want %v", seed, got, want)
			}
			due, pending := table.NextTimer()
			before := deltas
			now += time.Duration(rng.ExpFloat64() * rng.ExpFloat64() * float64(time.Minute))
			table.Advance(int64(now))
			if table.Flush(); deltas > before && (!pending || due >= int64(now)) {
				t.Fatalf("seed %d: a delta by %d, but the next timer was %d, %v", seed, now, due, pending)
			}
			table.checkInvariants(t)
		}
		if table.Drain(); table.Len() != 0 {
			t.Fatalf("seed %d: %d flows after Drain", seed, table.Len())
		}
	}
}

func TestAFloodSparesEstablishedSessions(t *testing.T) {
	const limit, established = 1000, 900
	lost := 0
	table := NewTable(Config{Limit: limit, OnSession: func(s *Session) {
		if s.HasRTT {
			lost++
		}
	}})
	for n := range established {
		table.handshake(n, 0)
	}
	for n := established; n < 20*limit; n++ {
		table.add(segment(n, client, packet.SYN, 0, 0), time.Second)
		table.add(segment(n, server, packet.SYN|packet.ACK, 0, 1), time.Second)
	}
	if lost != 0 || table.Len() != limit || table.Evicted() != 19*limit {
		t.Errorf("%d established sessions lost, %d flows left, %d evicted", lost, table.Len(), table.Evicted())
	}
}

func TestATableFullOfOldSessionsStillTimesNewOnes(t *testing.T) {
	const limit, atOnce = 1000, 50
	samples := 0
	table := NewTable(Config{Limit: limit, OnDelta: func(d *Delta) { samples += int(count(d.HasRTT)) }})
	for n := range limit {
		table.handshake(n, 0)
	}
	for n := range atOnce {
		table.add(segment(limit+n, client, packet.SYN, 0, 0), time.Second)
	}
	for n := range atOnce {
		table.add(segment(limit+n, server, packet.SYN|packet.ACK, 0, 1), time.Second)
	}
	for n := range atOnce {
		table.add(segment(limit+n, client, packet.ACK, 1, 1), time.Second)
	}
	if table.Flush(); samples != limit+atOnce {
		t.Errorf("%d samples, want %d", samples, limit+atOnce)
	}
}

func TestAFlowOutlivesItsLastPacketByTheWholeTimeout(t *testing.T) {
	table, last := NewTable(Config{}), refileAfter-1
	table.add(segment(1, client, packet.SYN, 0, 0), 0)
	table.add(segment(1, client, packet.SYN, 0, 0), last)
	if table.Advance(int64(last + IdleTimeout)); table.Len() != 1 {
		t.Error("it left early")
	}
	if table.Advance(int64(last + IdleTimeout + 2*time.Second)); table.Len() != 0 {
		t.Error("it stayed")
	}
}

// With fewer holes than it can remember, download is a record of every number.
func TestDownloadAgreesWithARecordOfEveryByte(t *testing.T) {
	const reordering = 20 * time.Millisecond
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 2))
		base, now := -rng.Uint32N(20), time.Duration(0)
		d := download{next: base, started: true, acknowledged: true}
		var seen [40]bool
		var skipped [40]time.Duration
		highest := 0
		for range maxHoles { // each segment adds at most one hole
			start := rng.IntN(30)
			end := start + 1 + rng.IntN(8)
			now += time.Duration(rng.IntN(15)) * time.Millisecond
			want := false
			for n := start; n < end; n++ {
				want = want || seen[n] || n < highest && now-skipped[n] > reordering
				seen[n] = true
			}
			for ; highest < end; highest++ {
				skipped[highest] = now
			}
			if got := d.add(base+uint32(start), base+uint32(end), int64(now), reordering); got != want {
				t.Fatalf("seed %d: %d to %d resent is %v", seed, start, end, got)
			}
		}
	}
}
