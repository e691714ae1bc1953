package input

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// pipeDepth is the most frames read ahead. Past it the writer waits.
	pipeDepth = 256
	// pipePoll is how long Next waits for a frame. It is well inside a tick's grace.
	pipePoll = 20 * time.Millisecond
)

// A pipe reads a capture in the background, so that waiting for it can time out.
type pipe struct {
	frames chan packet.Frame
	err    error // set before frames is closed
	stop   context.CancelFunc
	opened atomic.Bool
	pace   pace
}

func openPipe(ctx context.Context, path string) *pipe {
	ctx, stop := context.WithCancel(ctx)
	p := &pipe{frames: make(chan packet.Frame, pipeDepth), stop: stop}
	go func() {
		defer close(p.frames)
		p.err = p.read(ctx, path)
	}()
	return p
}

func (p *pipe) read(ctx context.Context, path string) error {
	reader, err := capture.OpenContext(ctx, path)
	if err != nil {
		return err
	}
	defer reader.Close()
	p.opened.Store(true)
	// One buffer for each queued frame, the one being counted and the one being read.
	var buffers [pipeDepth + 2][]byte
	for i := 0; ; i = (i + 1) % len(buffers) {
		var frame packet.Frame
		if err := reader.Next(&frame); err != nil {
			return err
		}
		buffers[i] = append(buffers[i][:0], frame.Data...)
		frame.Data = buffers[i]
		select {
		case p.frames <- frame:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *pipe) through() int64 { return p.pace.through }

// look says why silence in the pipe would not mean silence on the network.
func (p *pipe) look(to *site.Site, tick aggregate.Tick) (blind string) {
	if gap := p.pace.gap; tickOf(gap.from) <= tick && tick <= tickOf(gap.to) {
		to.Lose(tick, "the pipe has a gap from when the node was stalled")
	}
	if !p.opened.Load() {
		return "no capture has begun in the pipe"
	}
	return ""
}

func (p *pipe) Next(frame *packet.Frame) (err error) {
	var open bool
	*frame, open, err = receive(p.frames)
	switch {
	case err != nil:
		p.pace.idle(time.Now())
	case open:
		p.pace.frame(time.Now(), frame.Time)
	default:
		return p.err
	}
	return err
}

// receive returns errIdle if nothing comes within pipePoll.
func receive[T any](from <-chan T) (item T, open bool, err error) {
	select {
	case item, open = <-from:
	default:
		select {
		case item, open = <-from:
		case <-time.After(pipePoll):
			err = errIdle
		}
	}
	return item, open, err
}

func (p *pipe) Close() error {
	p.stop()
	return nil
}
