package querycmd

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

const (
	// The most sites or areas, and keys, that top asks for: more than a tall terminal shows.
	topSites, topKeys = 20, 100
	// signsTimeout keeps a site that has just died from holding up the view.
	signsTimeout = time.Second
)

// An overview is what top shows. Each answer has its own time and coverage.
type overview struct {
	traffic, states, areas, hitters *treelinev1.Answer
	signs                           []*treelinev1.Congestion // for each site in states; nil if it did not say
}

func fetchOverview(ctx context.Context, client *api.Client, zone string, keys uint32) (*overview, error) {
	var o overview
	var calls errgroup.Group
	query := func(answer **treelinev1.Answer, metric string, limit uint32) {
		calls.Go(func() (err error) {
			request := &treelinev1.QueryRequest{Metric: metric, Zone: zone, Limit: limit}
			*answer, err = cli.CallInTime(ctx, client, (*api.Client).Query, request)
			return err
		})
	}
	query(&o.traffic, "traffic", 0)
	query(&o.states, "congested_sites", topSites)
	query(&o.areas, "congested_areas", topSites)
	query(&o.hitters, "top_dst", keys)
	if err := calls.Wait(); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, signsTimeout)
	defer cancel()
	o.signs = make([]*treelinev1.Congestion, len(o.states.GetTop()))
	for i, site := range o.states.GetTop() {
		calls.Go(func() error {
			status, _ := client.Status(ctx, &treelinev1.StatusRequest{Site: site.GetKey()}) // shown as unknown signs
			o.signs[i] = status.GetCongestion()
			return nil
		})
	}
	return &o, calls.Wait()
}

func (o *overview) json() any {
	signs := map[string]any{}
	for i, site := range o.states.GetTop() {
		signs[site.GetKey()] = nil
		if o.signs[i] != nil {
			signs[site.GetKey()] = api.JSON(o.signs[i])
		}
	}
	return map[string]any{
		"traffic":         api.JSON(o.traffic),
		"congested_sites": api.JSON(o.states),
		"congested_areas": api.JSON(o.areas),
		"top_dst":         api.JSON(o.hitters),
		"congestion":      signs,
	}
}

// lines is the overview without a terminal.
func (o *overview) lines(now time.Time) string {
	text := ""
	line := func(a *treelinev1.Answer, label, rest string) {
		text += fmt.Sprintf("%s  %-15s  %s\n", show.TickText(a), label, rest)
	}
	for _, a := range []*treelinev1.Answer{o.traffic, o.hitters, o.areas, o.states} {
		line(a, a.GetMetric(), show.AnswerSummary(a, now))
	}
	for i, site := range o.states.GetTop() {
		for _, reason := range o.reasons(i) {
			line(o.states, "sign", site.GetKey()+"  "+reason)
		}
	}
	return text
}

// reasons says what raised the i-th site of o.states.
func (o *overview) reasons(i int) []string {
	if o.signs[i] == nil {
		return []string{"its node did not give the signs"}
	}
	if reasons := show.RaisedSigns(o.signs[i]); len(reasons) > 0 {
		return reasons
	}
	return []string{"no sign is raised any more"}
}
