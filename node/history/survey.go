package history

import (
	"bytes"
	"fmt"
)

// A survey is a walk over all that can be reached in a file, which checks each page and record.
type survey struct {
	file    pageFile
	damage  error // the first that was found
	format  uint64
	tiers   map[string]*tierSurvey // those whose root could be read
	reached map[uint64]bool
	free    map[uint64]bool
}

type tierSurvey struct {
	oldest []byte // the first key, by the root
	leaves []leaf
	last   []byte // the last key so far
	size   uint64
}

// A leaf says where to find a page of records again.
type leaf struct {
	first  []byte // its first key
	id     uint64
	inline page // of a tier so small that it lies in the list of buckets
}

// maxFormat is far above any release's. A stamp beyond it is damage.
const maxFormat = 64

func surveyFile(file pageFile) *survey {
	s := &survey{file: file, tiers: map[string]*tierSurvey{}, reached: map[uint64]bool{}, free: map[uint64]bool{}}
	metas := file.metas()
	if len(metas) < metaPages {
		s.note("a meta page is bad")
	}
	for _, m := range metas {
		if s.walkBuckets(m.root) { // or else the transaction before knows most of the pages
			s.account(m)
			break
		}
	}
	return s
}

func (s *survey) note(format string, args ...any) {
	if s.damage == nil {
		s.damage = fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
	}
}

func (s *survey) reach(id uint64, p page) {
	for i := range uint64(len(p) / pageSize) {
		if s.reached[id+i] {
			s.note("page %d is used twice", id+i)
		}
		s.reached[id+i] = true
	}
}

// walkBuckets reports whether the list of buckets could be read.
func (s *survey) walkBuckets(root uint64) bool {
	const isBucket = 1
	p := s.file.read(root)
	buckets, all := p.elements()
	if !all || !p.is(leafPage) {
		s.note("page %d, the list of buckets, is bad", root)
		return false
	}
	s.reach(root, p)
	for _, b := range buckets {
		if b.flags != isBucket || len(b.value) < bucketHeaderSize {
			s.note("page %d lists a bad bucket", root)
			continue
		}
		id, sequence, inline := native.Uint64(b.value), native.Uint64(b.value[8:]), page(b.value[bucketHeaderSize:])
		if bytes.Equal(b.key, stampBucket) {
			s.format = sequence
		} else if isTier(b.key) {
			s.walkTier(string(b.key), id, inline, sequence)
		}
	}
	const beforeStamping = 3 // the root of a file that bbolt has only just made
	isNew := len(buckets) == 0 && root == beforeStamping
	if !isNew && (s.format == 0 || s.format > maxFormat || len(s.tiers) < len(tiers)) {
		s.note("it lacks its stamp or a tier")
	}
	return true
}

func (s *survey) walkTier(name string, id uint64, root page, size uint64) {
	if id != 0 {
		root = s.file.read(id)
	}
	elements, all := root.elements()
	if !all || root.is(branchPage) && (id == 0 || !s.agreesWithFirstChild(elements)) {
		s.note("page %d, the root of a tier, is bad", id)
		return
	}
	t := &tierSurvey{}
	if len(elements) > 0 {
		t.oldest = elements[0].key
	}
	s.tiers[name] = t
	s.walk(t, id, root, t.oldest)
	if t.size != size {
		s.note("a tier has %d bytes of its %d", t.size, size)
	}
}

// agreesWithFirstChild is false for a branch whose first key cannot be trusted.
func (s *survey) agreesWithFirstChild(branch []element) bool {
	if len(branch) == 0 {
		return false
	}
	below, _ := s.file.read(branch[0].child).elements()
	return len(below) == 0 || bytes.Equal(below[0].key, branch[0].key)
}

// walk goes into a page only if it begins with the key that its parent has for it.
func (s *survey) walk(t *tierSurvey, id uint64, p page, first []byte) {
	elements, all := p.elements()
	if !all || s.reached[id] || len(elements) > 0 && !bytes.Equal(elements[0].key, first) {
		s.note("page %d is bad", id)
		return
	}
	here := leaf{first: bytes.Clone(first), id: id}
	if id == 0 {
		here.inline = p
	} else {
		s.reach(id, p)
	}
	if p.is(branchPage) {
		for _, e := range elements {
			s.walk(t, e.child, s.file.read(e.child), e.key)
		}
		return
	}
	t.leaves = append(t.leaves, here)
	for _, e := range elements {
		if e.flags != 0 || bytes.Compare(t.last, e.key) >= 0 || !sealed(e.key, e.value) && !isMark(e.key, e.value) {
			s.note("page %d has a bad record", id)
		}
		t.last = e.key
		t.size += uint64(len(e.key) + len(e.value))
	}
}

// account checks that each page is either in use or free.
func (s *survey) account(m meta) {
	if m.pages > s.file.pages {
		s.note("it is cut short, to %d of its %d pages", s.file.pages, m.pages)
	}
	list := s.file.read(m.freelist)
	ids, ok := list.freeIDs()
	if !ok {
		s.note("page %d, the freelist, is bad", m.freelist)
		return
	}
	s.reach(m.freelist, list)
	for _, id := range ids {
		if id < metaPages || id >= m.pages || s.reached[id] || s.free[id] {
			s.note("page %d is not free, as the freelist says", id)
		}
		s.free[id] = true
	}
	if uint64(metaPages+len(s.reached)+len(s.free)) != m.pages {
		s.note("some pages are neither in use nor free")
	}
}
