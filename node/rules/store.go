package rules

import (
	"sort"

	"github.com/treeline-net/treeline/node/rules/event"
)

// A held event knows its place in the order of arrival.
type held struct {
	event.Event
	arrival uint64
}

// The directions of a store's chains.
const (
	older = iota
	newer
)

// A store is one index's events: a ring in the order of arrival, through which
// runs a chain for each bucket of a hash table. So it allocates only to resize.
// Positions count up from 1 and never repeat; 0 is none.
type store struct {
	ring       []entry  // its length is 0 or a power of two
	chains     [][2]int // as many: where a walk in each direction starts
	head, tail int      // the ring has the positions after head, through tail
}

type entry struct {
	held
	hash     uint64
	next     [2]int
	text     int32 // as textIn counts
	unlinked bool  // it is in no chain
}

const leastRing = 16

func (s *store) len() int { return s.tail - s.head }

func (s *store) at(position int) *entry { return &s.ring[position&(len(s.ring)-1)] }

func (s *store) chain(hash uint64) *[2]int { return &s.chains[hash&uint64(len(s.chains)-1)] }

// add returns the bytes of text that it now holds more.
func (s *store) add(h *held, hash uint64) (text int) {
	text = textIn(&h.Event)
	if s.len() == len(s.ring) {
		s.resize(max(leastRing, 2*len(s.ring)))
	}
	s.tail++
	*s.at(s.tail) = entry{held: *h, hash: hash, text: int32(text)}
	s.link(s.tail)
	return text
}

func (s *store) link(position int) {
	e := s.at(position)
	chain := s.chain(e.hash)
	e.next = [2]int{older: chain[older]}
	if chain[older] == 0 {
		chain[newer] = position
	} else {
		s.at(chain[older]).next[newer] = position
	}
	chain[older] = position
}

func (s *store) unlink(e *entry) {
	if e.unlinked {
		return
	}
	e.unlinked = true
	for direction, beyond := range e.next {
		if before := e.next[1-direction]; before == 0 {
			s.chain(e.hash)[direction] = beyond
		} else {
			s.at(before).next[direction] = beyond
		}
	}
}

// consume takes an event out of its chain, if the store has it.
func (s *store) consume(arrival uint64) {
	i := sort.Search(s.len(), func(i int) bool { return s.at(s.head+1+i).arrival >= arrival })
	if i < s.len() && s.at(s.head+1+i).arrival == arrival {
		s.unlink(s.at(s.head + 1 + i))
	}
}

// expire forgets the events before a time, and counts them and their text.
func (s *store) expire(before event.Time) (events, text int) {
	head := s.head
	for s.head < s.tail && s.at(s.head+1).Time < before {
		s.head++
		s.unlink(s.at(s.head))
		text += int(s.at(s.head).text)
		s.at(s.head).Event = event.Event{}
	}
	for len(s.ring) > leastRing && s.len() < len(s.ring)/8 {
		s.resize(len(s.ring) / 2)
	}
	return s.head - head, text
}

func (s *store) resize(size int) {
	old := *s
	s.ring, s.chains = make([]entry, size), make([][2]int, size)
	for position := s.head + 1; position <= s.tail; position++ {
		*s.at(position) = *old.at(position)
		if !s.at(position).unlinked {
			s.link(position)
		}
	}
}
