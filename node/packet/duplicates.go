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
	// expireEvery batches the removal of old packets, which saves a mispredicted branch on each.
	expireEvery = 64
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
	// Packets are numbered, wrapping. Those from oldest to before next are in
	// ring, at their number modulo its length, chained by their heads from latest.
	ring         []sighting
	latest       []chain
	oldest, next uint32
	forgotten    uint64
	loaded       uint32 // keeps the compiler from dropping the loads of Warm
}

// A chain is the packets whose heads end alike. marks has a bit for each, chosen
// by its head, so most packets are known to be new without a walk.
type chain struct{ number, marks uint32 }

func mark(head uint64) uint32 { return 1 << (head >> 59) }

// A sighting is a packet's fingerprint. Its tail is apart from its head since
// two copies under different link headers are cut at different places.
type sighting struct {
	time     int64
	head     uint64
	previous uint32 // the number of the last packet in the same chain
	tail     uint32
}

// NewDuplicates returns a filter that has seen nothing.
func NewDuplicates(hasher Hasher) *Duplicates {
	d := &Duplicates{hasher: hasher, oldest: 1, next: 1}
	d.resize(minRemembered)
	return d
}

// A Fingerprint is all that Duplicates needs of a packet. It outlives the frame.
type Fingerprint struct {
	head uint64
	tail uint32
}

// Warm brings into the processor's cache what Seen will need, and changes
// nothing. The misses of these loads overlap, where Seen would wait for each.
func (d *Duplicates) Warm(prints []Fingerprint) {
	loaded := d.loaded
	for _, f := range prints {
		loaded += d.chain(f.head).marks
	}
	d.loaded = loaded
}

// Seen reports whether a packet is a copy of a recent one, and remembers it if not.
func (d *Duplicates) Seen(f Fingerprint, now int64) bool {
	head, tail := f.head, f.tail
	if c := d.chain(head); c.marks&mark(head) != 0 && d.search(c.number, head, tail, now) {
		return true
	}
	if full := int(d.next-d.oldest) == len(d.ring); full || d.next%expireEvery == 0 {
		d.makeRoom(now)
	}
	s := d.at(d.next)
	s.time, s.head, s.tail = now, head, tail
	d.link(s, d.next)
	d.next++
	return false
}

func (d *Duplicates) search(number uint32, head uint64, tail uint32, now int64) bool {
	for compared := 0; d.remembers(number) && compared < maxCompared; compared++ {
		s := d.at(number)
		if s.head == head && sameTail(s.tail, tail) && near(s.time, now) {
			return true
		}
		number = s.previous
	}
	return false
}

func (d *Duplicates) remembers(number uint32) bool { return number-d.oldest < d.next-d.oldest }

func (d *Duplicates) link(s *sighting, number uint32) {
	c := d.chain(s.head)
	marks := c.marks
	if !d.remembers(c.number) {
		marks = 0
	}
	s.previous, *c = c.number, chain{number, marks | mark(s.head)}
}

// Forgotten counts the packets that left the filter early because it was full.
func (d *Duplicates) Forgotten() uint64 { return d.forgotten }

// near looks both ways, since frames from several queues are not quite in order.
func near(a, b int64) bool { return uint64(a-b+int64(DuplicateWindow)) <= uint64(2*DuplicateWindow) }

// Fingerprint takes p and its hash from Hasher.Flow.
func (d *Duplicates) Fingerprint(p *Packet, flow uint64) (f Fingerprint) {
	content := p.content
	if len(content) < headSize {
		var padded [headSize]byte
		copy(padded[:], content)
		content = padded[:]
	}
	h := &d.hasher
	directed := flow + p.Src.Hi*h.secret[2] + p.Src.Lo*h.secret[3]
	transport := h.mix(be.Uint64(content), be.Uint64(content[8:]))
	rest := h.mix(p.fragment, uint64(p.Length)<<32|uint64(be.Uint32(content[16:])))
	f.head = h.mix(directed+rest, transport)
	if len(p.content) > headSize {
		f.tail = uint32(xxhash.Sum64(p.content[headSize:]))<<8 | uint32(len(p.content)-headSize)&0xff
	}
	return f
}

// sameTail compares hashes whose low bytes are the sizes that were captured.
// Tails of different sizes cannot be compared, and pass.
func sameTail(a, b uint32) bool { return a == b || byte(a) != byte(b) }

func (d *Duplicates) at(number uint32) *sighting { return &d.ring[number&uint32(len(d.ring)-1)] }
func (d *Duplicates) chain(head uint64) *chain   { return &d.latest[head&uint64(len(d.latest)-1)] }

func (d *Duplicates) makeRoom(now int64) {
	for d.oldest != d.next && !near(d.at(d.oldest).time, now) {
		d.oldest++
	}
	switch {
	case int(d.next-d.oldest) < len(d.ring):
	case len(d.ring) < maxRemembered:
		d.resize(2 * len(d.ring))
	default:
		d.oldest++
		d.forgotten++
	}
}

func (d *Duplicates) resize(size int) {
	old := *d
	d.ring, d.latest = make([]sighting, size), make([]chain, 2*size)
	for number := d.oldest; number != d.next; number++ {
		s := d.at(number)
		*s = *old.at(number)
		d.link(s, number)
	}
}
