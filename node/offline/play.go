package offline

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	second = int64(time.Second)
	minute = int64(time.Minute)

	// progressEvery is in frames, for captures whose seconds are crowded.
	progressEvery = 1 << 16
)

// A stage is a site, as a player drives it. It may work behind the player.
type stage interface {
	Add(*packet.Frame)
	Overdue(own aggregate.Tick)
	End(last aggregate.Tick)
	Tick(aggregate.Tick)
	Idle() bool
	NextTimer() (int64, bool)
	Stats() meter.Stats

	Then(func()) // runs when the site has had all that came before
	Wait()       // returns then
}

// inStep is a stage that works in the player's own goroutine.
type inStep struct{ *site.Site }

func (s inStep) Tick(tick aggregate.Tick) { s.Site.Tick(tick) }
func (inStep) Then(f func())              { f() }
func (inStep) Wait()                      {}

// A player stands in for a node's clock: it closes seconds as frames pass them.
type player struct {
	site     *site.Site // for callbacks, and for after the play
	stage    stage
	progress func(read, size int64)
	// decode, if set, takes the frames in place of the site. They hold flow exports.
	decode func(*packet.Frame)
	onTick func(end int64) // may be nil
	// ruled says that the site has rules, for which a flow must time out in its own second.
	ruled  bool
	keeper site.Keeper // the site's; it may be nil

	stream      *capture.Stream
	first, last int64 // the earliest and latest frames' times
	open        int64 // the end of the open second; 0 before the first frame
}

func newPlayer(options Options, config site.Config) (*player, error) {
	config.Window, config.KeepDuplicates, config.MaxFlows = time.Minute, options.KeepDuplicates, options.MaxFlows
	config.Judging = options.Judging
	// A site counts as silent before its first packet, so it is never warming.
	config.Since = -aggregate.MaxWindowTicks
	s, err := site.New(config)
	return &player{
		site: s, stage: inStep{s}, progress: options.Progress, ruled: config.Runner != nil, keeper: config.Keeper,
	}, err
}

// pipe makes the stage a pipeline, which the caller must release.
func (p *player) pipe(options Options, onSession func(*flow.Session)) *pipeline {
	line := startPipeline(p.site, options, onSession)
	p.stage = line
	return line
}

// play returns a nil Input if the captures could not be read at all.
func (p *player) play(ctx context.Context, paths []string) (*Input, error) {
	var err error
	p.stream, err = capture.OpenStream(ctx, paths)
	if err != nil {
		return nil, capture.Interrupted(err)
	}
	defer p.stream.Close()
	err = p.read()
	if errors.Is(err, io.EOF) {
		err = nil
	} else if p.open == 0 {
		return nil, capture.Interrupted(err)
	}
	if p.open != 0 {
		p.closeLast()
	}
	p.stage.Wait()
	if p.open != 0 && p.keeper != nil {
		p.keepDrops()
	}
	stats := p.stage.Stats()
	input := &Input{Stats: stats, First: p.first, Last: p.last, Warnings: warnings(stats, p.stream)}
	return input, capture.Interrupted(err)
}

// read goes on to the stream's first error, and leaves the last second open.
func (p *player) read() error {
	for frames := 0; ; frames++ {
		f, err := p.stream.Next()
		if err != nil {
			return err
		}
		if frames == 0 {
			p.first, p.open = f.Time, f.Time-f.Time%second+second
		}
		p.first, p.last = min(p.first, f.Time), max(p.last, f.Time)
		if f.Time >= p.open || frames%progressEvery == 0 {
			p.closeUpTo(f.Time - f.Time%second)
			if p.progress != nil {
				read, size := p.stream.Progress()
				p.stage.Then(func() { p.progress(read, size) })
			}
		}
		if p.keeper != nil && f.Time < p.open-second {
			p.stage.Overdue(tickAt(f.Time) + 1)
		}
		if p.decode != nil {
			p.decode(f)
		} else {
			p.stage.Add(f)
		}
	}
}

// closeLast closes the second in which the captures stopped. In a report, a FIN is not
// unanswered just because they did. Rules get that second whole, as from a node.
func (p *player) closeLast() {
	if !p.ruled {
		p.stage.End(tickAt(p.open))
	}
	p.stage.Tick(tickAt(p.open))
}

func tickAt(end int64) aggregate.Tick { return aggregate.Tick(end / second) }

// closeUpTo closes the seconds before start. It skips those in which nothing
// can happen, so a gap of years costs no more than one of minutes.
func (p *player) closeUpTo(start int64) {
	for p.open <= start {
		p.stage.Tick(tickAt(p.open))
		if end := p.open; p.onTick != nil {
			p.stage.Then(func() { p.onTick(end) })
		}
		next := p.open + second
		if p.idle() {
			next = max(next, p.nextBusy(start))
		}
		p.open = next
	}
}

func (p *player) idle() bool { return p.stage.Idle() && (!p.ruled || p.stage.Stats().Flows == 0) }

// nextBusy gives the start of the next second with a timer or a frame, as there is at start.
// It always stops at the end of a minute in which something happened.
func (p *player) nextBusy(start int64) int64 {
	busy := start
	if due, ok := p.stage.NextTimer(); ok {
		busy = min(busy, due-due%second)
	}
	if p.open%minute != 0 {
		busy = min(busy, p.open-p.open%minute+minute)
	}
	return busy
}
