package packet

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

type filter struct{ *Duplicates }

func newFilter() *filter { return &filter{NewDuplicates(NewHasher(1))} }

func (f *filter) seen(data []byte, at time.Duration) bool {
	var p Packet
	Decode(&Frame{Link: LinkRaw, Data: data}, &p)
	return f.Seen(&p, int64(time.Hour+at))
}

func datagram() []byte {
	ip := &layers.IPv4{Version: 4, Protocol: UDP, SrcIP: []byte{192, 0, 2, 1}, DstIP: []byte{192, 0, 2, 2}}
	return encode(ip, &layers.UDP{SrcPort: 9, DstPort: 9}, make(gopacket.Payload, 100))
}

func TestOnlyWhatARouterRewritesMayDiffer(t *testing.T) {
	original := datagram()
	rewritten := map[int]bool{1: true, 8: true, 10: true, 11: true} // traffic class, TTL, checksum
	for at := 1; at < len(original); at++ {
		changed, f := bytes.Clone(original), newFilter()
		changed[at] ^= 1
		if f.seen(original, 0); f.seen(changed, 0) != rewritten[at] {
			t.Errorf("with byte %d changed, a duplicate is %v", at, !rewritten[at])
		}
	}
	answer, f := bytes.Clone(original), newFilter()
	answer[15], answer[19] = answer[19], answer[15]
	if f.seen(original, 0); f.seen(answer, 0) {
		t.Error("the same bytes in the other direction are a duplicate")
	}
	if !f.seen(original[:60], 0) {
		t.Error("a copy that was cut elsewhere is no duplicate")
	}
}

func TestDuplicatesAgreeWithAMap(t *testing.T) {
	rng, f, data := rand.New(rand.NewPCG(1, 1)), newFilter(), datagram()
	f.oldest, f.next = 1<<32-1000, 1<<32-1000 // so that the numbers wrap
	type run struct {
		counted, last time.Duration
		frames        int
	}
	runs, now, copies := map[uint16]run{}, time.Duration(0), 0
	for i := range 60_000 {
		// Crowded and quiet stretches alternate, on a grid that often meets the window's edge.
		if i/10_000%2 == 0 || rng.IntN(40) == 0 {
			now += time.Millisecond
		}
		id := uint16(1 + rng.IntN(100+i/10))
		be.PutUint16(data[4:], id)
		r := runs[id]
		if now-r.last > DuplicateWindow {
			r = run{}
		}
		if r.frames == maxNumberedCopies { // one more would be a flood
			continue
		}
		want := r.frames > 0 && now-r.counted <= DuplicateWindow
		if got := f.seen(data, now); got != want {
			t.Fatalf("packet %d, %v after its like: duplicate is %v", i, now-r.counted, got)
		}
		if want {
			copies++
		} else {
			r.counted = now
		}
		runs[id] = run{r.counted, now, r.frames + 1}
	}
	if copies < 1000 || len(f.ring) == minRemembered || len(f.ring) > 4096 {
		t.Errorf("%d copies and a ring of %d", copies, len(f.ring))
	}
}

func TestAFullFilterForgetsTheOldest(t *testing.T) {
	f := newFilter()
	seen := func(n uint64) bool { return f.Seen(&Packet{fragment: n}, 0) }
	for n := range uint64(maxRemembered + 1) {
		seen(n)
	}
	if len(f.ring) != maxRemembered || f.Forgotten() != 1 || !seen(1) || seen(0) {
		t.Errorf("a ring of %d that forgot %d", len(f.ring), f.Forgotten())
	}
}

func TestAFloodTakesNoRoom(t *testing.T) {
	f, data := newFilter(), datagram()
	for i := range 100_000 {
		f.seen(data, time.Duration(i))
	}
	if len(f.ring) > 2*expireEvery || f.Forgotten() > 0 {
		t.Errorf("a ring of %d that forgot %d", len(f.ring), f.Forgotten())
	}
}
