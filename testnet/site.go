package testnet

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/capture"
	"github.com/treeline-net/treeline/node/feed"
)

// A setup is the first thing that a process reads. A live one then reads its
// capture from the same pipe, and one that replays reads orders.
type setup struct {
	Site           dht.Site
	Window         time.Duration
	KeepDuplicates bool

	Listen, Gossip string
	Join           []string
	Start          time.Time

	Replay string // the capture's path
}

// An order either begins a replay or plays some ticks of it.
type order struct {
	Addresses   map[dht.Site]netip.AddrPort
	Shift       time.Duration
	First, Last aggregate.Tick
}

// A reply answers the setup or an order.
type reply struct {
	Failure        string
	Listen, Gossip netip.AddrPort
	Warning        string
	Read, Size     int64 // of the capture
	node.Progress
}

// RunSite is the whole of a testnet's process. It returns when its input closes.
func RunSite(ctx context.Context, input io.Reader, output io.Writer) error {
	buffered := bufio.NewReader(input) // so that gob reads no further than it must
	orders, replies := gob.NewDecoder(buffered), gob.NewEncoder(output)
	var s setup
	if err := orders.Decode(&s); err != nil {
		return errors.New(`only a testnet runs this command; see "treeline testnet --help"`)
	}
	config := node.Config{
		Site: s.Site, Listen: s.Listen, Gossip: s.Gossip, Join: s.Join,
		Window: s.Window, KeepDuplicates: s.KeepDuplicates, Log: slog.New(slog.DiscardHandler),
	}
	var err error
	if s.Replay != "" {
		err = replaySite(ctx, config, s.Replay, orders, replies)
	} else {
		err = liveSite(ctx, config, s.Start, buffered, replies)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		_ = replies.Encode(reply{Failure: err.Error()}) // a parent that has gone needs no reason
	}
	return nil
}

func liveSite(ctx context.Context, config node.Config, start time.Time, input io.Reader, replies *gob.Encoder) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, err := capture.NewReader(lifeline{input, cancel}, "generated traffic")
	if err != nil {
		return err
	}
	config.Input = feed.NewInput("generated traffic", reader)
	config.Input.Start = start
	n, err := node.New(config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return n.Run(ctx) })
	select {
	case <-n.Joined():
		group.Go(func() error { return replies.Encode(reply{Listen: n.Address(), Gossip: n.GossipAddress()}) })
	case <-ctx.Done():
	}
	return group.Wait()
}

// A lifeline stops the node when the parent's pipe closes.
type lifeline struct {
	io.Reader
	cut context.CancelFunc
}

func (l lifeline) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if err != nil {
		l.cut()
	}
	return n, err
}

func replaySite(ctx context.Context, config node.Config, path string, orders *gob.Decoder, replies *gob.Encoder) (err error) {
	if config.Input, err = feed.Open(path); err != nil {
		return err
	}
	defer config.Input.Close()
	r, err := node.NewReplay(config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(r.Run(ctx)) }()
	// Orders are read aside, to notice the parent's end in the middle of one.
	queue := make(chan order, 1)
	go func() {
		defer stop(nil)
		for {
			var o order
			if orders.Decode(&o) != nil {
				return
			}
			queue <- o
		}
	}()

	next := reply{Listen: r.Address()}
	if at, ok := config.Input.Peek(); ok {
		next.Next = time.Unix(0, at)
	}
	for err == nil {
		if _, cause := config.Input.Ended(); config.Input.Failed() {
			return cause
		} else if cause != nil {
			next.Warning = cause.Error()
		}
		next.Read, next.Size = config.Input.Progress()
		if err = replies.Encode(next); err != nil {
			break
		}
		select {
		case o := <-queue:
			next, err = obey(ctx, r, config.Input, o)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func obey(ctx context.Context, r *node.Replay, input *feed.Input, o order) (reply, error) {
	if o.Addresses != nil {
		input.Shift(o.Shift)
		return reply{}, r.Begin(ctx, o.Addresses)
	}
	progress, err := r.Play(ctx, o.First, o.Last)
	return reply{Progress: progress}, err
}
