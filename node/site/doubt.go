package site

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/playback"
)

// lastSYN is how long after a SYN its client may send the next try.
const lastSYN = 64 * time.Second

// doubts are the bounds on what a site's input has miscounted.
type doubts struct {
	// These describe the open second.
	weights  flow.Counts
	misses   []Miss
	unplayed playback.Unplayed // no miss for a Keeper, which gets records whole

	// Any second from the open one through this may lack frames of a known number.
	droppedThrough aggregate.Tick
	dropCause      string
	verdictSpan    time.Duration // of the congestion signs
}

// A Miss is a loss of the value that specs know by this name, or of all values if it has none.
type Miss struct {
	Name string
	aggregate.Loss
	Back aggregate.Tick // it may have begun so many seconds earlier
}

// Doubt says how far the records of the open second may lie from the traffic. What was
// lost belongs to the seconds from that one to the one that ends at through.
func (s *Site) Doubt(d flow.Doubt, through aggregate.Tick) {
	through += s.Held() // so long a lost record would have been played
	if d.Unbounded != "" {
		s.Lose(through, d.Unbounded)
	}
	s.sight.doubts.take(d, through)
}

func (d *doubts) take(of flow.Doubt, through aggregate.Tick) {
	d.weights = flow.Counts{Bytes: of.Bytes.Weight, Packets: of.Packets.Weight}
	d.miss("bytes", aggregate.Loss{Through: through, Spurious: of.Bytes.Spurious, Unseen: of.Bytes.Unseen})
	for _, value := range []string{"packets", "flows"} {
		d.miss(value, aggregate.Loss{Through: through, Spurious: of.Packets.Spurious, Unseen: of.Packets.Unseen})
	}
}

// DropFrames says that so many frames, of at most the given IP length, were lost in the seconds
// from the open one to the one that ends at through. It widens the counts that a frame changes
// by a known amount. The site is missing from the metrics of all others.
func (s *Site) DropFrames(frames, largest uint64, through aggregate.Tick, cause string) {
	s.Drop(frames)
	d := &s.sight.doubts
	d.droppedThrough, d.dropCause, d.verdictSpan = max(d.droppedThrough, through), cause, s.config.Window
	d.miss("bytes", aggregate.Loss{Through: through, Lost: frames * largest})
	for _, value := range []string{"packets", "flows", "sent", "sessions"} {
		d.miss(value, aggregate.Loss{Through: through, Lost: frames})
	}
	d.miss("flows", aggregate.Loss{Through: after(through, flow.IdleTimeout), Spurious: frames}) // they begin late
	// A session counts late if its SYN is sent again, or if it must time out for want of its end.
	d.miss("sessions", aggregate.Loss{Through: after(through, lastSYN), Spurious: frames})
	for _, value := range []string{"ended", "unanswered"} {
		d.miss(value, aggregate.Loss{Through: after(through, flow.EstablishedTimeout), Lost: frames, Spurious: frames})
	}
}

// Drops says why the site is missing from the signs of congestion at tick, if dropped frames are why.
func (s *Site) Drops(tick aggregate.Tick) string {
	d := &s.sight.doubts
	if d.droppedThrough == 0 || tick >= after(d.droppedThrough, s.config.Window+flow.FINWait) {
		return ""
	}
	return d.dropCause + "; ranges of traffic allow for them, but the signs of congestion are missing for a window"
}

func after(tick aggregate.Tick, span time.Duration) aggregate.Tick {
	return tick + tickThrough(int64(span))
}

func (d *doubts) miss(value string, loss aggregate.Loss) {
	d.misses = append(d.misses, Miss{Name: value, Loss: loss})
}

// widen tells a window of the second that ends at tick.
func (d *doubts) widen(w *aggregate.Window, tick aggregate.Tick) {
	for i, value := range w.Spec().Values {
		if of := directedValues[value]; of != nil && of(d.weights) > 0 {
			w.Sample(i, of(d.weights))
		}
		for _, m := range d.misses {
			if m.Name == value {
				m.Value = i
				w.Miss(m.Loss)
			}
		}
		switch value {
		case "bytes":
			w.Miss(aggregate.Loss{Value: i, Through: tick, Unseen: d.unplayed.Bytes})
		case "packets":
			w.Miss(aggregate.Loss{Value: i, Through: tick, Unseen: d.unplayed.Packets})
		}
		if d.droppedThrough != 0 && d.spoils(value, tick) {
			w.Lose()
		}
	}
	spoilt := func(band aggregate.Band) bool { return d.spoils(band.Name, tick) }
	if d.droppedThrough != 0 && w.Spec().KeyRatio && slices.ContainsFunc(w.Spec().Bands, spoilt) {
		w.Lose()
	}
}

// spoils reports whether dropped frames may have changed a value of that second by an unknown amount.
func (d *doubts) spoils(value string, tick aggregate.Tick) bool {
	switch value {
	case "bytes", "packets", "sent", "sessions":
		return false
	case "ended", "unanswered": // no FIN that was waiting for its answer can be judged
		return tick <= after(d.droppedThrough, flow.FINWait)
	case "severity": // a gauge, which is judged from a whole window
		return tick < after(d.droppedThrough, d.verdictSpan)
	}
	// One lost ACK can make any number of probes pass for retransmissions, or a round trip any length.
	return tick <= d.droppedThrough
}

func (d *doubts) nextSecond() { d.weights, d.misses = flow.Counts{}, d.misses[:0] }
