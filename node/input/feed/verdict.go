package feed

import (
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// describeCongestion gives the site's verdict, and counts its areas.
func describeCongestion(status *site.Status, in *treelinev1.Input) *treelinev1.Congestion {
	c := &status.Congestion
	described := describeLive(&c.Verdict, in)
	described.Port = c.Link
	described.Areas = &treelinev1.Areas{
		By: status.AreasBy, Count: uint32(c.AreaCount), Limit: congestion.DefaultMaxAreas,
		Merged: c.Merged > 0, Raised: uint32(c.RaisedAreas),
	}
	return described
}

// describeLive adds the advice that holds only for a site that goes on.
func describeLive(v *congestion.Verdict, in *treelinev1.Input) *treelinev1.Congestion {
	described := DescribeVerdict(v)
	switch {
	case in.GetProblem() != "":
		described.Advice = []string{"see to the input first: " + in.GetProblem()}
	case v.State == congestion.Learning:
		described.Advice = append(described.Advice, "wait: the first minutes of traffic become the baselines")
	case v.State == congestion.NoData:
		described.Advice = append(described.Advice,
			"there is too little traffic to judge by: if there should be more, run treeline doctor on the feed")
	}
	return described
}

// DescribeVerdict gives a verdict as a status shows it.
func DescribeVerdict(v *congestion.Verdict) *treelinev1.Congestion {
	described := &treelinev1.Congestion{State: v.State.String()}
	for _, advice := range v.Advice {
		described.Advice = append(described.Advice, advice.Text())
	}
	if v.State >= congestion.Normal && v.Clients > 0 {
		described.Suffering, described.Clients = new(uint32(v.Suffering)), new(uint32(v.Clients))
	}
	for _, s := range v.Signs {
		sign := &treelinev1.Sign{Name: s.Name, Unit: string(s.Unit), Samples: s.Samples, Raised: s.Raised}
		if s.HasValue {
			sign.Value = &s.Value
		}
		if s.HasBaseline {
			sign.Baseline = &s.Baseline
		}
		if s.HasMultiple {
			sign.Multiple = &s.Multiple
		}
		if s.Clients > 0 {
			sign.Suffering, sign.Clients = new(uint32(s.Suffering)), new(uint32(s.Clients))
		}
		described.Signs = append(described.Signs, sign)
	}
	return described
}
