package flow

import (
	"cmp"
	"math"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// asleepAfter is the silence after which a client's radio may have to be woken, which takes up to seconds.
	asleepAfter = 5 * time.Second

	// A sample may be too long by this part of a round trip, or by leastSlack if that is more.
	slackPart  = 8
	leastSlack = 1000    // microseconds
	firstGuess = 100_000 // the round trip that is assumed until there is a floor

	gapUnit = 16             // microseconds, so that a gap of a second fits
	spoiled = math.MaxUint16 // a gap that stands for a segment whose ACK will show nothing

	// Payloads. Few paths carry less than fullPayload, and none less than leastMSS.
	leastMSS, fullPayload = 500, 1200
	leastJumbo, mostJumbo = 8800, 9000
)

// A stopwatch times one download segment at a time, until its ACK. Its times are microseconds, which wrap.
//
// A client may hold back the ACK of a lone segment, but not that of two full ones (RFC 5681, section 4.2). So a
// segment is timed together with the run that follows it, and its ACK gives a sample in two cases:
//
//   - It ends with the segment, and the run followed so closely that it cannot have been held for long.
//   - It ends within the run. Then the run drew it, and the sample begins there.
//
// An ACK that ends past the run stands in for one that was lost, on the way or by the mirror.
type stopwatch struct {
	since uint32 // when the segment passed; 0 if none is timed
	until uint32 // the number after it
	floor uint32 // the least sample of earlier deltas; 0 if there was none
	gap   uint16 // from the segment to the run, in gapUnits
	run   uint16 // bytes that followed in one burst
}

func slack(roundTrip uint32) uint32 { return max(roundTrip/slackPart, leastSlack) }

// isFull guesses whether a segment is as large as its path allows. One that is not pushed is not the end of a write.
func isFull(p *packet.Packet) bool {
	return p.Payload >= fullPayload || p.Payload >= leastMSS && p.Flags&packet.PSH == 0
}

// isSeveral guesses whether a segment is several, which the capturing host's offload has joined.
func isSeveral(p *packet.Packet) bool {
	return p.Payload >= 2*fullPayload && (p.Payload < leastJumbo || p.Payload > mostJumbo)
}

// sent takes a segment with the very next numbers, which end before end.
func (s *stopwatch) sent(p *packet.Packet, end, now uint32) {
	elapsed := now - s.since
	switch {
	case s.since == 0:
		s.start(p, end, now)
	case s.gap == spoiled:
	case s.run > 0:
		if elapsed <= uint32(s.gap)*gapUnit+slack(cmp.Or(s.floor, firstGuess)) {
			s.run = uint16(min(end-s.until, math.MaxUint16))
		}
	case isFull(p) && elapsed/gapUnit < spoiled:
		s.gap, s.run = uint16(elapsed/gapUnit), uint16(min(end-s.until, math.MaxUint16))
	default:
		s.cancel()
		s.start(p, end, now)
	}
}

func (s *stopwatch) start(p *packet.Packet, end, now uint32) {
	if !isFull(p) {
		return
	}
	s.since, s.until, s.gap, s.run = max(now, 1), end, 0, 0
	if isSeveral(p) { // it is its own run
		s.until, s.run = end-1, 1
	}
}

// cancel gives up the sample, since an ACK may now wait for a repair, or answer either of two copies (Karn's rule).
func (s *stopwatch) cancel() {
	if s.gap != spoiled {
		s.since = 0
	}
}

// suspend takes no sample until the numbers before end have been acknowledged.
func (s *stopwatch) suspend(end uint32) { s.since, s.until, s.gap, s.run = 1, end, spoiled, 0 }

// acknowledged takes the client's ACK, and returns the sample that it gives, or 0.
func (s *stopwatch) acknowledged(ack, now uint32) uint32 {
	if s.since == 0 || before(ack, s.until) {
		return 0
	}
	sample, gap, past := now-s.since, uint32(s.gap)*gapUnit, ack-s.until
	s.since, s.gap = 0, 0
	switch {
	case s.run == 0, past > uint32(s.run), !before(gap, sample):
		return 0
	case past > 0:
		return sample - gap
	case gap <= slack(sample):
		return sample
	}
	return 0
}

// timeACK takes a segment from the client that has ACK set.
func (t *tcp) timeACK(p *packet.Packet, now int64, n *news) {
	sample := t.stopwatch.acknowledged(p.Ack, microseconds(now))
	if p.ZeroWindow { // the client waits for its application, and not for the network
		t.stopwatch.cancel()
	} else if sample != 0 && (sample < n.roundTrip || n.roundTrip == 0) {
		n.roundTrip = sample
	}
}

// changePath forgets the flow's round trips, as its client is now reached in another way. A longer way is no queue.
func (t *tcp) changePath(n *news) {
	t.stopwatch.cancel()
	t.stopwatch.floor, n.roundTrip = 0, 0
}

// takeDelay gives a delta the least of its samples. A flow's first only sets its floor: it has nothing to be above.
func (s *stopwatch) takeDelay(least uint32, d *Delta) {
	if s.floor == 0 {
		s.floor = least
		return
	}
	s.floor = min(s.floor, least)
	d.Delay, d.Floor, d.HasDelay = duration(least-s.floor), duration(s.floor), true
}

func duration(microseconds uint32) time.Duration {
	return time.Duration(microseconds) * time.Microsecond
}
