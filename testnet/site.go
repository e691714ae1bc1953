package testnet

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric/serves"
)

// A setup is the first thing that a process reads. Orders follow.
type setup struct {
	Site           dht.Site
	Window         time.Duration
	KeepDuplicates bool

	Listen, Gossip string
	HTTP           string
	Join           []string
	Start          time.Time
	KeepsHistory   bool   // in the file that it inherits
	KeepIn         string // the folder for its flows; empty to keep none

	Replay string // the capture's path
	Flows  bool   // it holds flow exports
	Serves []serves.Claim
}

// An order does one thing, which its fields that are set tell.
type order struct {
	// To a live process:
	Traffic    []byte // what it is hungry for
	Conditions *conditions
	Measure    bool

	// To begin a replay, to play some ticks of it, and to finish it:
	Addresses   map[dht.Site]netip.AddrPort
	Shift       time.Duration
	First, Last aggregate.Tick
	Finish      bool
}

// A reply answers the setup or an order, unless it is Hungry.
type reply struct {
	Failure        string
	Hungry         bool // for more traffic
	Usage          Usage
	Listen, Gossip netip.AddrPort
	HTTP           netip.AddrPort
	Warning        string
	Read, Size     int64 // of the capture
	node.Progress
}

// RunSite is the whole of a testnet's process. It returns when its input closes.
func RunSite(ctx context.Context, from io.Reader, output io.Writer) error {
	orders, replies := gob.NewDecoder(from), gob.NewEncoder(output)
	var s setup
	if err := orders.Decode(&s); err != nil {
		return errors.New(`only a testnet runs this command; see "treeline testnet --help"`)
	}
	config := node.Config{
		Site: s.Site, Listen: s.Listen, Gossip: s.Gossip, HTTP: s.HTTP, Join: s.Join,
		Window: s.Window, KeepDuplicates: s.KeepDuplicates, Log: slog.New(slog.DiscardHandler),
	}
	config.KeepIn, config.KeepMB = s.KeepIn, KeepMB
	if s.KeepsHistory {
		config.HistoryMB, config.HistoryFile = HistoryMB, inheritedHistory()
	}
	var err error
	if s.Replay != "" {
		err = replaySite(ctx, config, s, orders, replies)
	} else {
		err = liveSite(ctx, config, s.Start, orders, replies)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		_ = replies.Encode(reply{Failure: err.Error()}) // a parent that has gone needs no reason
	}
	return nil
}

func replaySite(
	ctx context.Context, config node.Config, s setup, orders *gob.Decoder, replies *gob.Encoder,
) (err error) {
	if config.Input, err = input.Open(s.Replay); err != nil {
		return err
	}
	defer config.Input.Close()
	if s.Flows {
		config.Input.HoldsExports()
	}
	r, err := node.NewReplay(config, s.Serves...)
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
	for ctx.Err() == nil {
		if _, cause := config.Input.Ended(); config.Input.Failed() {
			err = cause
		} else if cause != nil {
			next.Warning = cause.Error()
		}
		// A site that has failed serves on until the parent ends it. If it closed
		// its streams, a peer's word of that could overtake the cause.
		if err != nil {
			next.Failure = err.Error()
		}
		next.Read, next.Size = config.Input.Progress()
		if err := replies.Encode(next); err != nil {
			return err
		}
		select {
		case o := <-queue:
			next, err = executeInReplay(ctx, r, config.Input, o)
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func executeInReplay(ctx context.Context, r *node.Replay, in *input.Input, o order) (reply, error) {
	if o.Addresses != nil {
		in.Shift(o.Shift)
		return reply{}, r.Begin(ctx, o.Addresses)
	}
	if o.Finish {
		return reply{}, r.Finish()
	}
	progress, err := r.Play(ctx, o.First, o.Last)
	return reply{Progress: progress}, err
}
