package offline

import (
	"cmp"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
)

const (
	batchSize = 256 // deltas, or sessions
	// maxBatches may wait, which is a second of 16,000 active flows. Past it the meter waits.
	maxBatches = 64
)

// A pipeline is a stage on two cores. The player's goroutine follows the flows in a meter. Another
// gives their deltas to the site and closes its ticks, while the meter goes on to the next second.
// The site sees all in the same order as with a meter of its own, so no result depends on timing.
type pipeline struct {
	*meter.Meter
	site      *site.Site
	onSession func(*flow.Session)

	filling    *batch
	work, free chan *batch
	ended      bool
	busy, news bool // the last second had deltas; the open one has
}

// A batch is what the meter has given, and what is to follow that.
type batch struct {
	deltas   []flow.Delta
	sessions []flow.Session
	overdue  aggregate.Tick // the earliest, or 0
	then     func()
}

// startPipeline starts a goroutine that runs until Release. With no onSession, the site gets the deltas.
// With one, that gets the sessions, and the site stays idle.
func startPipeline(to *site.Site, options Options, onSession func(*flow.Session)) *pipeline {
	p := &pipeline{
		site: to, onSession: onSession,
		filling: &batch{}, work: make(chan *batch, maxBatches), free: make(chan *batch, maxBatches),
	}
	config := meter.Config{KeepDuplicates: options.KeepDuplicates, MaxFlows: options.MaxFlows}
	if onSession == nil {
		config.OnDelta = p.addDelta
	} else {
		config.OnSession = p.addSession
	}
	p.Meter = meter.New(config)
	go p.run()
	return p
}

func (p *pipeline) run() {
	for b := range p.work {
		for i := range b.deltas {
			p.site.AddDelta(&b.deltas[i])
		}
		for i := range b.sessions {
			p.onSession(&b.sessions[i])
		}
		if b.overdue != 0 {
			p.site.Overdue(b.overdue)
		}
		if b.then != nil {
			b.then()
		}
		*b = batch{deltas: b.deltas[:0], sessions: b.sessions[:0]}
		select {
		case p.free <- b:
		default:
		}
	}
}

func (p *pipeline) addDelta(d *flow.Delta) {
	p.filling.deltas, p.news = append(p.filling.deltas, *d), true
	if len(p.filling.deltas) == batchSize {
		p.send()
	}
}

func (p *pipeline) addSession(s *flow.Session) {
	p.filling.sessions = append(p.filling.sessions, *s)
	if len(p.filling.sessions) == batchSize {
		p.send()
	}
}

func (p *pipeline) send() {
	p.work <- p.filling
	select {
	case p.filling = <-p.free:
	default:
		p.filling = &batch{}
	}
}

func (p *pipeline) Then(f func()) {
	p.filling.then = f
	p.send()
}

func (p *pipeline) Wait() {
	done := make(chan struct{})
	p.Then(func() { close(done) })
	<-done
}

func (p *pipeline) Overdue(own aggregate.Tick) {
	p.filling.overdue = min(cmp.Or(p.filling.overdue, own), own)
}

func (p *pipeline) End(last aggregate.Tick) {
	p.ended = true
	p.Then(func() { p.site.End(last) })
}

func (p *pipeline) Tick(tick aggregate.Tick) {
	if end := tick.Time().UnixNano(); p.ended {
		p.Stop(end)
	} else {
		p.Close(end)
	}
	p.busy, p.news = p.news, false
	p.Then(func() { p.site.Tick(tick) })
}

// Idle waits for the site only after a second that gave it nothing.
func (p *pipeline) Idle() bool {
	if p.onSession != nil {
		return true
	}
	if p.busy {
		return false
	}
	p.Wait()
	return p.site.Idle()
}

// Release waits for all that is under way, and ends the goroutine.
func (p *pipeline) Release() {
	p.Wait()
	close(p.work)
}
