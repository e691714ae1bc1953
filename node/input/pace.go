package input

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

const (
	// stall is the least time without a look at a pipe that may have held its writer up.
	stall = 300 * time.Millisecond
	// steadyAfter is how long frames must come with no gap over a tick's grace to be steady.
	steadyAfter = time.Second
	// patience is how long a pipe must be silent when its writer may merely be behind.
	// It is over the second for which tcpdump holds frames back by default.
	patience = 2 * time.Second
	// waryFor is how long a writer that has held a frame back is expected to do so again.
	waryFor = time.Minute
)

// pace judges what silence in a pipe means. A quiet link looks the same as a writer
// that is behind, so silence is believed at once only if nothing speaks for the
// latter: steady frames that have just stopped, a stall, or frames that came late.
//
// Silence is counted in polls, since time in which the node did not run proves nothing.
type pace struct {
	through int64 // no frame from before it is still to come
	// gap is the latest in steady frames across a stall. The writer's own buffer has
	// overflowed, or else the link fell silent just then.
	gap span

	polled        time.Time
	stalled       span
	silence, need time.Duration
	run           span // of the frames since the last gap
	waryUntil     time.Time
}

// A span lies between two times, in Unix nanoseconds.
type span struct{ from, to int64 }

func (p *pace) poll(now time.Time) {
	if !p.polled.IsZero() && now.Sub(p.polled) >= stall {
		// Stalls that follow each other before the backlog is read are one.
		if p.run.to > p.stalled.to || p.stalled.from == 0 {
			p.stalled.from = p.polled.UnixNano()
		}
		p.stalled.to, p.silence, p.need = now.UnixNano(), 0, patience
	}
	p.polled = now
}

// idle notes a poll that has brought nothing.
func (p *pace) idle(now time.Time) {
	// This poll may have been cut short by a stall, so it vouches only for the time before it.
	began := p.polled
	p.poll(now)
	p.silence += pipePoll
	p.through = 0
	if p.silence >= p.need && !began.IsZero() {
		p.through = began.Add(pipePoll - aggregate.Grace).UnixNano()
	}
}

// frame notes one that is stamped at.
func (p *pace) frame(now time.Time, at int64) {
	p.poll(now)
	age := time.Duration(now.UnixNano() - at)
	stalled := at < p.stalled.to && age < recent
	if p.silence > 0 && !stalled && aggregate.Grace < age && age < recent {
		p.waryUntil = now.Add(waryFor)
	}
	if time.Duration(at-p.run.to) > aggregate.Grace {
		acrossStall := p.run.to < p.stalled.to && p.stalled.from < at && at < p.stalled.to+int64(patience)
		if acrossStall && p.steady() {
			p.gap = span{p.run.to, at}
		} else {
			p.run.from = at
		}
	}
	p.run.to = at
	p.silence, p.need = 0, aggregate.Grace
	if stalled || p.steady() || now.Before(p.waryUntil) {
		p.need = patience
	}
}

func (p *pace) steady() bool { return time.Duration(p.run.to-p.run.from) >= steadyAfter }
