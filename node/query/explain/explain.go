// Package explain says what rose in a period, against the time before: the few narrowest
// predicates that hold the rise.
//
// It draws some thousands of rows at random from each of the two, and searches those. So the search
// can try every prefix and every mix of fields, while the sites read their flows only a few times.
// What it finds is then put to them as ordinary questions, which give the ranges.
//
// This file and measure.go do the asking. The rest is plain values: sample.go weighs the draws, search.go
// finds the causes, narrow.go words each, and chance.go judges them. docs/design/questions.md says why.
//
// Errors are gRPC statuses, in words for the person who asked.
package explain

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/query/ask"
)

// errUnanswered must not pass for a calm.
var errUnanswered = status.Error(codes.DeadlineExceeded,
	"the sites stopped answering, or ran out of time; ask again with a longer timeout or a shorter period")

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
	if len(drawn[0].Covered) == 0 || len(drawn[1].Covered) == 0 {
		return nil, errUnanswered
	}
	s := newSample(drawn[0], drawn[1], x.during, x.before, x.enough())
	if x.Where != "" {
		s.highestTide = tideOf(rest[0], rest[1])
	}
	return s, nil
}

// tideOf is how much some traffic has surely grown, from 1 to highestTide.
func tideOf(during, before *treelinev1.FlowAnswer) float64 {
	usual := most(before) / coveredSeconds(before)
	if usual > 0 { // and so is a number
		return min(max(during.GetTotal().GetWhole().GetRate().GetLo()/usual, 1), highestTide)
	}
	return 1
}

// coveredSeconds is the mean over a zone's sites.
func coveredSeconds(a *treelinev1.FlowAnswer) float64 {
	return a.GetCoverage().GetShare() * float64(a.GetUntil().GetSeconds()-a.GetSince().GetSeconds())
}
