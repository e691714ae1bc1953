package capture

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// MaxFiles is the most captures in one Stream.
	MaxFiles = 4096
	// maxLarge is the most zstd and lz4 files that may overlap in time, since
	// each holds megabytes while it is open.
	maxLarge = 32
)

// A Stream yields the frames of several captures in the order of their times,
// so it suits both rotated files and the two directions of a tap. A file is
// open only from its first frame's turn to its last's, so memory follows the
// files that overlap.
type Stream struct {
	ctx      context.Context
	waiting  heads // of the captures that have not ended
	yielded  bool  // the earliest head's frame has been returned
	large    int   // open readers with a large decompressor
	cutShort []error

	size    int64 // 0 if it cannot be known
	read    int64 // as flaws, of the captures that have ended
	flaws   Flaws
	reading []*Reader
}

// OpenStream checks every path as OpenContext does, and finds its first frame.
func OpenStream(ctx context.Context, paths []string) (*Stream, error) {
	if len(paths) > MaxFiles {
		return nil, advise(fmt.Errorf("%d captures are over the limit of %d", len(paths), MaxFiles),
			"join some with mergecap")
	}
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return nil, advise(errors.New("standard input can be read only once"),
			"give - a single time")
	}
	s, sized := &Stream{ctx: ctx}, true
	for rank, path := range paths {
		h := &head{path: path, rank: rank}
		if err := s.open(h); err != nil {
			s.Close()
			return nil, err
		}
		size := h.reader.input.size
		s.size, sized = s.size+size, sized && size > 0
		if err := h.reader.Next(&h.frame); err != nil {
			if !s.end(h, err) {
				s.Close()
				return nil, err
			}
			continue
		}
		if canReopen := size > 0 && path != "-"; canReopen && len(paths) > 1 {
			s.release(h)
		}
		heap.Push(&s.waiting, h)
	}
	if !sized {
		s.size = 0
	}
	return s, nil
}

// Next returns the earliest frame, which is valid until the next call, or
// io.EOF after the last. A capture that is cut short just ends: see CutShort.
func (s *Stream) Next() (*packet.Frame, error) {
	for len(s.waiting) > 0 {
		first := s.waiting[0]
		if first.reader == nil {
			if err := s.open(first); err != nil {
				return nil, err
			}
		} else if !s.yielded {
			s.yielded = true
			return &first.frame, nil
		}
		s.yielded = false
		if err := first.reader.Next(&first.frame); err != nil {
			if !s.end(first, err) {
				return nil, err
			}
			heap.Pop(&s.waiting)
		} else if len(s.waiting) == 1 {
			s.yielded = true
			return &first.frame, nil
		} else {
			heap.Fix(&s.waiting, 0)
		}
	}
	return nil, io.EOF
}

func (s *Stream) open(h *head) (err error) {
	if h.reader, err = OpenContext(s.ctx, h.path); err != nil {
		return err
	}
	s.reading = append(s.reading, h.reader)
	if h.reader.large {
		s.large++
		if s.large > maxLarge {
			const form = "%s overlaps in time with %d other zstd or lz4 captures, which is the limit"
			return advise(fmt.Errorf(form, h.reader.name, maxLarge), "join some with mergecap")
		}
	}
	return nil
}

// release closes a head's file, and keeps only the time of its frame.
func (s *Stream) release(h *head) {
	if h.reader.large {
		s.large--
	}
	h.reader.input.close()
	s.reading = slices.DeleteFunc(s.reading, func(r *Reader) bool { return r == h.reader })
	h.reader, h.frame.Data = nil, nil
}

// end reports whether err is the end of a capture rather than a failure.
func (s *Stream) end(h *head, err error) bool {
	if errors.Is(err, ErrCutShort) {
		s.cutShort = append(s.cutShort, err)
	} else if !errors.Is(err, io.EOF) {
		return false
	}
	s.read, s.flaws = s.read+h.reader.input.read, s.flaws.plus(h.reader.Flaws())
	s.release(h)
	return true
}

// CutShort has an error for each capture so far that ended inside a record.
func (s *Stream) CutShort() []error { return s.cutShort }

// Flaws covers the frames read so far.
func (s *Stream) Flaws() Flaws {
	flaws := s.flaws
	for _, r := range s.reading {
		flaws = flaws.plus(r.Flaws())
	}
	return flaws
}

// Progress returns the bytes read so far and the size of all the files, as
// they are stored. The size is 0 if it cannot be known.
func (s *Stream) Progress() (read, size int64) {
	read = s.read
	for _, r := range s.reading {
		read += r.input.read
	}
	return read, s.size
}

// Close releases all the files.
func (s *Stream) Close() {
	for _, r := range s.reading {
		r.input.close()
	}
}

// A head is the next frame of one capture.
type head struct {
	frame  packet.Frame
	reader *Reader // nil until the first frame's turn comes
	path   string
	rank   int // breaks ties in time
}

// heads is a heap with the earliest frame first.
type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.frame.Time < b.frame.Time || a.frame.Time == b.frame.Time && a.rank < b.rank
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
