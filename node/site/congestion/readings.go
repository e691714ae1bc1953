package congestion

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A reading is some samples of one sign: milliseconds for a time, and for a
// ratio 1 for each bad outcome and 0 for each good one.
type reading struct{ sum, samples float32 }

func (r *reading) add(value float64, samples uint32) {
	r.sum += float32(value * float64(samples))
	r.samples += float32(samples)
}

// value is 0 without samples.
func (r reading) value() float64 {
	if r.samples == 0 {
		return 0
	}
	return float64(r.sum) / float64(r.samples)
}

// readings gives the site's signs by their definitions, over all samples of a window that slides
// by the second. They are reported, and not judged: one client can move them at will.
type readings struct {
	length  time.Duration
	open    second
	seconds []second // those in the window that had samples, oldest first
	// A handshake's RTT is a trimmed mean, which takes a histogram.
	rtt, quic trimmedWindow
	signs     [voted]exact // as of the last close
}

type second struct {
	end           int64
	sums, samples [voted]uint64 // sums of times are in nanoseconds
}

type exact struct {
	reading
	value   float64
	samples uint64
}

func (r *readings) add(d *flow.Delta) {
	sums, samples := &r.open.sums, &r.open.samples
	if d.HasRTT {
		r.rtt.open.Add(uint64(d.RTT))
		samples[RTT]++
	}
	if d.HasQUICRTT {
		r.quic.open.Add(uint64(d.QUICRTT))
		samples[QUICRTT]++
	}
	if d.HasDelay {
		sums[Delay] += uint64(d.Delay)
		samples[Delay]++
	}
	sums[FINNoACK] += uint64(d.Unanswered)
	samples[FINNoACK] += uint64(d.Ended)
	sums[Retransmits] += uint64(d.Resent)
	samples[Retransmits] += uint64(d.Sent)
}

func (r *readings) empty() bool { return len(r.seconds) == 0 }

// close makes the open second the one before end.
func (r *readings) close(end int64) {
	if r.open.samples != [voted]uint64{} {
		r.open.end = end
		r.seconds = append(r.seconds, r.open)
		r.rtt.push()
		r.quic.push()
		r.open = second{}
	}
	for ; len(r.seconds) > 0 && r.seconds[0].end <= end-int64(r.length); r.seconds = r.seconds[1:] {
		r.rtt.pop()
		r.quic.pop()
	}
	for i := range r.signs {
		var sum, samples uint64
		for n := range r.seconds {
			sum += r.seconds[n].sums[i]
			samples += r.seconds[n].samples[i]
		}
		value := 0.0
		switch {
		case samples == 0:
		case i == RTT:
			value = r.rtt.mean()
		case i == QUICRTT:
			value = r.quic.mean()
		default:
			value = float64(sum) / float64(samples)
		}
		if rules[i].isTime() {
			value /= float64(time.Millisecond)
		}
		r.signs[i] = exact{reading{float32(value * float64(samples)), float32(samples)}, value, samples}
	}
}

// A trimmedWindow is a histogram for each second.
type trimmedWindow struct {
	open   summary.Histogram
	closed histograms
}

func (w *trimmedWindow) push() {
	w.closed.push(w.open)
	w.open = summary.Histogram{}
}

func (w *trimmedWindow) pop() {
	w.open = w.closed.pop()
	w.open.Reset()
}

func (w *trimmedWindow) mean() float64 { return w.closed.sum().Trimmed(summary.OnePercentTrim).Mean() }

// histograms is a queue that can add up its members in a few merges, however
// many they are: the two-stack way to aggregate a sliding window.
type histograms struct {
	newer    []summary.Histogram // oldest first
	newerSum summary.Histogram
	older    []summary.Histogram // oldest last; each includes all before it
	total    summary.Histogram
	current  bool // total is up to date
}

func (q *histograms) push(h summary.Histogram) {
	q.newer = append(q.newer, h)
	q.newerSum.Merge(&h)
	if q.current {
		q.total.Merge(&h)
	}
}

// pop drops the oldest member, and returns its memory for reuse.
func (q *histograms) pop() summary.Histogram {
	if len(q.older) == 0 {
		q.older, q.newer = q.newer, q.older
		q.newerSum.Reset()
		slices.Reverse(q.older)
		for i := 1; i < len(q.older); i++ {
			q.older[i].Merge(&q.older[i-1])
		}
	}
	last := len(q.older) - 1
	oldest := q.older[last]
	q.older, q.current = slices.Delete(q.older, last, last+1), false
	return oldest
}

func (q *histograms) sum() *summary.Histogram {
	if !q.current {
		q.total.Reset()
		if len(q.older) > 0 {
			q.total.Merge(&q.older[len(q.older)-1])
		}
		q.total.Merge(&q.newerSum)
		q.current = true
	}
	return &q.total
}
