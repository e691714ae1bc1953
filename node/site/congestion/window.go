package congestion

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A window holds the recent seconds that had samples.
type window struct {
	length time.Duration
	// Each sign's seconds, oldest first. Only RTT's have a Scatter.
	seconds [signs][]second
	// A FIN is known to be unanswered only FINWait after it was sent, and to be
	// answered at once. When traffic rises or falls, that lag alone moves the
	// ratio. So it is judged on matched, where an answer waits just as long.
	matched []second
	answers []second // not yet in matched
	rtt     histograms
}

type second struct {
	end int64
	Evidence
}

// push takes the tally of the second before end, and leaves it empty.
func (w *window) push(end int64, t *tally) {
	evidence := t.evidence()
	for i, e := range evidence {
		w.seconds[i] = extend(w.seconds[i], end, e)
	}
	fins := evidence[FINNoACK]
	w.answers = extend(w.answers, end+int64(flow.FINWait), Evidence{Samples: fins.Samples - fins.Sum})
	for ; len(w.answers) > 0 && w.answers[0].end <= end; w.answers = w.answers[1:] {
		w.matched = extend(w.matched, w.answers[0].end, w.answers[0].Evidence)
	}
	w.matched = extend(w.matched, end, Evidence{Sum: fins.Sum, Samples: fins.Sum})

	start, held := end-int64(w.length), len(w.seconds[RTT])
	for i := range w.seconds {
		w.seconds[i] = after(w.seconds[i], start)
	}
	w.matched = after(w.matched, start)
	var spare summary.Histogram
	for range held - len(w.seconds[RTT]) {
		spare = w.rtt.pop()
	}
	if evidence[RTT].Samples > 0 {
		w.rtt.push(t.rtt)
	}
	spare.Reset()
	*t = tally{rtt: spare}
}

func extend(seconds []second, end int64, e Evidence) []second {
	last := len(seconds) - 1
	switch {
	case e.Samples == 0:
		return seconds
	case last >= 0 && seconds[last].end == end:
		seconds[last].Evidence = seconds[last].plus(e)
		return seconds
	}
	return append(seconds, second{end, e})
}

func after(seconds []second, start int64) []second {
	for len(seconds) > 0 && seconds[0].end <= start {
		seconds = seconds[1:]
	}
	return seconds
}

func (w *window) empty() bool {
	return len(w.seconds[RTT])+len(w.seconds[FINNoACK])+len(w.seconds[Retransmits])+len(w.matched)+len(w.answers) == 0
}

// read returns the signs by their definitions, and the evidence to judge them on.
func (w *window) read() (described [signs]Sign, evidence [signs]Evidence) {
	rtt := w.rtt.sum()
	evidence = [signs]Evidence{trimmed(rtt), ratio(w.seconds[FINNoACK]), ratio(w.seconds[Retransmits])}
	for i, e := range evidence {
		described[i] = Sign{
			Name: rules[i].name, Unit: rules[i].unit, Value: e.mean(), HasValue: e.Samples > 0, Samples: uint64(e.Samples),
		}
	}
	described[RTT].Samples = rtt.All().Count // with those that were trimmed
	evidence[FINNoACK] = ratio(w.matched)
	return described, evidence
}

// ratio adds up seconds. It takes the scatter from how they differ, because
// losses come in bursts and so vary far more than tosses of a coin would.
func ratio(seconds []second) (total Evidence) {
	for _, s := range seconds {
		total = total.plus(s.Evidence)
	}
	mean := total.mean()
	for _, s := range seconds {
		excess := s.Sum - mean*s.Samples
		total.Scatter += excess * excess
	}
	return total
}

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
