// Package explain says what rose in a period, against the time before: the few narrowest
// predicates that hold the rise.
//
// It draws some thousands of rows at random from each of the two, and searches those. So the search
// can try every prefix and every mix of fields, while the sites read their flows only a few times.
// What it finds is then put to them as ordinary questions, which give the ranges.
//
// This file does the asking. All the rest is plain values: sample.go weighs the draws, search.go finds
// the causes, narrow.go words each, and chance.go judges them. docs/design/questions.md has the reasons.
//
// Errors are gRPC statuses, in words for the person who asked.
package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/query/ask"
)

// atOnce is how many of its questions an explanation has under way.
const atOnce = 4

// An Asker reaches some kept flows. A node's query.Service is one, and so is a Folder.
type Asker interface {
	Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error)
	Draw(ctx context.Context, q *ask.Question, over float64) (*ask.Drawing, error)
}

// A Folder is the Asker of one site's flows, with no cluster.
type Folder struct{ Site *ask.Site }

// Ask makes it an Asker.
func (f Folder) Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error) {
	return f.Site.AskAlone(ctx, q, progress)
}

// Draw makes it an Asker.
func (f Folder) Draw(ctx context.Context, q *ask.Question, over float64) (*ask.Drawing, error) {
	return f.Site.DrawAlone(ctx, q, over)
}

// Explain answers a question within its timeout. The caller gives it the cluster's mask.
func Explain(ctx context.Context, asker Asker, q *Question) (*treelinev1.Explanation, error) {
	x := &inquiry{Question: q, asker: asker, deadline: time.Now().Add(q.Timeout), during: period{q.Since, q.Until}}
	e, err := x.totals(ctx)
	if err != nil || e.GetDuring().GetCoverage().GetSites() == 0 || e.GetBefore().GetCoverage().GetSites() == 0 {
		return e, err
	}
	s, err := x.sample(ctx, e)
	if err != nil {
		return nil, err
	}
	e.Compared, e.Uncompared = len(s.sites) > 0, s.uncompared
	if err := x.measure(ctx, e, s.causes()); err != nil {
		return nil, err
	}
	return e, nil
}

// An inquiry is one explanation under way.
type inquiry struct {
	*Question
	asker          Asker
	deadline       time.Time
	during, before period
}

// about is the inquiry's question, for some traffic in some period.
func (x *inquiry) about(where string, p period) *ask.Question {
	q := x.Question.Question
	q.Where, q.Since, q.Until, q.Timeout = where, p.since, p.until, time.Until(x.deadline)
	return &q
}

// totals settles the time before, and begins the explanation.
func (x *inquiry) totals(ctx context.Context) (*treelinev1.Explanation, error) {
	during, err := x.asker.Ask(ctx, x.about(x.Where, x.during), nil)
	if err != nil {
		return nil, err
	}
	x.before = x.timeBefore(int64(during.GetCoverage().GetLagS()))
	before, err := x.asker.Ask(ctx, x.about(x.Where, x.before), nil)
	if rest := x.trimmed(x.before, before.GetCoverage()); err == nil && rest != x.before {
		x.before = rest
		before, err = x.asker.Ask(ctx, x.about(x.Where, x.before), nil)
	}
	if err != nil {
		return nil, err
	}
	return &treelinev1.Explanation{
		Value: during.GetValue(), Where: x.Where, Zone: during.Zone, Mask: during.Mask,
		Unit: during.GetUnit(), RateUnit: during.GetRateUnit(), During: compared(during), Before: compared(before),
	}, nil
}

func compared(a *treelinev1.FlowAnswer) *treelinev1.ComparedPeriod {
	return &treelinev1.ComparedPeriod{
		Since: a.GetSince(), Until: a.GetUntil(), Coverage: a.GetCoverage(), Total: a.GetTotal().GetWhole(),
		Confidence: a.Confidence, WideBy: a.GetWideBy(),
	}
}

// sample draws from both periods. Where only a part of the traffic is asked about, the rest tells the tide.
func (x *inquiry) sample(ctx context.Context, e *treelinev1.Explanation) (*sample, error) {
	var drawn [2]*ask.Drawing
	var rest [2]*treelinev1.FlowAnswer
	group, ctx := errgroup.WithContext(ctx)
	totals := [2]*treelinev1.Figure{e.GetDuring().GetTotal(), e.GetBefore().GetTotal()}
	for i, p := range []period{x.during, x.before} {
		group.Go(func() (err error) {
			q := x.about(x.Where, p)
			q.Timeout /= 2 // a site that hangs must leave time for the ranges
			drawn[i], err = x.asker.Draw(ctx, q, totals[i].GetRange().GetLo()/partial.MaxDraws)
			return err
		})
		if x.Where != "" {
			group.Go(func() (err error) {
				rest[i], err = x.asker.Ask(ctx, x.about("not "+bracketed(x.Where), p), nil)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s := newSample(drawn[0], drawn[1], x.during, x.before, x.enough())
	if x.Where != "" {
		s.highestTide = tideOf(rest[0], rest[1])
	}
	return s, nil
}

// tideOf is how much some traffic has surely grown, from 1 to highestTide.
func tideOf(during, before *treelinev1.FlowAnswer) float64 {
	now, usual := during.GetTotal().GetWhole().GetRate().GetLo(), before.GetTotal().GetWhole().GetRate().GetHi()
	if usual == 0 {
		return 1
	}
	return min(max(now/usual, 1), highestTide)
}

// measure gives the explanation those of the findings that the ranges bear out.
func (x *inquiry) measure(ctx context.Context, e *treelinev1.Explanation, findings []finding) error {
	measured := make([]measurement, len(findings))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, f := range findings {
		m := &measured[i]
		put := func(answer **treelinev1.FlowAnswer, where string, p period) {
			group.Go(func() (err error) {
				q := x.about(where, p)
				if f.site != "" {
					q.Zone = dht.Vertex(f.site)
				}
				if where == f.where { // which reads no file
					q.KeyFile = ""
				}
				*answer, err = x.asker.Ask(ctx, q, nil)
				return err
			})
		}
		where := f.where
		if x.Where != "" {
			put(&m.alone, where, x.during)
			where = bracketed(x.Where) + " and " + where
		}
		put(&m.during, where, x.during)
		put(&m.before, where, x.before)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, m := range measured {
		if most(m.during)/float64(x.during.seconds()) <= most(m.before)/float64(x.before.seconds()) {
			continue // as when so much was lost before that it may have been there
		}
		e.Causes = append(e.Causes, m.cause(&findings[i]))
		allowFor(e.GetDuring(), m.during)
		allowFor(e.GetBefore(), m.before)
	}
	return nil
}

func bracketed(where string) string { return "(" + where + ")" }

// A measurement is what the sites answer for a finding.
type measurement struct {
	during, before *treelinev1.FlowAnswer
	alone          *treelinev1.FlowAnswer // during, without the question's own predicate; nil if it has none
}

func most(a *treelinev1.FlowAnswer) float64 { return a.GetTotal().GetWhole().GetRange().GetHi() }

func (m measurement) cause(f *finding) *treelinev1.Cause {
	c := &treelinev1.Cause{
		Where: m.during.GetWhere(), Share: f.share, Filter: f.filter,
		During: m.during.GetTotal().GetWhole(), Before: m.before.GetTotal().GetWhole(),
	}
	if proto.Equal(m.alone.GetTotal(), m.during.GetTotal()) {
		c.Where = f.where
	}
	if f.site != "" {
		c.Site = &f.site
	}
	return c
}

// allowFor notes what widens a cause's ranges.
func allowFor(p *treelinev1.ComparedPeriod, a *treelinev1.FlowAnswer) {
	p.Confidence = new(min(p.GetConfidence(), cmp.Or(a.GetConfidence(), 1)))
	for _, cause := range a.GetWideBy() {
		if !slices.Contains(p.GetWideBy(), cause) {
			p.WideBy = append(p.WideBy, cause)
		}
	}
}
