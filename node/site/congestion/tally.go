package congestion

import (
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A tally adds up the signs of one second.
type tally struct {
	rtt                             summary.Histogram // nanoseconds
	ended, unanswered, sent, resent uint64
}

func (t *tally) add(d *flow.Delta) {
	if d.HasRTT {
		t.rtt.Add(uint64(d.RTT))
	}
	t.ended += uint64(d.Ended)
	t.unanswered += uint64(d.Unanswered)
	t.sent += uint64(d.Sent)
	t.resent += uint64(d.Resent)
}

func (t *tally) evidence() [signs]Evidence {
	return [signs]Evidence{
		RTT:         trimmed(&t.rtt),
		FINNoACK:    {Sum: float64(t.unanswered), Samples: float64(t.ended)},
		Retransmits: {Sum: float64(t.resent), Samples: float64(t.sent)},
	}
}

func trimmed(rtt *summary.Histogram) Evidence {
	const millisecond = float64(time.Millisecond)
	kept := rtt.Trimmed(summary.OnePercentTrim)
	samples, deviation := float64(kept.Count), kept.Deviation/millisecond
	return Evidence{Sum: float64(kept.Sum) / millisecond, Samples: samples, Scatter: samples * deviation * deviation}
}

// Evidence is a set of samples of one sign: milliseconds for RTT, and for a
// ratio 1 for each bad outcome and 0 for each good one.
type Evidence struct {
	Sum, Samples float64
	Scatter      float64 // the variance of Sum
}

// mean is 0 without samples.
func (e Evidence) mean() float64 {
	if e.Samples == 0 {
		return 0
	}
	return e.Sum / e.Samples
}

func (e Evidence) plus(other Evidence) Evidence {
	return Evidence{e.Sum + other.Sum, e.Samples + other.Samples, e.Scatter + other.Scatter}
}
