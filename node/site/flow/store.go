package flow

// A slot is the place of an entry in a store. Slot 0 is never used, and means none.
type slot uint32

const (
	pageSize = 1 << 9 // entries; pages let the store grow without copying
	minCells = 1 << 6
)

// A store holds entries, and finds them by an index with linear probing.
// Invariant: at most a quarter of the cells are in use, so nearly every search ends at its first.
type store struct {
	// A page is a slice, since a pointer to so large an array is checked by a read from its start.
	pages [][]entry
	last  slot // the highest that was ever used
	free  slot // a chain through entry.next
	live  int
	cells []cell
}

type cell struct {
	hash uint32
	slot slot
}

func (s *store) at(i slot) *entry { return &s.pages[i/pageSize][i%pageSize] }

// home is where the search for a hash begins.
func (s *store) home(hash uint32) *cell { return &s.cells[hash&uint32(len(s.cells)-1)] }

// allocate returns a slot, indexed under hash, for the caller to fill.
func (s *store) allocate(hash uint32) slot {
	i := s.free
	if i != 0 {
		s.free = s.at(i).next
	} else {
		s.last++
		i = s.last
		if int(i/pageSize) == len(s.pages) {
			s.pages = append(s.pages, written[entry](pageSize))
		}
	}
	s.live++
	if 4*s.live > len(s.cells) {
		old := s.cells
		s.cells = written[cell](2 * len(old))
		for _, c := range old {
			if c.slot != 0 {
				s.index(c)
			}
		}
	}
	s.index(cell{hash, i})
	return i
}

// written is make for memory that will be read before it is written. Each new page of that would fault twice.
func written[T any](length int) []T {
	s := make([]T, length)
	clear(s)
	return s
}

func (s *store) index(c cell) {
	mask := uint32(len(s.cells) - 1)
	i := c.hash & mask
	for s.cells[i].slot != 0 {
		i = (i + 1) & mask
	}
	s.cells[i] = c
}

// unindex hides an entry from find. Later cells move back over the gap, so
// that no tombstones build up.
func (s *store) unindex(target slot) {
	mask := uint32(len(s.cells) - 1)
	gap := s.at(target).hash & mask
	for s.cells[gap].slot != target {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; s.cells[i].slot != 0; i = (i + 1) & mask {
		if strayed := (i - s.cells[i].hash) & mask; strayed >= (i-gap)&mask {
			s.cells[gap], gap = s.cells[i], i
		}
	}
	s.cells[gap] = cell{}
}

// release gives back a slot that is in no queue.
func (s *store) release(i slot) {
	e := s.at(i)
	if !e.tcp.has(replaced) {
		s.unindex(i)
	}
	e.next, s.free = s.free, i
	s.live--
}

// A queue is a list of entries, linked through them, with the oldest at the front.
type queue struct {
	front, back slot
	length      int
}

func (s *store) push(q *queue, i slot) {
	e := s.at(i)
	e.prev, e.next = q.back, 0
	if q.back != 0 {
		s.at(q.back).next = i
	} else {
		q.front = i
	}
	q.back = i
	q.length++
}

func (s *store) remove(q *queue, i slot) {
	e := s.at(i)
	if e.prev != 0 {
		s.at(e.prev).next = e.next
	} else {
		q.front = e.next
	}
	if e.next != 0 {
		s.at(e.next).prev = e.prev
	} else {
		q.back = e.prev
	}
	q.length--
}
