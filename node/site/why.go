package site

import (
	"context"
	"errors"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// maxWhys bounds what explanations can add to the work of one tick.
const maxWhys = 32

// ErrNoArea refuses a name that means none of the site's areas.
var ErrNoArea = errors.New("the site has no such area")

// Reasons are those for the state of a site or an area at one tick.
type Reasons struct {
	Tick aggregate.Tick
	Area congestion.Area
	congestion.Explanation
	Site congestion.Status // of the same tick
}

type why struct {
	area string
	done chan *Reasons // gets nil if there is no such area
}

// Why waits for the site's next tick, and explains the area of that name, or with none the site.
func (in *Inbox) Why(ctx context.Context, area string) (Reasons, error) {
	question := why{area, make(chan *Reasons, 1)}
	select {
	case in.whys <- question:
	default:
		return Reasons{}, ErrBusy
	}
	select {
	case reasons := <-question.done:
		if reasons == nil {
			return Reasons{}, ErrNoArea
		}
		return *reasons, nil
	case <-ctx.Done():
		return Reasons{}, ctx.Err()
	}
}

// answerWhys explains each place once, however many ask, since packets wait meanwhile.
func (s *Site) answerWhys() {
	waiting := s.config.Inbox.whys
	explained := map[string]*Reasons{}
	for range len(waiting) {
		question := <-waiting
		if explained[question.area] == nil {
			explained[question.area] = s.reasonsFor(question.area)
		}
		question.done <- explained[question.area]
	}
}

// reasonsFor is nil if there is no such area.
func (s *Site) reasonsFor(name string) *Reasons {
	v := &s.verdicts
	for _, area := range v.judging.meanings(name, v.mask) {
		explanation, found := v.Explain(area)
		if found {
			return &Reasons{s.tick, area, explanation, v.Status()}
		}
	}
	return nil
}
