package link

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/api/wire"
)

// MaxQueued is the most frames that wait to be sent on a stream. One more
// resets it, so a slow peer never holds up a vertex.
const MaxQueued = 256

// Limits on what one stream may bring in a second, and how many seconds' worth may
// come at once, as they do after a freeze. A peer past them loses the stream.
const (
	MaxFrameRate = 500
	MaxByteRate  = 8 << 20
	burst        = 10
)

var (
	errBacklog  = fmt.Errorf("over %d frames wait to be sent", MaxQueued)
	errBadFrame = errors.New("bad frame")
)

// An Event is news from a stream.
type Event struct {
	link  *link
	frame *aggregate.Frame
	lost  error // with neither, a peer has opened the stream
}

// A link is one stream in its lifetime.
type link struct {
	stream aggregate.Stream
	opened time.Time
	queue  chan aggregate.Frame
	ctx    context.Context
	cancel context.CancelCauseFunc

	traffic, total *traffic
	frames, bytes  *rate.Limiter // nil for no limit
}

// A conduit is either end of a gRPC stream.
type conduit interface {
	Send(*peerv1.Frame) error
	Recv() (*peerv1.Frame, error)
}

func (l *link) enqueue(frame aggregate.Frame) {
	select {
	case l.queue <- frame:
	default:
		l.cancel(errBacklog)
	}
}

// send writes queued frames until the link ends.
func (l *link) send(c conduit) error {
	var encoder wire.Encoder
	for {
		select {
		case <-l.ctx.Done():
			return nil
		case frame := <-l.queue:
			// After a frame has been dropped, no later one may follow.
			if l.ctx.Err() != nil {
				return context.Cause(l.ctx)
			}
			messages, err := encoder.Encode(frame)
			if err != nil {
				return err
			}
			size := 0
			for _, m := range messages {
				size += proto.Size(m)
				if err := c.Send(m); err != nil {
					return err
				}
			}
			updates := frame.Updates()
			l.traffic.sent(size, updates)
			l.total.sent(size, updates)
		}
	}
}

// receive posts the frames that arrive until the link ends.
func (l *link) receive(c conduit, events chan<- Event) error {
	var decoder wire.Decoder
	for size := 0; ; {
		m, err := c.Recv()
		if code := status.Code(err); code == codes.Internal || code == codes.ResourceExhausted && l.stream.Inbound {
			return fmt.Errorf("%w: %w", errBadFrame, err) // gRPC could not parse it, or found it too large
		}
		if err != nil {
			return err
		}
		n := proto.Size(m)
		size += n
		if !l.admit(n) {
			return fmt.Errorf("%w: over %d frames or %d bytes a second", errBadFrame, MaxFrameRate, MaxByteRate)
		}
		frame, complete, err := decoder.Decode(m)
		if err != nil {
			return fmt.Errorf("%w: %w", errBadFrame, err)
		}
		if !complete {
			continue
		}
		l.traffic.received(size)
		l.total.received(size)
		size = 0
		select {
		case events <- Event{link: l, frame: &frame}:
		case <-l.ctx.Done():
			return nil
		}
	}
}

// admit counts a message toward the limits on rate, and reports whether it is within them.
func (l *link) admit(bytes int) bool {
	return l.frames == nil || l.frames.Allow() && l.bytes.AllowN(time.Now(), bytes)
}

type traffic struct {
	framesSent, bytesSent, updatesSent, framesReceived, bytesReceived atomic.Uint64
}

func (t *traffic) sent(bytes, updates int) {
	t.framesSent.Add(1)
	t.bytesSent.Add(uint64(bytes))
	t.updatesSent.Add(uint64(updates))
}

func (t *traffic) received(bytes int) {
	t.framesReceived.Add(1)
	t.bytesReceived.Add(uint64(bytes))
}

func (t *traffic) describe() *treelinev1.Traffic {
	return &treelinev1.Traffic{
		FramesSent: t.framesSent.Load(), BytesSent: t.bytesSent.Load(), UpdatesSent: t.updatesSent.Load(),
		FramesReceived: t.framesReceived.Load(), BytesReceived: t.bytesReceived.Load(),
	}
}
