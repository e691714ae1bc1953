package overlap

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

const (
	// LeastSpan is the time that a sample spans, unless the window is longer. A shorter one would
	// have to be smaller to cost as little, and would end before an exporter had told of its flows.
	LeastSpan = time.Minute
	// MaxParts is the most that a Sampler keeps of one second, however many flows that has.
	MaxParts = 4096

	// foresight is how many spans a flow would have to go on at a second's pace to reach its first
	// point, before that second is ignored. So a flow is short of at most a quarter of the way.
	foresight = 4
	// mostBytes, a terabyte of one flow in one second, keeps all sums in range.
	mostBytes = 1 << 40
)

// A Sampler keeps the Sample of one site's last seconds.
type Sampler struct {
	site  dht.Site
	span  int64
	reach uint64 // the seconds of foresight
	after int64  // the last tick that it was told to forget

	open    second
	parts   []part // of the open second
	closed  []second
	journal journal // has the parts of the closed seconds

	level Level
	// flows has all the bytes of each flow that has a point, in order.
	flows []part
}

type second struct {
	tick  int64
	bytes uint64
	parts int
	level Level // the finest for which it has kept enough
}

// NewSampler returns one that spans a window, or LeastSpan if that is longer.
func NewSampler(site dht.Site, window time.Duration) *Sampler {
	span := int64(max(window, LeastSpan) / time.Second)
	return &Sampler{site: site, span: span, reach: uint64(foresight * span), after: math.MinInt64}
}

// Add counts bytes of a flow in the open second. It is best given all of them at once.
func (s *Sampler) Add(flow Fingerprint, bytes uint64) {
	s.Skip(bytes)
	p := part{flow, min(bytes, mostBytes)}
	if s.ignores(p) {
		return
	}
	if len(s.parts) == MaxParts {
		s.makeRoom()
	}
	s.parts = append(s.parts, p)
}

// Skip counts bytes that no other site can see, and so need no points.
func (s *Sampler) Skip(bytes uint64) { s.open.bytes = precision.Sum(s.open.bytes, bytes) }

func (s *Sampler) ignores(p part) bool { return p.bytes*s.reach <= s.open.level.first(p.flow) }

// makeRoom frees a quarter of the open second's parts.
func (s *Sampler) makeRoom() {
	const keep = MaxParts * 3 / 4
	// A heavy flow that comes in many small parts must not pass for many light ones.
	joined := join(s.parts)
	for i := range joined {
		joined[i].bytes = min(joined[i].bytes, mostBytes)
	}
	for len(joined) > keep && s.open.level < MaxLevel {
		s.open.level++
		joined = slices.DeleteFunc(joined, s.ignores)
	}
	s.parts = joined[:min(len(joined), keep)]
}

// join sorts parts by flow, and adds up those of each.
func join(parts []part) []part {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.flow, b.flow) })
	joined := parts[:0]
	for _, p := range parts {
		if last := len(joined) - 1; last >= 0 && joined[last].flow == p.flow {
			joined[last].bytes += p.bytes
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}

// Forget leaves the seconds through a tick out of later samples.
func (s *Sampler) Forget(through int64) { s.after = through }

// Close ends the open second, and returns the sample of the span that ends with it.
// Ticks are in seconds and rise, and may skip those without input.
func (s *Sampler) Close(tick int64) Sample {
	start := max(tick-s.span, s.after)
	s.expire(start)
	s.file(tick)

	sample := Sample{Seconds: int(tick - start)}
	for _, second := range s.closed {
		sample.Bytes = precision.Sum(sample.Bytes, second.bytes)
		sample.Level = max(sample.Level, second.level)
	}
	sample.Level = max(sample.Level, s.level.fit(sample.Bytes))
	s.setLevel(sample.Level)

	sample.Entries = make([]Entry, len(s.flows))
	for i, p := range s.flows {
		n := points(p.bytes, uint64(p.flow), s.level.shift(p.flow))
		sample.Entries[i] = Entry{p.flow, s.site, n, markOf(p.flow, p.bytes)}
	}
	return sample.Fit()
}

// file moves the open second into the journal.
func (s *Sampler) file(tick int64) {
	if s.open.bytes > 0 {
		s.open.tick, s.open.parts = tick, len(s.parts)
		s.closed = append(s.closed, s.open)
		// Most of a burst would have points at the level that went before it.
		s.setLevel(max(s.level, s.open.level, Level(0).fit(s.open.bytes)))
	}
	s.journal.reserve(len(s.parts))
	for n, p := range s.parts {
		s.journal.expect(s.parts[n:])
		most := s.journal.add(p)
		if s.lacksPoints(part{p.flow, most}) {
			continue
		}
		i, known := s.find(p.flow)
		if known {
			s.flows[i].bytes += p.bytes
		} else if whole := (part{p.flow, s.journal.bytesOf(p.flow)}); !s.lacksPoints(whole) {
			s.flows = slices.Insert(s.flows, i, whole)
		}
	}
	// The next second is as much finer as leaves it room, if it is like this one.
	doublings := max(bits.Len(uint(MaxParts*3/4/(len(s.parts)+1)))-1, 0)
	s.open = second{level: s.open.level - min(Level(doublings*levelsPerDoubling), s.open.level)}
	s.parts = s.parts[:0]
}

func (s *Sampler) expire(through int64) {
	for len(s.closed) > 0 && s.closed[0].tick <= through {
		for range s.closed[0].parts {
			p, most := s.journal.drop()
			if s.lacksPoints(part{p.flow, most}) {
				continue
			}
			if i, known := s.find(p.flow); known {
				s.flows[i].bytes -= p.bytes
			}
		}
		s.closed = s.closed[1:]
	}
	s.flows = slices.DeleteFunc(s.flows, s.lacksPoints)
}

func (s *Sampler) lacksPoints(whole part) bool { return whole.bytes <= s.level.first(whole.flow) }

func (s *Sampler) find(flow Fingerprint) (int, bool) {
	i := sort.Search(len(s.flows), func(i int) bool { return s.flows[i].flow >= flow })
	return i, i < len(s.flows) && s.flows[i].flow == flow
}

func (s *Sampler) setLevel(level Level) {
	before := s.level
	s.level = level
	if level < before {
		s.flows = s.flows[:0]
		for p := range s.journal.all {
			if !s.lacksPoints(part{p.flow, s.journal.bin(p.flow).bytes}) {
				s.flows = append(s.flows, p)
			}
		}
		s.flows = join(s.flows)
	}
	if level != before {
		s.flows = slices.DeleteFunc(s.flows, s.lacksPoints)
	}
}
