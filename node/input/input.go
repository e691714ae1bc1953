// Package input brings a site its traffic: from a capture file, a pipe, interfaces or flow
// exports. It owns the files and sockets, and decides when a second is complete.
//
// An Input pushes frames and flow records into a site.Site, and tells it what could not
// be seen. It never closes a tick itself, and knows nothing of metrics, rules or peers.
// Fill reads in capture time, and a Player by the wall clock.
package input

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
)

// errIdle says that a source has no frame just now.
var errIdle = errors.New("no frame yet")

type source interface {
	Next(*packet.Frame) error
	Close() error
}

// A tap is a source that may fall silent while its traffic goes on, and knows what it has missed.
type tap interface {
	// through gives a time before which no frame is still to come. It is for after errIdle.
	through() int64
	// look tells the site what was missed in the second that ends at tick. If that
	// was everything, it says why.
	look(to *site.Site, tick aggregate.Tick) (blind string)
}

// An Input is a site's frames, and how far they have been read. One goroutine
// uses it. The zero Input is that of a site with no feed.
type Input struct {
	// Name is for people. It is empty if there is no input.
	Name string
	// Start is when a live input began.
	Start time.Time

	source source
	// captured decodes a source whose frames are those of flow exports. It is nil for any other.
	captured *Exports
	// tap marks the output of a running capture, whose end is a loss of sight.
	tap    bool
	shards int
	blind  string // why the last tick saw nothing
	drops  string // why it lacked the signs of congestion
	// shifted says that the first frame is moved to the moment at which it is read,
	// or for a file to Start. current says that frames bear the time of day instead.
	shifted, current bool
	wall             *clock.Clock // set by Play
	shift            int64
	steps            time.Duration // of the clock, that shift allows for

	frame  packet.Frame
	held   bool  // frame has been read, but not counted
	latest int64 // the time of the latest frame that has been counted
	began  bool
	end    error
}

// OpenLive opens a capture to be played as if it were happening now. A path
// that is "-" or a pipe may fall silent, and ticks then go on without it.
func OpenLive(ctx context.Context, path string) (*Input, error) {
	start := time.Now()
	if isPipe(path) {
		in := &Input{Name: path, Start: start, source: openPipe(ctx, path), tap: true, shifted: true}
		if path == "-" {
			in.Name = "standard input"
		}
		return in, nil
	}
	in, err := Open(path)
	if err == nil {
		in.Start, in.shifted = start, true
	}
	return in, err
}

// Open opens a capture whose frames keep their own times.
func Open(path string) (*Input, error) {
	reader, err := capture.Open(path)
	if err != nil {
		return nil, err
	}
	return New(path, reader), nil
}

// New is Open for a capture that is already open. No tick closes while it
// is waited for, so none of its frames is ever late.
func New(name string, reader *capture.Reader) *Input { return &Input{Name: name, source: reader} }

// Close releases the capture.
func (in *Input) Close() {
	if in.source != nil {
		_ = in.source.Close() // nothing was written
	}
}

// Progress is capture.Reader's, for an input that is a file.
func (in *Input) Progress() (read, size int64) {
	if file, ok := in.source.(*capture.Reader); ok {
		return file.Progress()
	}
	return 0, 0
}

// Shards is how many goroutines a site needs to keep up with the input. It may be 0.
func (in *Input) Shards() int { return in.shards }

// Shift moves every frame that is still to be counted.
func (in *Input) Shift(by time.Duration) { in.shift += int64(by) }

// Peek returns the time of the next frame, or false if none can be had now.
func (in *Input) Peek() (int64, bool) {
	if !in.held && in.end == nil && in.source != nil {
		in.read()
	}
	return in.frame.Time + in.shift, in.held
}

func (in *Input) read() {
	err := in.source.Next(&in.frame)
	switch {
	case err == nil:
		if !in.began && in.shifted {
			in.anchor()
		}
		in.held, in.began = true, true
	case !errors.Is(err, errIdle):
		in.end = err
	}
}

// recent is the age up to which a pipe's first frame shows a running capture. Were
// that shifted, whatever delayed its first frame would delay all the rest.
const recent = 5 * time.Minute

func (in *Input) anchor() {
	first, origin := time.Unix(0, in.frame.Time), in.Start
	if in.tap {
		origin = in.wall.Now().Round(0)
	}
	in.current = in.tap && origin.Sub(first).Abs() < recent
	if in.current {
		in.shift = 0
	} else {
		in.shift = origin.UnixNano() - in.frame.Time
	}
}

// Fill counts the frames that are at hand and come before tick. It reports
// whether there can be no more of them.
func (in *Input) Fill(to *site.Site, tick aggregate.Tick) (complete bool) {
	end := tick.Time().UnixNano()
	closed := to.LastTick().Time().UnixNano()
	exports := in.Exports()
	for range fillBatch {
		at, ok := in.Peek()
		// Waiting for a frame from the future would hold up all those behind it.
		if ok && at >= end && in.current {
			if now := in.wall.Now().UnixNano(); at > now+int64(2*time.Second) {
				in.frame.Time, at = now, now
			}
		}
		if !ok {
			return in.exhausted(end)
		}
		if at >= end {
			return true
		}
		// Its tick was closed on silence. A frame that is merely out of order follows a later one.
		if at < closed && in.latest < closed && in.tap {
			to.CatchUp(tickOf(at))
		}
		in.frame.Time, in.held = at, false
		in.latest = max(in.latest, at)
		switch {
		case exports != nil:
			exports.count(to, &in.frame)
		case in.captured != nil:
			in.captured.site = to
			in.captured.AddFrame(&in.frame)
		default:
			to.Add(&in.frame)
		}
	}
	return false
}

// exhausted reports whether an input with no frame at hand can have none before end.
func (in *Input) exhausted(end int64) bool {
	source, isTap := in.source.(tap)
	return in.source == nil || in.end != nil || isTap && source.through() >= end
}

// fillBatch is the most frames that one Fill counts, so its caller stays alert.
const fillBatch = 1 << 12

// Ended reports whether the input is over. The error says why, unless the end
// was a clean one.
func (in *Input) Ended() (bool, error) {
	if errors.Is(in.end, io.EOF) {
		return true, nil
	}
	return in.end != nil, in.end
}

// Blind says why the site could not see in the last tick, unless that is because
// the input has ended. It is empty if it could.
func (in *Input) Blind() string { return in.blind }

// Drops says why the site could count its traffic in the last tick, but not judge it. It may be empty.
func (in *Input) Drops() string { return in.drops }

// Failed reports whether the input has ended while its traffic may go on.
func (in *Input) Failed() bool {
	ended, err := in.Ended()
	return ended && (in.tap || err != nil && !errors.Is(err, capture.ErrCutShort))
}
