package incident

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/ask"
	"github.com/treeline-net/treeline/node/query/explain"
)

// Less than these is left out: a cause's share of a flood, a source's, and a site's of the largest site.
const (
	leastCause  = 0.1
	leastSource = 0.01
	leastSite   = 0.01
)

// inquiryTime is the most that one inquiry takes.
const inquiryTime = 30 * time.Second

// An Explainer finds out why an incident happened.
type Explainer struct {
	// Flows is nil at a site that may not ask.
	Flows explain.Asker
	// Why is nil where no site can be asked.
	Why func(context.Context, *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error)
}

// Explain gives an incident that has only the fields of an explanation, or nil if there is none to be had.
func (x Explainer) Explain(ctx context.Context, i *Incident, m mask.Mask) (*Incident, error) {
	switch {
	case !isExplainable(i):
		return nil, nil
	case subjectOf(i) == Flood && x.Flows == nil:
		return nil, nil
	case subjectOf(i) == Flood:
		return x.explainFlood(ctx, i, m)
	case x.Why == nil:
		return nil, nil
	}
	why, err := x.Why(ctx, &treelinev1.WhyRequest{Zone: i.GetZone(), Area: i.GetArea(), Limit: 1})
	if err != nil || len(why.GetVerdicts()) == 0 {
		return nil, err
	}
	return fromVerdict(why.GetVerdicts()[0]), nil
}

// fromVerdict is nil for one that has nothing raised any more.
func fromVerdict(v *treelinev1.Verdict) *Incident {
	c := v.GetCongestion()
	if !slices.ContainsFunc(c.GetSigns(), (*treelinev1.Sign).GetRaised) {
		return nil
	}
	found := &Incident{Signs: c.GetSigns()}
	if c.Suffering != nil {
		notePeak(found, exactPeak("suffering", int(c.GetSuffering()), "clients", tickOf(v.GetTime())))
	}
	for _, s := range v.GetSufferers()[:min(len(v.GetSufferers()), MaxSources)] {
		found.Suffering = append(found.Suffering, s.GetClient())
	}
	for _, f := range v.GetFillers()[:min(len(v.GetFillers()), MaxSources)] {
		found.Sources = append(found.Sources, &treelinev1.Contributor{Name: f.GetClient(), Share: new(f.GetShare())})
	}
	return found
}

// targetWhere is the predicate for all traffic to a flood's target.
func targetWhere(i *Incident) string { return fmt.Sprintf("dst in %q", targetOf(i)) }

// floodValue is what a flood is best measured in.
func floodValue(i *Incident) string {
	if i.GetBy() == "bytes" {
		return "bytes"
	}
	return "packets"
}

func (x Explainer) explainFlood(ctx context.Context, i *Incident, m mask.Mask) (*Incident, error) {
	until := min(tickOf(i.GetBegan())+floodSpan, tickOf(i.GetSeen()))
	q, err := explain.Parse(&treelinev1.ExplainRequest{
		Value: floodValue(i), Where: m.Text(targetWhere(i)), Timeout: inquiryTime.String(),
		Since: i.GetBegan().AsTime().Format(time.RFC3339), Until: until.Time().Format(time.RFC3339),
	}, until.Time())
	if err != nil {
		return nil, err
	}
	q.Mask, q.Class = m, priority.Critical
	explanation, err := explain.Explain(ctx, x.Flows, q)
	if err != nil {
		return nil, err
	}
	if explanation.GetDuring().GetCoverage().GetSites() == 0 {
		return nil, errors.New("no site has kept its flows")
	}
	found := fromCauses(explanation.GetCauses(), i)
	if found.Where != nil {
		q.Where = found.GetWhere()
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		found.Sites, err = x.entries(ctx, q.Question)
		return err
	})
	if found.Where != nil { // or else the target's usual peers would be blamed
		group.Go(func() (err error) {
			found.Sources, err = x.sources(ctx, q.Question)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return masked(found, m), nil
}

// ofFlood picks a flood's causes from all that rose at its target. Wanted traffic may have begun
// with it, and a filter must not drop that.
func ofFlood(all []*treelinev1.Cause, target netip.Prefix) []*treelinev1.Cause {
	large := slices.DeleteFunc(slices.Clone(all), func(c *treelinev1.Cause) bool { return c.GetShare() < leastCause })
	likely := slices.DeleteFunc(slices.Clone(large), func(c *treelinev1.Cause) bool {
		return mayBeDownload(c.GetFilter()) || isForFew(c.GetFilter(), target)
	})
	if len(likely) == 0 {
		return large
	}
	return likely
}

func fromCauses(causes []*treelinev1.Cause, flood *Incident) *Incident {
	found := &Incident{}
	var wheres, vectors []string
	for _, c := range ofFlood(causes, targetOf(flood)) {
		wheres = append(wheres, c.GetWhere())
		if vector := vectorOf(c.GetFilter()); !slices.Contains(vectors, vector) {
			vectors = append(vectors, vector)
		}
		if filter := filterOf(c, targetOf(flood)); filter != nil {
			found.Filters = append(found.Filters, filter)
		}
	}
	switch len(wheres) {
	case 0:
		return found
	case 1:
		found.Where = &wheres[0]
	default:
		found.Where = new("(" + strings.Join(wheres, ") or (") + ")")
	}
	found.Vector = new(strings.Join(vectors, " and "))
	return found
}

// entries gives the sites by which some traffic enters.
func (x Explainer) entries(ctx context.Context, q ask.Question) ([]*treelinev1.Contributor, error) {
	q.By, q.Limit, q.Zone = []string{ask.SiteKey}, MaxSites, dht.Root
	answer, err := x.Flows.Ask(ctx, &q, nil)
	if err != nil || len(answer.GetTop()) == 0 {
		return nil, err
	}
	return contributors(answer, leastSite*answer.GetTop()[0].GetWhole().GetRange().GetLo()), nil
}

// sources gives the addresses that send a real part of some traffic or, if none does, the prefixes.
func (x Explainer) sources(ctx context.Context, q ask.Question) ([]*treelinev1.Contributor, error) {
	for _, key := range []string{"src", "src_prefix"} {
		q.By, q.Limit = []string{key}, MaxSources
		answer, err := x.Flows.Ask(ctx, &q, nil)
		if err != nil {
			return nil, err
		}
		if main := contributors(answer, leastSource*answer.GetTotal().GetWhole().GetRange().GetLo()); len(main) > 0 {
			return main, nil
		}
	}
	return nil, nil
}

// contributors gives the keys that certainly have more than least.
func contributors(answer *treelinev1.FlowAnswer, least float64) (all []*treelinev1.Contributor) {
	for _, row := range answer.GetTop() {
		if row.GetWhole().GetRange().GetLo() > least {
			all = append(all, &treelinev1.Contributor{
				Name: row.GetKeys()[0], Rate: row.GetWhole().GetRate(), Unit: new(answer.GetRateUnit()),
			})
		}
	}
	return all
}
