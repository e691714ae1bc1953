package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/ask"
)

// atOnce is how many of its questions an explanation has under way.
const atOnce = 4

// measure gives the explanation those of the findings that the ranges bear out.
func (x *inquiry) measure(ctx context.Context, e *treelinev1.Explanation, findings []finding) error {
	measured := make([]measurement, len(findings))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, f := range findings {
		m := &measured[i]
		put := func(answer **treelinev1.FlowAnswer, where string, p period) {
			group.Go(func() (err error) {
				*answer, err = x.asker.Ask(ctx, x.aboutFinding(&f, where, p), nil)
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
		if m.during.GetCoverage().GetSites() == 0 || m.before.GetCoverage().GetSites() == 0 {
			return errUnanswered
		}
		if most(m.during)/float64(x.during.seconds()) <= most(m.before)/float64(x.before.seconds()) {
			continue // as when so much was lost before that it may have been there
		}
		allowFor(e.GetDuring(), m.during, findings[i].site)
		allowFor(e.GetBefore(), m.before, findings[i].site)
		e.Causes = append(e.Causes, m.cause(&findings[i]))
	}
	return nil
}

func (x *inquiry) aboutFinding(f *finding, where string, p period) *ask.Question {
	q := x.about(where, p)
	if f.site != "" {
		q.Zone = dht.Vertex(f.site)
	}
	if where == f.where { // which reads no file
		q.KeyFile = ""
	}
	return q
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

// allowFor notes what widens a cause's ranges. If its answer lacks a site that the period
// says it covers, it takes away their upper ends.
func allowFor(p *treelinev1.ComparedPeriod, a *treelinev1.FlowAnswer, site string) {
	if site == "" && a.GetCoverage().GetShare() < p.GetCoverage().GetShare() {
		figure := a.GetTotal().GetWhole()
		figure.Range.Hi, figure.Rate.Hi = math.Inf(1), math.Inf(1)
	}
	p.Confidence = new(min(p.GetConfidence(), cmp.Or(a.GetConfidence(), 1)))
	for _, cause := range a.GetWideBy() {
		if !slices.Contains(p.GetWideBy(), cause) {
			p.WideBy = append(p.WideBy, cause)
		}
	}
}
