package congestion

import (
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// A Detector turns a site's deltas into its Status.
//
// It learns from whole windows, one after another. Trouble takes a while to
// show, so a window is learnt only when the one after it was calm too. A sign
// with no baseline cannot wait for that, and learns its first window at once.
type Detector struct {
	open      tally // of the second that has not closed
	window    window
	baselines Baselines
	levels    [signs]level
	status    Status
	// resumed is set until the window is full, if a sign was raised at the start. In a few
	// seconds of samples none stands out from the noise, which is no recovery.
	resumed bool

	lessonAt  int64           // when the window to learn next is complete; 0 before any sample
	troubled  bool            // a sign was raised during that window
	candidate [signs]Evidence // the window before it, if that was calm
}

// NewDetector returns a detector that judges a window of the given whole
// seconds. It starts from baselines, which may be the zero value.
func NewDetector(length time.Duration, baselines Baselines) *Detector {
	d := &Detector{window: window{length: length}, baselines: baselines}
	for i, b := range baselines {
		if b.RaisedSince != 0 {
			d.troubled, d.resumed = true, true
		}
		d.status.Signs[i] = Sign{Name: rules[i].name, Unit: rules[i].unit}
		d.describeBaseline(i)
	}
	return d
}

// Add counts a delta in the open second.
func (d *Detector) Add(delta *flow.Delta) { d.open.add(delta) }

// Close makes the open second the one before end, and judges the window that
// ends there. Calls rise by whole seconds, and may jump.
func (d *Detector) Close(end int64) {
	d.window.push(end, &d.open)
	var evidence [signs]Evidence
	d.status.Signs, evidence = d.window.read()
	for i := range signs {
		d.judge(i, evidence[i], end)
	}
	for i, b := range d.baselines {
		if d.levels[i] > calm && end-b.RaisedSince >= int64(relearnAfter) {
			d.Relearn()
			break
		}
	}
	d.learn(evidence, end)
	for i := range signs {
		d.describeBaseline(i)
		d.status.Signs[i].Raised = d.levels[i] > calm
	}
	d.status.State = d.state(evidence)
}

// Status is as of the last Close.
func (d *Detector) Status() Status { return d.status }

// Idle reports whether Close can change nothing until another delta is added.
func (d *Detector) Idle() bool { return d.window.empty() }

// Baselines returns what has been learnt.
func (d *Detector) Baselines() Baselines { return d.baselines }

// Relearn forgets the baselines. The status shows it from the next Close.
func (d *Detector) Relearn() {
	d.baselines, d.levels, d.candidate = Baselines{}, [signs]level{}, [signs]Evidence{}
	d.lessonAt, d.troubled, d.resumed = 0, false, false
}

func (d *Detector) hasBaseline(i int) bool { return d.baselines[i].Samples >= rules[i].enough }

func (d *Detector) describeBaseline(i int) {
	if d.hasBaseline(i) {
		d.status.Signs[i].Baseline, d.status.Signs[i].HasBaseline = d.baselines[i].mean(), true
	}
}

// canJudge asks only half the samples of a raised sign, lest it flap at the limit.
func (d *Detector) canJudge(i int, now Evidence) bool {
	return now.Samples >= rules[i].enough || d.levels[i] > calm && now.Samples >= rules[i].enough/2
}

func (d *Detector) judge(i int, now Evidence, end int64) {
	baseline := &d.baselines[i]
	if !d.hasBaseline(i) || !d.canJudge(i, now) {
		// RaisedSince stands: a quiet night does not show that the trouble is over.
		d.levels[i] = calm
		return
	}
	next := rules[i].level(d.levels[i], now.mean(), baseline.mean())
	if next == calm {
		baseline.RaisedSince = 0
	} else if d.levels[i] == calm && !d.beyondNoise(i, now) {
		next = calm
	}
	d.levels[i] = next
	if next > calm {
		d.troubled = true
		if baseline.RaisedSince == 0 {
			baseline.RaisedSince = end
		}
	}
}

func (d *Detector) beyondNoise(i int, now Evidence) bool {
	if now.mean() <= d.baselines[i].usualHigh() {
		return false
	}
	baseline := d.baselines[i].Evidence
	if i != RTT {
		return ratiosDiffer(now, baseline)
	}
	return meansDiffer(now, baseline) && lasts(d.window.seconds[RTT], int(d.window.length/time.Second), baseline.mean())
}

func (d *Detector) learn(evidence [signs]Evidence, end int64) {
	length := d.window.length
	if d.lessonAt == 0 {
		if d.window.empty() {
			return
		}
		d.lessonAt = end + int64(length-time.Second)
	}
	if end < d.lessonAt {
		return
	}
	for i, now := range evidence {
		baseline, confirmed := &d.baselines[i], d.candidate[i]
		d.candidate[i] = Evidence{}
		switch {
		case d.troubled:
		case !d.hasBaseline(i):
			baseline.learn(now, 0)
		default:
			baseline.learn(confirmed, length)
			d.candidate[i] = now
		}
	}
	d.lessonAt, d.troubled, d.resumed = end+int64(length), false, false
	if d.window.empty() {
		d.lessonAt = 0
	}
}

func (d *Detector) state(evidence [signs]Evidence) State {
	state, weight := NoData, level(0)
	learnt := d.hasBaseline(RTT) || d.hasBaseline(FINNoACK) || d.hasBaseline(Retransmits)
	for i, now := range evidence {
		weight += d.levels[i]
		switch {
		case d.hasBaseline(i) && d.canJudge(i, now):
			state = Normal
		case d.canJudge(i, now), !learnt && d.status.Signs[i].HasValue:
			state = max(state, Learning)
		}
	}
	switch {
	case weight >= severe: // one severe sign, or two raised ones
		return Congested
	case weight == raised:
		return Warning
	case d.resumed:
		return NoData
	}
	return state
}
