// Package offline computes what the analyze, sessions and rules commands print, by
// playing captures through a meter as fast as they can be read.
package offline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/treeline-net/treeline/node/input/capture"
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

// Options are common to Analyze and Sessions.
type Options struct {
	KeepDuplicates bool
	MaxFlows       int // 0 is flow.DefaultLimit
	// Progress, if set, is called now and then with the bytes read and the
	// size of the files, which is 0 if it cannot be known.
	Progress func(read, size int64)
}

// An Input describes what was read.
type Input struct {
	meter.Stats
	First, Last int64 // the earliest and latest frames' times, if there were Frames
	Warnings    []string
}

// Sessions calls each for every TCP session in the captures, as it leaves the
// flow table, and stops at its first error. The session is valid only during the call.
//
// The Input is nil if the captures could not be read at all. With any other
// error, the results stand for the frames before it.
func Sessions(ctx context.Context, paths []string, options Options, each func(*flow.Session) error) (*Input, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refused error
	m := newMeter(options, meter.Config{OnSession: func(s *flow.Session) {
		if refused == nil {
			if refused = each(s); refused != nil {
				stop()
			}
		}
	}})
	input, err := newPlayer(options, m).play(ctx, paths)
	m.Drain()
	if refused != nil {
		return nil, refused
	}
	return input, err
}

// A player stands in for a node's clock: it closes seconds as frames pass them.
type player struct {
	meter    played
	progress func(read, size int64)
	onClose  func(end int64)
	open     int64 // the end of the open second; 0 before the first frame
}

// played is a meter.Meter, or something built around one.
type played interface {
	Add(*packet.Frame)
	Close(end int64)
	Stop(end int64)
	Idle() bool
	NextTimer() (int64, bool)
	Stats() meter.Stats
}

func newMeter(options Options, config meter.Config) *meter.Meter {
	config.Window, config.KeepDuplicates, config.MaxFlows = time.Minute, options.KeepDuplicates, options.MaxFlows
	return meter.New(config)
}

func newPlayer(options Options, m played) *player {
	return &player{meter: m, progress: options.Progress, onClose: func(int64) {}}
}

func (p *player) play(ctx context.Context, paths []string) (*Input, error) {
	stream, err := capture.OpenStream(ctx, paths)
	if err != nil {
		return nil, capture.Interrupted(err)
	}
	defer stream.Close()
	input := &Input{}
	var f *packet.Frame
	for frames := 0; ; frames++ {
		if f, err = stream.Next(); err != nil {
			break
		}
		if frames == 0 {
			input.First, p.open = f.Time, f.Time-f.Time%second+second
		}
		input.First, input.Last = min(input.First, f.Time), max(input.Last, f.Time)
		if f.Time >= p.open || frames%progressEvery == 0 {
			p.closeUpTo(f.Time - f.Time%second)
			if p.progress != nil {
				p.progress(stream.Progress())
			}
		}
		p.meter.Add(f)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	} else if p.open == 0 {
		return nil, capture.Interrupted(err)
	}
	p.meter.Stop(p.open)
	input.Stats = p.meter.Stats()
	input.Warnings = warnings(input.Stats, stream)
	return input, capture.Interrupted(err)
}

// closeUpTo closes the seconds before start. It skips those in which nothing
// can happen, so a gap of years costs no more than one of minutes. It always
// stops at the end of a minute in which something did.
func (p *player) closeUpTo(start int64) {
	for p.open <= start {
		p.meter.Close(p.open)
		p.onClose(p.open)
		next := p.open + second
		if p.meter.Idle() {
			busy := start // the start of the next second with a frame or a timer
			if due, ok := p.meter.NextTimer(); ok {
				busy = min(busy, due-due%second)
			}
			if p.open%minute != 0 {
				busy = min(busy, p.open-p.open%minute+minute)
			}
			next = max(next, busy)
		}
		p.open = next
	}
}

// warnings names whatever makes the results less than the whole truth.
func warnings(stats meter.Stats, stream *capture.Stream) []string {
	lines := []string{}
	for _, err := range stream.CutShort() {
		lines = append(lines, fmt.Sprintf("%v; the results cover the frames before the cut", err))
	}
	flaws := stream.Flaws()
	if flaws.Drops.Frames > 0 {
		lines = append(lines, fmt.Sprintf("frames that the capture says it dropped: %d; they are in no count; see treeline doctor", flaws.Drops.Frames))
	}
	if flaws.Undated > 0 {
		lines = append(lines, fmt.Sprintf("frames dated outside the years 1970 to 2242: %d; each takes the time of the one before it; check the capturing machine's clock", flaws.Undated))
	}
	if stats.Evicted > 0 {
		lines = append(lines, fmt.Sprintf("flows evicted from a full table: %d; their bytes count, but sessions may be split; raise --max-flows", stats.Evicted))
	}
	if stats.Forgotten > 0 {
		lines = append(lines, "packets came too densely for the duplicate filter, so some copies may be counted; check the capture's timestamps")
	}
	if stats.Late > 0 {
		lines = append(lines, fmt.Sprintf("frames out of time order: %d; each counts in the latest second before it in the file; sort them with reordercap", stats.Late))
	}
	return lines
}
