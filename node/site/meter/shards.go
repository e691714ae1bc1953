package meter

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/treeline-net/treeline/node/site/flow"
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

// Shards spread the packet path over goroutines, each with a Meter of its own. It is
// driven as a Meter is, by one goroutine: the dealer.
//
// The dealer decodes each frame and deals the packet by its innermost flow, which the
// kernel's fanout cannot see. So both directions of a session, and a mirror's copies,
// meet on one shard. A later fragment shows no flow, so it goes by its addresses. That
// shard is also told of the first fragment, to learn whether the two are a tunnel's.
type Shards struct {
	all    []*shard
	hasher packet.Hasher
	packet packet.Packet // at hand
	stats  Stats         // as of the last barrier

	onDelta func(*flow.Delta)
	handing sync.Mutex // is held while onDelta runs

	running, barrier sync.WaitGroup
}

type shard struct {
	meter      *Meter
	filling    *batch
	work, free chan *batch
	deltas     []flow.Delta
}

// A batch is packets with their own copy of the content.
type batch struct {
	packets   []decoded
	content   []byte
	fragments []firstFragment
	atBarrier func(*Meter) // if set, the dealer waits for it
}

type decoded struct {
	packet  packet.Packet
	verdict packet.Verdict
	time    int64
}

type firstFragment struct {
	datagram packet.Datagram
	opened   bool
	time     int64
	before   int // the index of the batch's packet that came next
}

// StartShards starts goroutines that run until Release. OnDelta is called by one of
// them at a time, and never between a Close and the next Add. The other callbacks are
// called by several at once.
func StartShards(count int, config Config) *Shards {
	s := &Shards{hasher: packet.NewHasher(rand.Uint64()), onDelta: config.OnDelta}
	config.MaxFlows = cmp.Or(config.MaxFlows, flow.DefaultLimit) / count
	for range count {
		one := &shard{filling: &batch{}, work: make(chan *batch, shardBatches), free: make(chan *batch, shardBatches)}
		for range shardBatches - 1 {
			one.free <- &batch{}
		}
		config.OnDelta = func(d *flow.Delta) {
			one.deltas = append(one.deltas, *d)
			if len(one.deltas) == batchDeltas {
				s.handOver(one)
			}
		}
		one.meter = New(config)
		s.all = append(s.all, one)
		s.running.Go(func() { s.run(one) })
	}
	return s
}

func (s *Shards) run(one *shard) {
	for b := range one.work {
		counted := 0
		for _, first := range b.fragments {
			one.count(b.packets[counted:first.before])
			one.meter.fragments.note(first.datagram, first.opened, first.time)
			counted = first.before
		}
		one.count(b.packets[counted:])
		one.meter.settle() // its packets refer to the batch's content
		if b.atBarrier != nil {
			b.atBarrier(one.meter)
			s.handOver(one)
			s.barrier.Done()
		}
		*b = batch{packets: b.packets[:0], content: b.content[:0], fragments: b.fragments[:0]}
		one.free <- b
	}
}

func (s *shard) count(packets []decoded) {
	m := s.meter
	for i := range packets {
		p := &m.batch.Packets[m.batch.Len]
		*p = packets[i].packet
		m.join(p, packets[i].verdict, packets[i].time)
	}
}

func (s *Shards) handOver(one *shard) {
	s.handing.Lock()
	defer s.handing.Unlock()
	if s.onDelta != nil {
		for i := range one.deltas {
			s.onDelta(&one.deltas[i])
		}
	}
	one.deltas = one.deltas[:0]
}

// Add is as for a Meter.
func (s *Shards) Add(f *packet.Frame) {
	p := &s.packet
	verdict := packet.Decode(f, p)
	if verdict == packet.IP && p.BeginsDatagram {
		s.tellOfFragments(f)
	}
	var to *shard
	switch {
	case verdict != packet.IP:
		to = s.all[0]
	case p.LaterFragment:
		to = s.pick(s.hasher.Datagram(p.Datagram()))
	default:
		to = s.pick(s.hasher.Flow(p))
	}
	b := to.filling
	b.content = p.KeepContent(b.content)
	b.packets = append(b.packets, decoded{*p, verdict, f.Time})
	to.sendIfFull()
}

func (s *Shards) tellOfFragments(f *packet.Frame) {
	packet.FirstFragments(f, func(d packet.Datagram, opened bool) {
		to := s.pick(s.hasher.Datagram(d))
		b := to.filling
		b.fragments = append(b.fragments, firstFragment{d, opened, f.Time, len(b.packets)})
		to.sendIfFull()
	})
}

func (s *Shards) pick(hash uint64) *shard { return s.all[hash%uint64(len(s.all))] }

func (s *shard) sendIfFull() {
	if len(s.filling.packets)+len(s.filling.fragments) == batchFrames {
		s.send()
	}
}

func (s *shard) send() {
	s.work <- s.filling
	s.filling = <-s.free
}

// each is a barrier. It returns when every shard has counted its packets, run f and
// handed over its deltas. The meters are then at rest until the next Add.
func (s *Shards) each(f func(*Meter)) {
	s.barrier.Add(len(s.all))
	for _, one := range s.all {
		one.filling.atBarrier = f
		one.send()
	}
	s.barrier.Wait()
	s.stats = Stats{}
	for _, one := range s.all {
		s.stats.Add(one.meter.Stats())
	}
}

// Close is as for a Meter.
func (s *Shards) Close(end int64) { s.each(func(m *Meter) { m.Close(end) }) }

// Stop is as for a Meter.
func (s *Shards) Stop(end int64) { s.each(func(m *Meter) { m.Stop(end) }) }

// Missed is as for a Meter.
func (s *Shards) Missed(end int64) { s.each(func(m *Meter) { m.Missed(end) }) }

// NextTimer is as for a Meter.
func (s *Shards) NextTimer() (next int64, pending bool) {
	s.each(func(*Meter) {})
	for _, one := range s.all {
		if due, ok := one.meter.NextTimer(); ok && (!pending || due < next) {
			next, pending = due, true
		}
	}
	return next, pending
}

// Stats returns the counts as of the last Close.
func (s *Shards) Stats() Stats { return s.stats }

// Release ends the goroutines.
func (s *Shards) Release() {
	for _, one := range s.all {
		close(one.work)
	}
	s.running.Wait()
}
