package netflow

import (
	"time"

	"github.com/treeline-net/treeline/precision"
)

// Sequence numbers tell how many datagrams or records were lost, but not what they held.
// That is bounded from the datagrams that the same stream has sent lately. The unit is the
// datagram, since an exporter's largest flows often time out together.
//
// Sizes have a heavy tail, so a lost datagram may well be larger than any that was seen.
// Of N known ones, let the largest be M. With a tail as heavy as any that has a mean, one of
// n lost datagrams exceeds c x M with a chance of n / (N x c). So on top of the usual margins,
// each lost datagram adds M / (N x tailRisk). The more that are known, the less that is.
//
// Links and timeouts cut most tails short, which shows as a crowd of datagrams nearly as large
// as M. So in place of M stands its lead over the last of the few largest. In a heavy tail that
// is nearly all of M.
const (
	tailRisk   = (1 - precision.Confidence) / 2
	fewLargest = 8

	// A history keeps at least the datagrams of recentPast, and at least leastKept of them.
	recentPast = int64(5 * time.Minute)
	leastKept  = 256
	// leastKnown is how many records must be known before any loss is bounded.
	leastKnown = 100
	// latest is how many datagrams give the present mean, which rises with the traffic.
	latest = 32

	// Over fewLost datagrams are no longer like the others, if they are over mostLost
	// of those that came, or if nothing came for as long as an outage.
	fewLost  = 8
	mostLost = 0.25
	outage   = int64(10 * time.Second)

	// A stream that has sent for steadyAfter is overdue after twice its longest pause, and
	// at least leastOverdue. For recentPast, what it would have sent may then be lost.
	leastOverdue = int64(2 * time.Second)

	longestPlay = 31 * time.Minute
)

// sizes sums up one value of some datagrams.
type sizes struct {
	sum, squares float64
	largest      [fewLargest]float64 // rising
}

func (s *sizes) add(size float64) {
	s.sum += size
	s.squares += size * size
	s.rank(size)
}

func (s *sizes) rank(size float64) {
	for i := 0; i < fewLargest && size > s.largest[i]; i++ {
		s.largest[max(i-1, 0)], s.largest[i] = s.largest[i], size
	}
}

func (s sizes) plus(other sizes) sizes {
	s.sum += other.sum
	s.squares += other.squares
	for _, size := range other.largest {
		s.rank(size)
	}
	return s
}

// estimate is of so many lost datagrams, if s is of so many known ones.
func (s sizes) estimate(lost, known, present float64) precision.Estimate {
	mean, largest := s.sum/known, s.largest[fewLargest-1]
	beyond := (largest - s.largest[0]) / (known * tailRisk)
	return precision.Estimate{
		Mean:     lost * (max(mean, present) + beyond),
		Variance: lost * max(s.squares/known, present*present),
		Largest:  largest,
	}
}

// A load is the scaled traffic that a datagram tells of.
type load struct{ bytes, packets float64 }

// A stretch is the datagrams of some minutes.
type stretch struct {
	datagrams, records float64
	bytes, packets     sizes
	lost               float64 // datagrams
	began, pause       int64   // the longest between two in a row
}

// A history is what is known of recent datagrams.
type history struct {
	newer, older stretch
	present      load // the mean of the latest
}

func (h *history) add(l load, records uint32, now int64) {
	s := &h.newer
	if s.datagrams >= leastKept && now-s.began > recentPast {
		h.older, h.newer = h.newer, stretch{}
	}
	if s.datagrams == 0 {
		s.began = now
	}
	s.datagrams++
	s.records += float64(records)
	s.bytes.add(l.bytes)
	s.packets.add(l.packets)
	h.present.bytes += (l.bytes - h.present.bytes) / latest
	h.present.packets += (l.packets - h.present.packets) / latest
}

func (h *history) known() stretch {
	a, b := &h.older, &h.newer
	if a.datagrams == 0 {
		return *b
	}
	return stretch{
		datagrams: a.datagrams + b.datagrams, records: a.records + b.records,
		bytes: a.bytes.plus(b.bytes), packets: a.packets.plus(b.packets),
		lost: a.lost + b.lost, began: a.began, pause: max(a.pause, b.pause),
	}
}

// lose notes lost datagrams. If they are not like those that came, it says why.
func (h *history) lose(datagrams float64) (why string) {
	known := h.known()
	// One great loss must not make each small one after it too much.
	h.newer.lost += min(datagrams, fewLost+known.datagrams*mostLost/4)
	if all := known.lost + datagrams; all > fewLost && all > mostLost*known.datagrams {
		return "too many to bound"
	}
	return ""
}

// estimate adds to the doubt what so many datagrams may have held. It reports
// whether enough is known for that.
func (d *Decoder) estimate(h *history, datagrams float64) bool {
	known := h.known()
	if known.datagrams == 0 {
		return false
	}
	bytes, packets := &d.doubt.Bytes.Unseen, &d.doubt.Packets.Unseen
	*bytes = bytes.Add(known.bytes.estimate(datagrams, known.datagrams, h.present.bytes))
	*packets = packets.Add(known.packets.estimate(datagrams, known.datagrams, h.present.packets))
	return known.records >= leastKnown
}

const tooFewKnown = "and too few records are known to bound them"

// loseAny bounds datagrams that may have been any exporter's.
func (d *Decoder) loseAny(datagrams uint64, what string) {
	if datagrams == 0 {
		return
	}
	why := d.history.lose(float64(datagrams))
	enough := d.estimate(&d.history, float64(datagrams))
	if why == "" && !enough {
		why = tooFewKnown
	}
	if why != "" {
		d.giveUp("%s, %s", what, why)
	}
}

// boundLoss is for the numbers that a stream has skipped since the last call. It cannot
// wait to see whether they are only late, as the second is closing.
func (d *Decoder) boundLoss(q *sequence, now int64) {
	numbers, afterOutage := q.takeSkipped()
	known := q.history.known()
	lost := float64(numbers)
	if q.by != datagrams {
		lost *= max(known.datagrams, 1) / max(known.records, 1)
	}
	var why string
	switch {
	case numbers == 0:
	case afterOutage && lost > fewLost:
		why = "in an outage"
	default:
		why = q.history.lose(lost)
	}
	if q.makesUp { // its later samples stand in for those
		lost = 0
	}
	lost += d.overdue(q, &known, now)
	// A stream that loses some may have lost its latest, which only the next will show.
	lossy := known.lost > 0 && now-q.heard < recentPast && d.config.Live
	if why == "" && (lost > 0 || lossy) {
		enough := d.estimate(&q.history, lost)
		if lost > 0 && !enough {
			why = tooFewKnown
		}
	}
	if why != "" {
		d.giveUp("exports of %v were lost, %s", q.from.address, why)
	}
}

// overdue is how many datagrams a steady stream has failed to send since the last call.
// Its router may be idle, or its path may be down.
func (d *Decoder) overdue(q *sequence, known *stretch, now int64) float64 {
	silence, heardFor := now-q.heard, q.heard-known.began
	steady := heardFor >= steadyAfter && known.records >= leastKnown
	if !d.config.Live || !steady || silence <= max(2*known.pause, leastOverdue) || silence > recentPast {
		return 0
	}
	since := max(q.heard, q.excused)
	q.excused = now
	return known.datagrams * float64(now-since) / float64(heardFor)
}

// takeSkipped returns the numbers that have not come, and have not been bounded yet.
func (q *sequence) takeSkipped() (numbers uint64, afterOutage bool) {
	for i := range q.gaps {
		q.owe(&q.gaps[i])
	}
	numbers, afterOutage = q.owed, q.afterOutage
	q.owed, q.afterOutage = 0, false
	return numbers, afterOutage
}

func (q *sequence) owe(g *gap) {
	if g.state != earlier && !g.bounded {
		g.bounded = true
		q.owed += uint64(g.size())
	}
}

// remember adds the datagram at hand, once it has been read, to the histories.
func (d *Decoder) remember() {
	if q := d.from.sequences[d.stream]; q != nil {
		q.history.add(d.load, d.position.records, d.now)
	}
	d.history.add(d.load, d.position.records, d.now)
}
