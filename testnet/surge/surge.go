// Package surge makes capture files of floods, and of innocent surges that look like them, to try detectors on.
//
// The scenes play side by side at four sites, each in a network of its own. Every packet is a function of
// its number in its stream, so a sample of the traffic costs only the packets that it takes.
// The package writes files and returns datagrams. It sends nothing.
package surge

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// Start is when the captures begin.
var Start = time.Date(2026, 5, 1, 21, 0, 0, 0, time.UTC)

// Sites are where the traffic is seen. Each packet passes one of them.
var Sites = [...]dht.Site{"north/a", "north/b", "south/a", "south/b"}

// aftermath is how long the captures go on after the last scene.
const aftermath = 5 * time.Second

// A Scene is one attack, or one innocent surge.
type Scene struct {
	Name         string
	Target       netip.Prefix  // of an attack; invalid if the scene is innocent
	Local        netip.Prefix  // the operator's own network, in which it plays
	Remote       netip.Prefix  // holds the other ends, but for those that are forged
	Since, Until time.Duration // of the surge
	Gradual      bool          // it has no moment at which it becomes a flood

	streams []stream
}

// IsAttack reports whether a detector should raise the scene.
func (s *Scene) IsAttack() bool { return s.Target.IsValid() }

// A stream is packets of one kind.
type stream struct {
	rate func(at time.Duration) float64 // in packets a second
	// packet gives one by its number, and the place of its site. That is -1 if there is no such packet after all.
	packet func(n uint64) (p traffic.Packet, site int)
}

// A Play is some scenes, over the sites' usual traffic.
type Play struct {
	Scenes []*Scene
	Usual  *Scene
	Length time.Duration
	seed   uint64
}

// New makes the named scenes, or all if none is named. They begin within some seconds after the calm.
func New(seed uint64, calm time.Duration, names ...string) (*Play, error) {
	play := &Play{seed: seed}
	random := rand.New(rand.NewPCG(seed, 0))
	play.Usual = newStage(len(scripts), false, random, 0).usual()
	var known []string
	for i, script := range scripts {
		st := newStage(i, script.ipv6, random, calm+time.Duration(random.Int64N(int64(10*time.Second))))
		st.Name, known = script.name, append(known, script.name)
		scenes := script.write(st)
		if len(names) == 0 || slices.Contains(names, script.name) {
			play.Scenes = append(play.Scenes, scenes...)
			play.Length = max(play.Length, (st.Until + aftermath).Truncate(time.Second))
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no scene %.40q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return play, nil
}

// A passage is a packet at a site.
type passage struct {
	traffic.Packet
	at   time.Duration
	site int
}

// slot is how long a stream's rate is held.
const slot = 10 * time.Millisecond

// passages gives the packets in order of time, or about one in so many, at random.
func (p *Play) passages(oneIn int) iter.Seq[*passage] {
	return func(yield func(*passage) bool) {
		random := rand.New(rand.NewPCG(p.seed, 1))
		step := func() uint64 { return 1 }
		if oneIn > 1 {
			step = func() uint64 { return 1 + uint64(random.ExpFloat64()*(float64(oneIn)-0.5)) }
		}
		var cursors []cursor
		for _, scene := range append([]*Scene{p.Usual}, p.Scenes...) {
			for _, s := range scene.streams {
				cursors = append(cursors, cursor{stream: s, next: step() - 1})
			}
		}
		var due []passage
		var order []*passage
		for at := time.Duration(0); at < p.Length; at += slot {
			due, order = due[:0], order[:0]
			for i := range cursors {
				due = cursors[i].advance(due, at, step)
			}
			for i := range due {
				order = append(order, &due[i])
			}
			slices.SortFunc(order, func(a, b *passage) int { return cmp.Compare(a.at, b.at) })
			for _, next := range order {
				if !yield(next) {
					return
				}
			}
		}
	}
}

// A cursor is how far a stream has come.
type cursor struct {
	stream
	passed float64 // packets so far
	next   uint64  // the number of the next that is taken
}

// advance appends the packets that are taken of one slot, over which they are spread evenly.
func (c *cursor) advance(due []passage, at time.Duration, step func() uint64) []passage {
	count := c.rate(at) * slot.Seconds()
	for ; float64(c.next) < c.passed+count; c.next += step() {
		p, site := c.packet(c.next)
		p.ID = uint16(c.next)
		if site >= 0 {
			due = append(due, passage{p, at + time.Duration((float64(c.next)-c.passed)/count*float64(slot)), site})
		}
	}
	c.passed += count
	return due
}
