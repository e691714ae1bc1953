package feed

import (
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// MaxShards is more than one goroutine can keep busy with frames.
	MaxShards = 16

	batchFrames  = 256 // handed to a shard at once
	shardBatches = 16  // that may wait for a shard; past it the reader waits
	batchDeltas  = 256 // handed back at once
)

// DefaultShards leaves one core to the goroutine that deals the frames out.
func DefaultShards() int { return max(1, min(runtime.GOMAXPROCS(0)-1, MaxShards/2)) }

// shards spread the packet path over goroutines, each with a meter of its own.
// Frames are dealt by their innermost flow, which the kernel's fanout cannot
// see, so both directions of a session and a mirror's copies meet on one shard.
// A later fragment shows no flow, so it goes by its addresses, and that shard is
// also shown the first fragment, to learn whether the two are a tunnel's.
type shards struct {
	all    []*shard
	hasher packet.Hasher
	packet packet.Packet
	stats  meter.Stats // as of the last close

	running, closing sync.WaitGroup
}

type shard struct {
	meter      *meter.Meter
	filling    *batch
	work, free chan *batch
	deltas     []flow.Delta
}

// A batch is frames with their own copy of the data.
type batch struct {
	frames []dealt
	data   []byte
	closes int64 // the end of the second that it completes, or 0
	missed int64 // the same, if that second lacks frames
}

type dealt struct {
	packet.Frame
	shownOnly bool // another shard counts it
}

// startShards calls take for every delta, from one goroutine at a time, and
// never between a close and the next add.
func startShards(count int, config meter.Config, take func(*flow.Delta)) *shards {
	s := &shards{hasher: packet.NewHasher(rand.Uint64())}
	var taking sync.Mutex
	for range count {
		one := &shard{filling: &batch{}, work: make(chan *batch, shardBatches), free: make(chan *batch, shardBatches)}
		for range shardBatches - 1 {
			one.free <- &batch{}
		}
		handOver := func() {
			taking.Lock()
			defer taking.Unlock()
			for i := range one.deltas {
				take(&one.deltas[i])
			}
			one.deltas = one.deltas[:0]
		}
		config.MaxFlows = flow.DefaultLimit / count
		config.OnDelta = func(d *flow.Delta) {
			if one.deltas = append(one.deltas, *d); len(one.deltas) == batchDeltas {
				handOver()
			}
		}
		one.meter = meter.New(config)
		s.all = append(s.all, one)
		s.running.Go(func() { one.run(handOver, s.closing.Done) })
	}
	return s
}

func (s *shard) run(handOver, closed func()) {
	for b := range s.work {
		for i := range b.frames {
			if f := &b.frames[i]; f.shownOnly {
				s.meter.NoteFragment(&f.Frame)
			} else {
				s.meter.Add(&f.Frame)
			}
		}
		if b.closes != 0 {
			s.meter.Missed(b.missed)
			s.meter.Close(b.closes)
			handOver()
			closed()
		}
		*b = batch{frames: b.frames[:0], data: b.data[:0]}
		s.free <- b
	}
}

func (s *shard) send() {
	s.work <- s.filling
	s.filling = <-s.free
}

func (s *shard) deal(f *packet.Frame, shownOnly bool) {
	b := s.filling
	b.frames, b.data = append(b.frames, dealt{*f, shownOnly}), append(b.data, f.Data...)
	b.frames[len(b.frames)-1].Data = b.data[len(b.data)-len(f.Data):]
	if len(b.frames) == batchFrames {
		s.send()
	}
}

func (s *shards) add(f *packet.Frame) {
	p := &s.packet
	var to *shard
	switch {
	case packet.Decode(f, p) != packet.IP:
		to = s.all[0]
	case p.LaterFragment:
		to = s.pick(s.hasher.Datagram(p.Datagram()))
	default:
		to = s.pick(s.hasher.Flow(p))
	}
	to.deal(f, false)
	if p.BeginsDatagram {
		packet.FirstFragments(f, func(d packet.Datagram, _ bool) {
			if other := s.pick(s.hasher.Datagram(d)); other != to {
				other.deal(f, true)
			}
		})
	}
}

func (s *shards) pick(hash uint64) *shard { return s.all[hash%uint64(len(s.all))] }

// close returns when every shard has closed the second and handed over its deltas.
func (s *shards) close(end int64) {
	s.closing.Add(len(s.all))
	for _, one := range s.all {
		one.filling.closes = end
		one.send()
	}
	s.closing.Wait()
	s.stats = meter.Stats{}
	for _, one := range s.all {
		s.stats.Add(one.meter.Stats())
	}
}

func (s *shards) stop() {
	for _, one := range s.all {
		close(one.work)
	}
	s.running.Wait()
}
