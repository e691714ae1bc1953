// Package meter is a site's packet path: it decodes each frame, drops a mirror port's
// duplicates, and updates the flow table, which gives the delta of each flow that changed.
//
// It owns the flow table and the duplicate filter, and knows nothing of metrics, rules or
// inputs. One goroutine drives a Meter, with frames and with the ends of seconds. Shards
// does the same work on several cores. Times are Unix nanoseconds.
package meter

import (
	"math/rand/v2"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// Config sets up a Meter. The callbacks may be nil. Their arguments are valid
// only during the call, and they must not call the meter.
type Config struct {
	KeepDuplicates bool
	MaxFlows       int // 0 is flow.DefaultLimit
	OnDelta        func(*flow.Delta)
	OnSession      func(*flow.Session) // for each TCP session, as it leaves the table
	Ends           flow.Ends
}

// A Meter turns frames into deltas.
type Meter struct {
	batch      flow.Batch // decoded, but not yet in the table
	prints     [flow.BatchSize]packet.Fingerprint
	fragments  fragments
	hasher     packet.Hasher
	duplicates *packet.Duplicates // nil if they are kept
	table      *flow.Table
	closed     int64 // the end of the last second that was closed
	stats      Stats
}

// New returns a meter whose tables are empty, and grow on demand.
func New(config Config) *Meter {
	// The secret keeps senders from aiming at one bucket. No result depends on it.
	hasher := packet.NewHasher(rand.Uint64())
	m := &Meter{hasher: hasher}
	if !config.KeepDuplicates {
		m.duplicates = packet.NewDuplicates(hasher)
	}
	m.table = flow.NewTable(flow.Config{
		Limit: config.MaxFlows, OnDelta: config.OnDelta, OnSession: config.OnSession, Ends: config.Ends,
	})
	return m
}

// Add counts a frame in the open second, even if it is stamped earlier. Packets
// reach the flow table in batches, so a flow that has to leave it hands over its
// delta during this call, a later one, or Close.
func (m *Meter) Add(f *packet.Frame) {
	b := &m.batch
	p := &b.Packets[b.Len]
	verdict := packet.Decode(f, p)
	if verdict != packet.IP || p.BeginsDatagram || p.LaterFragment || f.Time < m.closed {
		m.addUnusual(f, p, verdict)
		return
	}
	// This is what join does with such a packet. A call for each would cost some percent of all the work.
	m.stats.Frames++
	hash := m.hasher.Flow(p)
	if m.duplicates != nil {
		m.duplicates.Fingerprint(&m.prints[b.Len], p, hash)
	}
	b.Flows[b.Len], b.Times[b.Len] = hash, f.Time
	b.Len++
	m.table.Expect(b)
	if b.Len == flow.BatchSize {
		m.settle()
	}
}

func (m *Meter) addUnusual(f *packet.Frame, p *packet.Packet, verdict packet.Verdict) {
	if verdict == packet.IP && p.BeginsDatagram {
		packet.FirstFragments(f, func(d packet.Datagram, opened bool) { m.fragments.note(d, opened, f.Time) })
	}
	m.join(p, verdict, f.Time)
}

// join counts a frame that has been decoded into p, the next place in the batch.
func (m *Meter) join(p *packet.Packet, verdict packet.Verdict, now int64) {
	m.stats.Frames++
	if now < m.closed {
		m.stats.Late++
	}
	switch {
	case verdict == packet.NotIP:
		m.stats.NotIP++
		return
	case verdict == packet.Malformed:
		m.stats.Malformed++
		return
	case p.LaterFragment && m.fragments.ofTunnel(p, now):
		m.stats.TunnelFragments++
		return
	}
	b := &m.batch
	hash := m.hasher.Flow(p)
	if m.duplicates != nil {
		m.duplicates.Fingerprint(&m.prints[b.Len], p, hash)
	}
	b.Flows[b.Len], b.Times[b.Len] = hash, now
	b.Len++
	m.table.Expect(b)
	if b.Len == flow.BatchSize {
		m.settle()
	}
}

// settle takes the duplicates out of the batch, and brings the table up to date with the rest.
func (m *Meter) settle() {
	b := &m.batch
	m.table.ExpectRest(b)
	if m.duplicates != nil {
		m.duplicates.Warm(m.prints[:b.Len])
	}
	for i := range b.Len {
		p := &b.Packets[i]
		if m.duplicates != nil {
			if !m.duplicates.Unlike(&m.prints[i]) {
				m.settleRepeat(i)
				continue
			}
			m.duplicates.Remember(&m.prints[i], b.Times[i])
		}
		if p.LaterFragment {
			m.holdFragment(p, b.Flows[i], b.Times[i])
			continue
		}
		m.stats.count(p)
		m.table.Add(p, b.Flows[i], b.Times[i])
	}
	b.Len = 0
}

// settleRepeat takes a packet of the batch that may have been seen before.
func (m *Meter) settleRepeat(i int) {
	p, hash, now := &m.batch.Packets[i], m.batch.Flows[i], m.batch.Times[i]
	packets := m.duplicates.Count(&m.prints[i], now, func(r packet.Repeat) bool {
		return m.table.Resent(p, hash, now, r)
	})
	if packets == 0 {
		m.stats.Duplicates++
		return
	}
	m.stats.Duplicates -= uint64(packets - 1)
	m.stats.Restored += uint64(packets - 1)
	for range packets {
		if p.LaterFragment {
			m.holdFragment(p, hash, now)
			continue
		}
		m.stats.count(p)
		m.table.Add(p, hash, now)
	}
}

// Close ends the open second at end, a whole second before which the caller has
// added every frame. It fires the timers due before end, and hands over the delta
// of every flow that changed. Calls rise, and a jump of
// any length costs no more than the flows that it touches.
func (m *Meter) Close(end int64) {
	m.settle()
	m.releaseFragments(end)
	m.table.Advance(end)
	m.flush(end)
}

// Stop is Close for the second in which the input ended. It fires no timer, as
// a FIN is not unanswered just because the capture stopped.
func (m *Meter) Stop(end int64) {
	m.settle()
	m.releaseFragments(endOfInput)
	m.flush(end)
}

func (m *Meter) flush(end int64) {
	m.table.Flush()
	m.closed = end
}

// Missed says that the caller has lost frames from before end.
func (m *Meter) Missed(end int64) { m.table.Missed(end) }

// Drain empties the flow table, so that OnSession sees the sessions still in it.
func (m *Meter) Drain() {
	m.settle()
	m.releaseFragments(endOfInput)
	m.table.Drain()
}

// NextTimer returns a time no later than the next at which a delta could arise
// without another frame, or false if none can.
func (m *Meter) NextTimer() (int64, bool) {
	if held := m.fragments.held; len(held) > 0 {
		return max(held[0].time, m.closed), true
	}
	due, ok := m.table.NextTimer()
	if first := m.batch.Times[0]; m.batch.Len > 0 && (!ok || first < due) {
		return first, true
	}
	return due, ok
}

// Stats returns the counts so far. Like Add, it may hand over deltas.
func (m *Meter) Stats() Stats {
	m.settle()
	stats := m.stats
	stats.Frames -= uint64(len(m.fragments.held)) // what they are is not known yet
	stats.Flows, stats.Begun, stats.Evicted = uint64(m.table.Len()), m.table.Begun(), m.table.Evicted()
	if m.duplicates != nil {
		stats.Forgotten = m.duplicates.Forgotten()
	}
	return stats
}
