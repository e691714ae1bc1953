package packet

import (
	"math"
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
	// superseded is the time of a sighting whose place a later one has taken.
	superseded = math.MinInt64
)

// Duplicates recognises the copies that a mirror port makes: the same innermost
// packet, IP ID included, within DuplicateWindow. What a router rewrites (the
// link header, TTL, traffic class and IP checksum) may differ. A sender can
// repeat itself as well, and a run tells which of the two a repeat is.
type Duplicates struct {
	hasher Hasher
	// Packets are numbered, wrapping. Those from oldest to before next are in
	// ring, at their number modulo its length, chained by their heads from latest.
	ring         []sighting
	runs         []run // beside ring, for the sightings that are repeated; nil until one is
	latest       []chain
	oldest, next uint32
	forgotten    uint64
	loaded       uint32 // keeps the compiler from dropping the loads of Warm
	habit        habit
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
	place    place
}

// A place is where a mirror saw a packet, as far as its frame shows.
type place struct {
	network  uint32 // as in Label
	headers  uint16 // a hash of the link addresses and the circuit
	ttl      uint8
	repeated bool // set in a sighting that has a run
}

func (p place) same(other place) bool {
	return p.network == other.network && p.headers == other.headers && p.ttl == other.ttl
}

// otherTenant reports whether equal packets at two places are two tenants' own.
// Only a router takes a packet from one network to another, and it lowers the TTL.
func (p place) otherTenant(other place) bool {
	return p.ttl == other.ttl && Label{Network: p.network}.OtherNetwork(Label{Network: other.network})
}

// NewDuplicates returns a filter that has seen nothing.
func NewDuplicates(hasher Hasher) *Duplicates {
	d := &Duplicates{hasher: hasher, oldest: 1, next: 1}
	d.resize(minRemembered)
	return d
}

// A Fingerprint is all that Duplicates needs of a packet. It outlives the frame.
type Fingerprint struct {
	head  uint64
	place place
	tail  uint32
	id    uint16
}

// Warm brings into the processor's cache what Count will need, and changes
// nothing. The misses of these loads overlap, where Count would wait for each.
func (d *Duplicates) Warm(prints []Fingerprint) {
	loaded := d.loaded
	for i := range prints {
		loaded += d.chain(prints[i].head).marks
	}
	d.loaded = loaded
}

// Seen reports whether a packet is a copy of a recent one, for a caller that knows nothing of sessions.
func (d *Duplicates) Seen(p *Packet, now int64) bool {
	var f Fingerprint
	d.Fingerprint(&f, p, d.hasher.Flow(p))
	return d.Count(&f, now, nil) == 0
}

// Count returns how many packets a frame adds: 1 if it is new and 0 if it is a copy. It is more when
// the frame shows that earlier ones, which were taken for copies, are a flood.
//
// resent, unless nil, is asked about a frame that repeats a recent one at the same place. It reports
// whether the packet's session shows that it was really sent again.
func (d *Duplicates) Count(f *Fingerprint, now int64, resent func(Repeat) bool) int {
	if link := d.search(&d.chain(f.head).number, f, now); link != nil {
		return d.repeat(link, f, now, resent)
	}
	d.Remember(f, now)
	return 1
}

// Unlike is a quick test that most new packets pass, and no repeat does.
func (d *Duplicates) Unlike(f *Fingerprint) bool { return d.chain(f.head).marks&mark(f.head) == 0 }

// Remember is Count for a packet that is known to be new.
func (d *Duplicates) Remember(f *Fingerprint, now int64) {
	if int(d.next-d.oldest) == len(d.ring) || d.next%expireEvery == 0 {
		d.makeRoom(now)
	}
	s := d.at(d.next)
	s.time, s.head, s.tail, s.place = now, f.head, f.tail, f.place
	d.link(s, d.next)
	d.next++
}

// search follows a chain from link on, and returns the link to a sighting of f's packet, or nil.
func (d *Duplicates) search(link *uint32, f *Fingerprint, now int64) *uint32 {
	for compared := 0; d.remembers(*link) && compared < maxCompared; compared++ {
		s := d.at(*link)
		if s.head == f.head && sameTail(s.tail, f.tail) && near(s.time, now) && !s.place.otherTenant(f.place) {
			return link
		}
		link = &s.previous
	}
	return nil
}

// repeat is Count for a frame whose packet has the sighting that link leads to.
func (d *Duplicates) repeat(link *uint32, f *Fingerprint, now int64, resent func(Repeat) bool) int {
	if d.runs == nil {
		d.runs = make([]run, len(d.ring))
	}
	s, r := d.at(*link), d.run(*link)
	if !s.place.repeated {
		s.place.repeated = true
		*r = run{counted: s.time, here: 1, streak: 1}
	}
	var count int
	switch {
	case !r.scattered && !s.place.same(f.place):
		return r.addElsewhere()
	case r.flood:
		count = r.addToFlood(now-s.time, d.habit.doubles(d.next))
	default:
		d.habit.note(r)
		count = r.addHere(now, f.id != 0, resent)
	}

	// The sighting moves to the young end of the ring, so that a run lasts while its frames keep coming.
	moved := *r
	*link, s.time = s.previous, superseded
	d.Remember(f, now)
	d.at(d.next - 1).place.repeated = true
	*d.run(d.next - 1) = moved
	d.habit.since++ // that number went to no new packet
	return count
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

// Fingerprint sets f from p and its hash from Hasher.Flow.
func (d *Duplicates) Fingerprint(f *Fingerprint, p *Packet, flow uint64) {
	var head *[headSize]byte
	if len(p.content) >= headSize {
		head = (*[headSize]byte)(p.content)
	} else {
		head = new([headSize]byte)
		copy(head[:], p.content)
	}
	h := &d.hasher
	directed := flow + p.Src.Hi*h.secret[2] + p.Src.Lo*h.secret[3]
	transport := h.mix(be.Uint64(head[:]), be.Uint64(head[8:]))
	rest := h.mix(p.fragment, uint64(p.Length)<<32|uint64(be.Uint32(head[16:])))
	f.head = h.mix(directed+rest, transport)
	headers := (p.links + p.Label.Circuit) * (golden >> 32)
	f.place = place{network: p.Label.Network, headers: uint16(headers >> 16), ttl: p.TTL}
	f.tail, f.id = 0, p.ID
	if len(p.content) > headSize {
		f.tail = uint32(xxhash.Sum64(p.content[headSize:]))<<8 | uint32(len(p.content)-headSize)&0xff
	}
}

// sameTail compares hashes whose low bytes are the sizes that were captured.
// Tails of different sizes cannot be compared, and pass.
func sameTail(a, b uint32) bool { return a == b || byte(a) != byte(b) }

func (d *Duplicates) at(number uint32) *sighting { return &d.ring[number&uint32(len(d.ring)-1)] }
func (d *Duplicates) run(number uint32) *run     { return &d.runs[number&uint32(len(d.runs)-1)] }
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
	d.ring, d.latest = make([]sighting, size), make([]chain, 4*size)
	if old.runs != nil {
		d.runs = make([]run, size)
	}
	for number := d.oldest; number != d.next; number++ {
		s := d.at(number)
		*s = *old.at(number)
		if s.time == superseded {
			continue
		}
		d.link(s, number)
		if s.place.repeated {
			*d.run(number) = *old.run(number)
		}
	}
}
