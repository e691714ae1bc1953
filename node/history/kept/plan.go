package kept

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
)

// grades say how coarse a file is, and what part of the disk limit such files may take
// once it is reached. Each has about a quarter of the rows of the one before.
var grades = []struct {
	step  int64 // in seconds
	share float64
}{{10, 1.0 / 2}, {60, 1.0 / 4}, {300, 1.0 / 8}, {3600, 1.0 / 8}}

const (
	shrinkage  = 4
	fewestRows = 64 // are not worth merging into remainders

	// Files under fullSize are merged, once there are fanIn of them or they make mergedSize together.
	// A busy site's flushes are full, so it writes each row once.
	fullSize, mergedSize = 192 << 10, 768 << 10
	fanIn                = 15
	// coarsenSize is the most that is made coarser at once, which is a second's work.
	coarsenSize = 16 << 20
	// A file is of a flood if it has so many times the usual bytes for a second.
	floodDensity = 4
)

// A job is one step of upkeep on some files in a row.
type job struct {
	files  []file
	action action
	mask   mask.Mask // to add to the files' own
}

type action uint8

const (
	merge action = iota + 1
	coarsen
	conceal // put the mask on
	remove
)

// A planner picks the next job. It is a plain value.
type planner struct {
	files      []file
	unreadable map[string]string
	maxBytes   int64
	maxAge     time.Duration
	expired    int64 // files stored before this are
	mask       mask.Mask
	stuck      bool // no file can be written
}

// next returns the zero job if there is nothing to do.
func (p *planner) next() job {
	var total int64
	for i, f := range p.files {
		if f.stored < p.expired {
			return job{files: p.files[i : i+1], action: remove}
		}
		total += f.size
	}
	switch {
	case p.stuck && total > p.maxBytes:
		return job{files: p.files[:1], action: remove}
	case p.stuck:
		return job{}
	}
	if exposed := p.exposed(); exposed != nil {
		return job{files: exposed, action: conceal, mask: p.mask}
	}
	if small := p.smallFiles(); small != nil {
		return job{files: small, action: merge}
	}
	if total > p.maxBytes-p.maxBytes/16 { // which leaves room for the draft
		return p.makeRoom(total)
	}
	return job{}
}

func (p *planner) readable(f *file) bool { return p.unreadable[f.name] == "" }

// full is fullSize, or less under a small limit.
func (p *planner) full() int64 { return min(fullSize, p.maxBytes/64) }

// alike reports whether two files may become one. That expires with its older
// part, so they must have been stored at about the same time.
func (p *planner) alike(first, other *file) bool {
	apart := time.Duration(max(other.stored-first.stored, first.stored-other.stored)) * time.Second
	near := apart <= 24*time.Hour && (p.maxAge == 0 || apart <= p.maxAge/32)
	same := first.grade == other.grade && first.mask == other.mask
	return near && same && p.readable(first) && p.readable(other)
}

// smallFiles takes a file again only with others that have three times its flushes, so a row
// is written a few times at most.
func (p *planner) smallFiles() []file {
	full := p.full()
	for i := range p.files {
		first, size := &p.files[i], int64(0)
		for j := i; j < len(p.files) && p.files[j].size < full && p.alike(first, &p.files[j]); j++ {
			size += p.files[j].size
			grown := p.files[j].last-first.last >= 3*(first.last-first.first+1)
			if j > i && (size >= full*mergedSize/fullSize || j-i+1 >= fanIn && grown) {
				return p.files[i : j+1]
			}
		}
	}
	return nil
}

// makeRoom coarsens a flood, or else the oldest files of the finest grade that is over its share.
// It removes the oldest file only when the coarsest grade is.
func (p *planner) makeRoom(total int64) job {
	if flood := p.flood(); flood != nil {
		return job{files: flood, action: coarsen}
	}
	sizes := make([]int64, len(grades))
	for _, f := range p.files {
		if p.readable(&f) {
			sizes[f.grade] += f.size
		}
	}
	for grade := range len(grades) - 1 {
		if float64(sizes[grade]) > grades[grade].share*float64(total) {
			return job{files: p.oldest(grade), action: coarsen}
		}
	}
	return job{files: p.files[:1], action: remove}
}

func (p *planner) oldest(grade int) []file {
	first := slices.IndexFunc(p.files, func(f file) bool { return f.grade == grade && p.readable(&f) })
	end, size := first+1, p.files[first].size
	for end < len(p.files) && p.alike(&p.files[first], &p.files[end]) && size < min(coarsenSize, p.maxBytes/32) {
		size += p.files[end].size
		end++
	}
	return p.files[first:end]
}

// flood finds the oldest fine file that is far denser than the others are for most of their time.
func (p *planner) flood() []file {
	density := func(f file) int64 { return f.size / max(f.Until-f.From, 1) }
	var fine []file
	var seconds int64
	for _, f := range p.files {
		if f.grade == 0 && p.readable(&f) {
			fine, seconds = append(fine, f), seconds+f.Until-f.From
		}
	}
	slices.SortFunc(fine, func(a, b file) int { return int(density(a) - density(b)) })
	var usual int64
	for half := seconds / 2; half > 0; fine = fine[1:] {
		usual, half = density(fine[0]), half-(fine[0].Until-fine[0].From)
	}
	for i, f := range p.files {
		large := f.size >= p.full() // a small one is mostly footer
		if f.grade == 0 && p.readable(&f) && large && density(f) > floodDensity*usual {
			return p.files[i : i+1]
		}
	}
	return nil
}
