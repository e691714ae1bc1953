package site

import (
	"context"
	"errors"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// maxWhys bounds what explanations can add to the work of one tick.
const maxWhys = 32

// The ways in which Why fails.
var (
	ErrNoArea = errors.New("the site has no such area")
	ErrBusy   = errors.New("too many queries wait for this site")
)

// Reasons are those for the state of a site or an area at one tick.
type Reasons struct {
	Tick aggregate.Tick
	Area congestion.Area
	congestion.Explanation
	Site congestion.Status // of the same tick
	Mask mask.Mask         // the cluster's, which the clients have yet to be put under
}

type why struct {
	area string
	done chan Reasons // closed if there is no such area
}

// Why waits for the site's next tick, and explains the area of that name, or with none the site.
func (in *Inbox) Why(ctx context.Context, area string) (Reasons, error) {
	question := why{area, make(chan Reasons, 1)}
	select {
	case in.whys <- question:
	default:
		return Reasons{}, ErrBusy
	}
	select {
	case reasons, found := <-question.done:
		if !found {
			return reasons, ErrNoArea
		}
		return reasons, nil
	case <-ctx.Done():
		return Reasons{}, ctx.Err()
	}
}

func (s *Site) answerWhys() {
	waiting := s.config.Inbox.whys
	for range len(waiting) {
		s.answerWhy(<-waiting)
	}
}

func (s *Site) answerWhy(question why) {
	defer close(question.done)
	v := &s.verdicts
	for _, area := range v.judging.meanings(question.area, v.mask) {
		explanation, found := v.Explain(area)
		if found {
			question.done <- Reasons{s.tick, area, explanation, v.Status(), v.mask}
			return
		}
	}
}
