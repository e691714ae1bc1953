package traffic

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Totals are the exact counts over some whole seconds. Each thing is counted in
// the second in which a site can know it.
type Totals struct {
	Bytes, Packets          uint64 // bytes are IP lengths
	ByDestination, BySource map[netip.Addr]uint64

	Flows    uint64 // begun, TCP or not
	Sessions uint64 // opened by a SYN

	RTTs              []time.Duration // of the handshakes, in no order
	Sent, Resent      uint64          // download segments with payload
	Ended, Unanswered uint64          // sessions; an unanswered one ends 10 s after its FIN
}

// Sum adds up what the generators wrote from one whole second to before another.
// Time before a generator's start is empty. It fails for a second that one of
// them has forgotten, or has yet to write.
func Sum(from, to time.Time, generators ...*Generator) (*Totals, error) {
	sum := &Totals{ByDestination: map[netip.Addr]uint64{}, BySource: map[netip.Addr]uint64{}}
	for _, g := range generators {
		seconds, ok := g.history.between(from.Unix(), to.Unix())
		if !ok {
			return nil, fmt.Errorf("the generator of site %d does not hold all totals from %s to %s",
				g.config.Site, from.UTC().Format(time.RFC3339), to.UTC().Format(time.RFC3339))
		}
		for _, second := range seconds {
			sum.add(second)
		}
	}
	return sum, nil
}

func (t *Totals) add(other *Totals) {
	t.Bytes += other.Bytes
	t.Packets += other.Packets
	t.Flows += other.Flows
	t.Sessions += other.Sessions
	t.RTTs = append(t.RTTs, other.RTTs...)
	t.Sent += other.Sent
	t.Resent += other.Resent
	t.Ended += other.Ended
	t.Unanswered += other.Unanswered
	for address, bytes := range other.ByDestination {
		t.ByDestination[address] += bytes
	}
	for address, bytes := range other.BySource {
		t.BySource[address] += bytes
	}
}

// A history holds the totals of the last seconds written, which never change again.
type history struct {
	start int64
	limit int

	mutex   sync.Mutex
	first   int64 // the second of seconds[0]
	seconds []*Totals
}

func (h *history) push(p *plan) {
	if h.limit <= 0 {
		return
	}
	t := p.totals
	t.ByDestination, t.BySource = map[netip.Addr]uint64{}, map[netip.Addr]uint64{}
	for i := range p.packets {
		packet := &p.packets[i]
		length := uint64(packet.length())
		t.Packets++
		t.Bytes += length
		t.ByDestination[packet.dst().Addr()] += length
		t.BySource[packet.src().Addr()] += length
	}

	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.seconds = append(h.seconds, &t)
	if len(h.seconds) > h.limit {
		h.seconds = slices.Delete(h.seconds, 0, 1)
		h.first++
	}
}

func (h *history) between(from, to int64) ([]*Totals, bool) {
	from = max(from, h.start)
	if to <= from {
		return nil, true
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if from < h.first || to > h.first+int64(len(h.seconds)) {
		return nil, false
	}
	return slices.Clone(h.seconds[from-h.first : to-h.first]), true
}
