package scan

import (
	"context"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/precision"
)

// A Source calls visit for each page that may have rows of the period, and stops at an error.
// It is called once for each pass. Visit counts nothing of a page that cannot be read.
type Source func(visit func(rows.Page) error) error

// Passes is how often Run is expected to call its source. It may take one more.
func (q *Question) Passes() int {
	if q.ranks() && !q.plain() {
		return 2
	}
	return 1
}

func (q *Question) ranks() bool { return q.By != nil && (q.Top > 0 || q.AtLeast > 0) }

// plain reports whether a ranking has all that the question asks for.
func (q *Question) plain() bool { return q.Value.Kind == partial.Sum && q.Step == 0 }

// Run answers a question about the rows of a source. It knows nothing of what the rows lack.
func Run(ctx context.Context, q *Question, source Source) (*partial.Result, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	p := newPicker(q)
	result, err := run(ctx, p, source)
	if err == nil {
		result.LeftOut = p.leftOut
	}
	return result, err
}

func run(ctx context.Context, p *picker, source Source) (*partial.Result, error) {
	q, unsampled := p.Question, p.Sampling
	pass := func(take func(*rows.Batch)) error {
		sampling := unsampled
		unsampled = nil
		if sampling != nil {
			sampling.Collector = overlap.Collector{}
		}
		return source(func(page rows.Page) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			b, err := p.pick(page)
			if err != nil || b == nil {
				return err
			}
			if sampling != nil {
				sampling.take(b, p)
			}
			take(b)
			return nil
		})
	}
	if q.DrawOver != nil {
		return draw(p, pass)
	}
	if !q.ranks() {
		result, err := tally(p, q.Keys, pass)
		if err == nil && q.By != nil {
			result.Floor = rest(q, result)
		}
		return result, err
	}

	r := newRanker(p)
	if err := pass(r.take); err != nil {
		return nil, err
	}
	keys, floor := r.choose()
	if q.plain() && r.complete() {
		return r.result(keys, floor), nil
	}
	result, err := tally(p, keys, pass)
	if err == nil {
		result.Floor = floor
		result.Floor.Hi = min(floor.Hi, rest(q, result).Hi)
	}
	return result, err
}

// rest bounds all the keys that a result does not list, together.
func rest(q *Question, result *partial.Result) partial.Count {
	total := result.Total.Whole.Counts[0]
	if q.Value.Kind != partial.DistinctKeys && total.Hi != precision.Unbounded {
		for _, series := range result.Keys {
			total.Hi -= series.Whole.Counts[0].Lo
		}
	}
	total.Lo = 0
	return total
}
