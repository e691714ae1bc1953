package offline

import (
	"context"

	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
)

// Sessions calls each for every TCP session in the captures, as it leaves the
// flow table, and stops at its first error. The calls come from another goroutine, and the
// session is valid only during one.
//
// The Input is nil if the captures could not be read at all. With any other
// error, the results stand for the frames before it.
func Sessions(ctx context.Context, paths []string, options Options, each func(*flow.Session) error) (*Input, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refused error
	p, err := newPlayer(options, site.Config{})
	if err != nil {
		return nil, err
	}
	line := p.pipe(options, func(s *flow.Session) {
		if refused != nil {
			return
		}
		refused = each(s)
		if refused != nil {
			stop()
		}
	})
	input, err := p.play(ctx, paths)
	line.Drain()
	line.Release()
	if refused != nil {
		return nil, refused
	}
	return input, err
}
