package history

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
)

// A survey is a walk over all that can be reached in a file, which checks each page and row.
type survey struct {
	file    boltfile.File
	damage  error // the first that was found
	format  uint64
	tiers   map[string]*tierSurvey // those whose root could be read, and the records
	reached map[uint64]bool
	free    map[uint64]bool
}

type tierSurvey struct {
	oldest []byte // the first key, by the root
	leaves []leaf
	last   []byte // the last key so far
	size   uint64
}

// A leaf says where to find a page of rows again.
type leaf struct {
	first  []byte // its first key
	id     uint64
	inline boltfile.Page // of a tier so small that it lies in the list of buckets
}

// isLaterFormat tells a later release's stamp from a damaged one, since no checksum covers it.
// So a format's number must be small, and differ from each earlier one's in two bits or more.
func isLaterFormat(stamp uint64) bool {
	const maxFormat = 64
	return stamp > FileFormat && stamp <= maxFormat && bits.OnesCount64(stamp^1) > 1 && bits.OnesCount64(stamp^2) > 1
}

func surveyFile(file boltfile.File) *survey {
	s := &survey{file: file, tiers: map[string]*tierSurvey{}, reached: map[uint64]bool{}, free: map[uint64]bool{}}
	metas := file.Metas()
	if len(metas) < boltfile.MetaPages {
		s.note("a meta page is bad")
	}
	for _, m := range metas {
		if s.walkBuckets(m.Root) { // or else the transaction before knows most of the pages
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

func (s *survey) reach(id uint64, p boltfile.Page) {
	for i := range uint64(len(p) / pageSize) {
		if s.reached[id+i] {
			s.note("page %d is used twice", id+i)
		}
		s.reached[id+i] = true
	}
}

// walkBuckets reports whether the list of buckets could be read.
func (s *survey) walkBuckets(root uint64) bool {
	p := s.file.Page(root)
	buckets, all := p.Elements()
	if !all || !p.Is(boltfile.Leaf) {
		s.note("page %d, the list of buckets, is bad", root)
		return false
	}
	s.reach(root, p)
	for _, b := range buckets {
		bucket, ok := b.Bucket()
		if !ok {
			s.note("page %d lists a bad bucket", root)
			continue
		}
		if bytes.Equal(b.Key, stampBucket) {
			s.format = bucket.Sequence
		} else if isTier(b.Key) || bytes.Equal(b.Key, recordBucket) {
			s.walkTier(string(b.Key), bucket.Root, bucket.Inline, bucket.Sequence)
		}
	}
	const beforeStamping = 3 // the root of a file that bbolt has only just made
	isNew := len(buckets) == 0 && root == beforeStamping
	whole := s.format == 1 && len(s.tiers) == len(tiers) && len(buckets) == len(tiers)+1 ||
		s.format == FileFormat && len(s.tiers) == len(tiers)+1
	if !isNew && !whole {
		s.note("it lacks its stamp or a tier")
	}
	return true
}

func (s *survey) walkTier(name string, id uint64, root boltfile.Page, size uint64) {
	if id != 0 {
		root = s.file.Page(id)
	}
	elements, all := root.Elements()
	if !all || root.Is(boltfile.Branch) && (id == 0 || !s.agreesWithFirstChild(elements)) {
		s.note("page %d, the root of a tier, is bad", id)
		return
	}
	t := &tierSurvey{}
	if len(elements) > 0 {
		t.oldest = elements[0].Key
	}
	s.tiers[name] = t
	s.walk(t, id, root, t.oldest)
	if t.size != size {
		s.note("a tier has %d bytes of its %d", t.size, size)
	}
}

// agreesWithFirstChild is false for a branch whose first key cannot be trusted.
func (s *survey) agreesWithFirstChild(branch []boltfile.Element) bool {
	if len(branch) == 0 {
		return false
	}
	below, _ := s.file.Page(branch[0].Child).Elements()
	return len(below) == 0 || bytes.Equal(below[0].Key, branch[0].Key)
}

// walk goes into a page only if it begins with the key that its parent has for it.
func (s *survey) walk(t *tierSurvey, id uint64, p boltfile.Page, first []byte) {
	elements, all := p.Elements()
	if !all || s.reached[id] || len(elements) > 0 && !bytes.Equal(elements[0].Key, first) {
		s.note("page %d is bad", id)
		return
	}
	here := leaf{first: bytes.Clone(first), id: id}
	if id == 0 {
		here.inline = p
	} else {
		s.reach(id, p)
	}
	if p.Is(boltfile.Branch) {
		for _, e := range elements {
			s.walk(t, e.Child, s.file.Page(e.Child), e.Key)
		}
		return
	}
	t.leaves = append(t.leaves, here)
	for _, e := range elements {
		if e.Flags != 0 || bytes.Compare(t.last, e.Key) >= 0 || !sealed(e.Key, e.Value) && !isMark(e.Key, e.Value) {
			s.note("page %d has a bad record", id)
		}
		t.last = e.Key
		t.size += uint64(len(e.Key) + len(e.Value))
	}
}

// account checks that each page is either in use or free.
func (s *survey) account(m boltfile.Meta) {
	if m.Pages > s.file.Pages {
		s.note("it is cut short, to %d of its %d pages", s.file.Pages, m.Pages)
	}
	list := s.file.Page(m.Freelist)
	ids, ok := list.FreeIDs()
	if !ok {
		s.note("page %d, the freelist, is bad", m.Freelist)
		return
	}
	s.reach(m.Freelist, list)
	for _, id := range ids {
		if id < boltfile.MetaPages || id >= m.Pages || s.reached[id] || s.free[id] {
			s.note("page %d is not free, as the freelist says", id)
		}
		s.free[id] = true
	}
	if uint64(boltfile.MetaPages+len(s.reached)+len(s.free)) != m.Pages {
		s.note("some pages are neither in use nor free")
	}
}
