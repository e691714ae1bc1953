package capture

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxFiles is the most captures in one Stream. All are open at once.
const MaxFiles = 4096

// A Stream yields the frames of several captures in the order of their times,
// so it suits both rotated files and the two directions of a tap.
type Stream struct {
	readers  []*Reader
	waiting  heads // of the readers that have not ended
	started  bool
	cutShort []error
}

// OpenStream opens every path as OpenContext does.
func OpenStream(ctx context.Context, paths []string) (*Stream, error) {
	if len(paths) > MaxFiles {
		return nil, fmt.Errorf("%d captures are over the limit of %d; join some with mergecap", len(paths), MaxFiles)
	}
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return nil, errors.New("standard input can be read only once; give - a single time")
	}
	s := &Stream{}
	for _, path := range paths {
		r, err := OpenContext(ctx, path)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.readers = append(s.readers, r)
	}
	return s, nil
}

// Next returns the earliest frame, which is valid until the next call, or
// io.EOF after the last. A capture that is cut short just ends: see CutShort.
func (s *Stream) Next() (*Frame, error) {
	if !s.started {
		if err := s.start(); err != nil {
			return nil, err
		}
	} else if len(s.waiting) > 0 {
		first := s.waiting[0]
		if err := first.reader.Next(&first.frame); err != nil {
			if !s.ended(err) {
				return nil, err
			}
			heap.Pop(&s.waiting)
		} else if len(s.waiting) > 1 {
			heap.Fix(&s.waiting, 0)
		}
	}
	if len(s.waiting) == 0 {
		return nil, io.EOF
	}
	return &s.waiting[0].frame, nil
}

func (s *Stream) start() error {
	s.started = true
	for rank, r := range s.readers {
		h := &head{reader: r, rank: rank}
		if err := r.Next(&h.frame); err == nil {
			heap.Push(&s.waiting, h)
		} else if !s.ended(err) {
			return err
		}
	}
	return nil
}

func (s *Stream) ended(err error) bool {
	if errors.Is(err, ErrCutShort) {
		s.cutShort = append(s.cutShort, err)
		return true
	}
	return errors.Is(err, io.EOF)
}

// CutShort has an error for each capture so far that ended inside a record.
func (s *Stream) CutShort() []error { return s.cutShort }

// Progress returns the bytes read so far and the size of all the files, as
// they are stored. The size is 0 if it cannot be known.
func (s *Stream) Progress() (read, size int64) {
	known := true
	for _, r := range s.readers {
		read, size = read+r.input.read, size+r.input.size
		known = known && r.input.size > 0
	}
	if !known {
		return read, 0
	}
	return read, size
}

// Close releases all the files.
func (s *Stream) Close() {
	for _, r := range s.readers {
		r.input.close()
	}
}

// A head is the next frame of one reader.
type head struct {
	frame  Frame
	reader *Reader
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
