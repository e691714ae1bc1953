package packet

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

// DuplicateWindow is how far apart in time a packet and its copy can be.
const DuplicateWindow = 50 * time.Millisecond

const (
	// maxRemembered covers the whole window at 10 million packets a second.
	// Past it the oldest packet is forgotten early.
	maxRemembered = 1 << 19
	minRemembered = 1 << 6
	// maxCompared bounds the search among packets that differ only in their tails.
	maxCompared = 64
	// headSize is the content that any snap length worth using keeps.
	headSize = 20
)

// Duplicates recognises the copies that a mirror port makes: the same innermost
// packet, IP ID included, within DuplicateWindow. What a router rewrites (the
// link header, TTL, traffic class and IP checksum) may differ.
type Duplicates struct {
	hasher Hasher
	// Packets are numbered from 1. Those from oldest to before next are in ring,
	// at their number modulo its length, chained by their heads from latest.
	ring         []sighting
	latest       []uint64
	oldest, next uint64
	forgotten    uint64
}

// A sighting is a packet's fingerprint. Its tail is apart from its head since
// two copies under different link headers are cut at different places.
type sighting struct {
	time     int64
	head     uint64
	previous uint64 // the number of the last packet in the same chain
	tail     uint32
	tailSize uint32
}

// NewDuplicates returns a filter that has seen nothing.
func NewDuplicates(hasher Hasher) *Duplicates {
	d := &Duplicates{hasher: hasher, oldest: 1, next: 1}
	d.resize(minRemembered)
	return d
}

// Seen reports whether p is a copy of a recent packet, and remembers it if not.
func (d *Duplicates) Seen(p *Packet, now int64) bool {
	for d.oldest < d.next && !near(d.at(d.oldest).time, now) {
		d.oldest++
	}
	head, tail, tailSize := d.fingerprint(p)
	number := *d.chain(head)
	for compared := 0; number >= d.oldest && compared < maxCompared; compared++ {
		s := d.at(number)
		if s.head == head && (s.tail == tail || s.tailSize != tailSize) && near(s.time, now) {
			return true
		}
		number = s.previous
	}
	if d.next-d.oldest == uint64(len(d.ring)) {
		d.makeRoom()
	}
	s, chain := d.at(d.next), d.chain(head)
	s.time, s.head, s.tail, s.tailSize = now, head, tail, tailSize
	s.previous, *chain = *chain, d.next
	d.next++
	return false
}

// Forgotten counts the packets that left the filter early because it was full.
func (d *Duplicates) Forgotten() uint64 { return d.forgotten }

// near looks both ways, since frames from several queues are not quite in order.
func near(a, b int64) bool { return uint64(a-b+int64(DuplicateWindow)) <= uint64(2*DuplicateWindow) }

func (d *Duplicates) fingerprint(p *Packet) (head uint64, tail, tailSize uint32) {
	content := p.content
	if len(content) < headSize {
		var padded [headSize]byte
		copy(padded[:], content)
		content = padded[:]
	}
	h := &d.hasher
	addresses := h.mix(h.mix(p.Src.Hi, p.Src.Lo), h.mix(p.Dst.Hi, p.Dst.Lo))
	transport := h.mix(be.Uint64(content), be.Uint64(content[8:]))
	rest := h.mix(p.fragment, uint64(p.Length)<<32|uint64(be.Uint32(content[16:])))
	head = h.mix(addresses+uint64(p.Protocol), h.mix(transport, rest))
	if len(p.content) > headSize {
		tail, tailSize = uint32(xxhash.Sum64(p.content[headSize:])), uint32(len(p.content)-headSize)
	}
	return head, tail, tailSize
}

func (d *Duplicates) at(number uint64) *sighting { return &d.ring[number&uint64(len(d.ring)-1)] }
func (d *Duplicates) chain(head uint64) *uint64  { return &d.latest[head&uint64(len(d.latest)-1)] }

func (d *Duplicates) makeRoom() {
	if len(d.ring) < maxRemembered {
		d.resize(2 * len(d.ring))
		return
	}
	d.oldest++
	d.forgotten++
}

func (d *Duplicates) resize(size int) {
	old := *d
	d.ring, d.latest = make([]sighting, size), make([]uint64, 4*size)
	for number := d.oldest; number < d.next; number++ {
		s := d.at(number)
		*s = *old.at(number)
		chain := d.chain(s.head)
		s.previous, *chain = *chain, number
	}
}
