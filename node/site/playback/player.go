package playback

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

const (
	// Margin is how much later than its first a flow's records may come, and leave no dip.
	Margin = 3 * time.Second
	// DefaultLimit is the most records that are played at once, unless Player.Limit says otherwise.
	DefaultLimit = 1 << 22

	second  = int64(time.Second)
	margin  = int64(Margin)
	longest = int64(flow.LongestTimeout)
)

// A Player plays the flow records of one site. The zero value is ready, and has always listened.
type Player struct {
	// Since is the time from which every record has been added. It may rise.
	Since int64
	Limit int // 0 is DefaultLimit
	Turns int // 0 is DefaultTurns

	pieces []piece
	chains map[uint64]chain
	skips  map[uint64]int64 // the flows whose inherited piece is to stop early, and when
	played int64            // the end of the last second
	open   Second           // as far as Add knows it
	part   flow.Delta       // at hand

	turns    turns
	timeouts timeouts
	waits    peak // in seconds, from a packet to the arrival of its record
	silence  silence
}

// A Second describes the records that counted in one, or were being played.
type Second struct {
	// Lag is the most seconds by which traffic counted after the second in which it passed.
	// It is no less than exporters have lately held any, since they may be holding some now.
	Lag uint64
	// Longest is the longest of their spans, in whole seconds.
	Longest time.Duration
	// Sampled and LacksPackets are true if they are of any record.
	Sampled, LacksPackets bool
	// Dropped is the packets that will not be played, of records that span absurd times.
	Dropped uint64
	// Unplayed is this second's share of those, if all had passed within the longest timeout.
	Unplayed Unplayed
}

// Unplayed is traffic that may have passed in a second, and is in none of its parts.
type Unplayed struct{ Bytes, Packets precision.Estimate }

func (s *Second) note(lag uint64, span time.Duration, sampled, lacksPackets bool) {
	s.Lag = max(s.Lag, lag)
	s.Longest = max(s.Longest, span)
	s.Sampled = s.Sampled || sampled
	s.LacksPackets = s.LacksPackets || lacksPackets
}

// An Outcome says what Add did with a record.
type Outcome uint8

const (
	// Playing says that Play will hand the record out.
	Playing Outcome = iota
	// AtOnce says that the record is short, and is for the caller to count now.
	AtOnce
	// Full is AtOnce for a record that found no room. The seconds from now until its span
	// and the Margin have passed are then miscounted.
	Full
)

// Add takes a record that has arrived in the open second, or before it.
func (p *Player) Add(r *flow.Record) Outcome {
	p.waits.note(r.Arrived/second - max(r.Start(), r.Arrived-longest, p.Since)/second)
	short := r.Duration < flow.ShortSpan
	if short && (len(p.chains) == 0 || r.Duration == 0 && r.Stamp == 0) {
		return p.pass(r, AtOnce)
	}
	key := keyOf(r)
	c, chained := p.chains[key]
	if short && !chained {
		return p.pass(r, AtOnce)
	}
	if len(p.pieces) >= cmp.Or(p.Limit, DefaultLimit) {
		return p.pass(r, Full)
	}
	if p.chains == nil {
		p.chains, p.skips = map[uint64]chain{}, map[uint64]int64{}
	}

	now, span := max(r.Arrived, p.played), min(int64(r.Duration), longest)
	old := min(p.Since-r.End(), 0) + span // how much of the span came before Since
	inherited := !chained && !r.Continues && old > 0
	start, stretch := now+margin, int64(0)
	if chained {
		p.follow(&c, key, r, now, span)
		start, stretch = c.place(r, now, span)
	}
	stop := start + max(span+stretch, 1)
	next := chain{until: stop, longest: max(c.longest, span), stamp: r.Stamp}
	if inherited {
		next.old = old
	}
	if stop >= c.until {
		p.chains[key] = next
	}
	p.timeouts.note(span, inherited, r.Continues)
	p.silence.note(p.timeouts.cut(span) || chained)
	p.push(r, piece{
		start: start, stop: stop, length: max(stop-start, int64(r.Duration)), flow: key, inherited: inherited,
		lag: uint16(min((stop-r.End()+second-1)/second, 1<<16-1)), span: uint16(span / second), running: r.Running,
	})
	return Playing
}

// pass notes a record that is not played.
func (p *Player) pass(r *flow.Record, outcome Outcome) Outcome {
	lag := r.Arrived/second - r.Start()/second
	p.open.note(uint64(max(lag, 0)), 0, r.Sampled, r.LacksPackets)
	p.silence.note(false)
	return outcome
}

// follow deals with a flow's first record, if r shows that it began with the flow itself.
func (p *Player) follow(c *chain, key uint64, r *flow.Record, now, span int64) {
	if !r.Continues || c.old == 0 {
		return
	}
	// Its counters may have been of the last timeout alone, and so have been played too thinly.
	thin := c.longest > span+margin
	skipped := c.skipOld(now, span)
	if skipped {
		p.skips[key] = c.until
	}
	if thin {
		p.timeouts.thinUntil = max(p.timeouts.thinUntil, c.until)
	}
}

// push fills a piece with the record's traffic.
func (p *Player) push(r *flow.Record, next piece) {
	next.label, next.sampled, next.lacksPackets = labelOf(&r.Delta), r.Sampled, r.LacksPackets
	next.played = next.start
	next.counts = [2]flow.Counts{r.Up, r.Down}
	next.variances = [2]flow.Variance{r.UpVariance, r.DownVariance}
	for _, counts := range next.counts {
		p.open.Dropped += counts.Between(next.stop-next.start, next.length, next.length).Packets
	}
	p.pieces = append(p.pieces, next)
}

// Play closes the second that ends at end, with any that were skipped, and calls each with
// every record's part of it. The delta is valid only during the call.
func (p *Player) Play(end int64, each func(*flow.Delta)) Second {
	closed, bytes := p.open, uint64(0)
	p.turns.next(len(p.chains), cmp.Or(p.Turns, DefaultTurns))
	p.forget(end)
	closed.Lag = max(closed.Lag, uint64(p.waits.most()))
	for i := 0; i < len(p.pieces); {
		at := &p.pieces[i]
		if at.inherited && len(p.skips) > 0 {
			at.stop = cmp.Or(p.skips[at.flow], at.stop)
		}
		waited := max(p.played-at.played+second-1, 0) / second
		closed.note(uint64(at.lag)+uint64(waited), at.spanned(), at.sampled, at.lacksPackets)
		if p.turns.waits(at) {
			i++
			continue
		}
		if at.spanned() == flow.LongestTimeout && !at.running {
			at.addUnplayed(&closed.Unplayed, at.played, end)
		}
		hasPart := at.part(&p.part, at.played, end)
		at.played = max(at.played, end)
		if hasPart {
			bytes += p.part.Up.Bytes + p.part.Down.Bytes
			each(&p.part)
		}
		if at.stop > end {
			i++
		} else {
			p.remove(i)
		}
	}
	clear(p.skips)
	p.turns.close(bytes)
	p.played, p.open = end, Second{}
	p.silence.closeSecond(end)
	p.shrink()
	return closed
}

// remove puts the last piece in the place of one that has been played.
func (p *Player) remove(i int) {
	done, last := &p.pieces[i], len(p.pieces)-1
	if p.chains[done.flow].until == done.stop {
		delete(p.chains, done.flow)
	}
	*done = p.pieces[last]
	p.pieces = p.pieces[:last]
}

// shrink gives back the memory of a flood.
func (p *Player) shrink() {
	const least = 1 << 12
	if cap(p.pieces) < least || len(p.pieces) > cap(p.pieces)/8 {
		return
	}
	p.pieces = slices.Clone(p.pieces)
	chains := make(map[uint64]chain, len(p.chains))
	maps.Copy(chains, p.chains)
	p.chains = chains
}

// Len is the number of records that are being played, or wait for their turn.
func (p *Player) Len() int { return len(p.pieces) }
