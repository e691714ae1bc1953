package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

const (
	// The most sites and keys that top asks for: more than a tall terminal shows.
	topSites, topKeys = 20, 100
	// signsTimeout keeps a site that has just died from holding up the view.
	signsTimeout = time.Second
)

func topCommand() *cobra.Command {
	var flags clientFlags
	var zone string
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show congested sites, heavy hitters and traffic, live",
		Long: `Top shows a zone's traffic, its congested sites with the signs that raised them,
and the destinations that fill it, each with its coverage. It asks again every
second, until q or Ctrl-C. Without a terminal it prints plain lines.`,
		Example: `  treeline top
  treeline top --zone jp/chubu
  treeline top | tee evening.log`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return unlessInterrupted(cmd.Context(), runTop(cmd, &flags, zone))
		},
	}
	flags.register(cmd, "print a line of JSON each second")
	zoneFlag(cmd, &zone)
	return cmd
}

func runTop(cmd *cobra.Command, flags *clientFlags, zone string) error {
	client, err := api.Dial(flags.address)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	live, keys := isTerminal(out) && !flags.asJSON, uint32(defaultKeys)
	if live {
		keys = topKeys
	}
	fetch := func(ctx context.Context) (*overview, error) { return fetchOverview(ctx, client, zone, keys) }
	last, err := fetch(ctx)
	if err != nil {
		return err
	}

	if live {
		return showLive(ctx, out, last.page(nil), func(ctx context.Context, show func(page)) error {
			// A node that is lost may come back, so the view stays, and says so.
			for nextSecond(ctx) {
				next, err := fetch(ctx)
				if err == nil {
					last = next
				}
				show(last.page(unlessInterrupted(ctx, err)))
			}
			return nil
		})
	}
	for {
		if flags.asJSON {
			err = printJSON(out, last.json())
		} else {
			err = printf(out, "%s", last.lines(time.Now()))
		}
		if err != nil || !nextSecond(ctx) {
			return err
		}
		if last, err = fetch(ctx); err != nil {
			return err
		}
	}
}

// nextSecond waits for the clock's next second, and reports false if ctx ends first.
func nextSecond(ctx context.Context) bool {
	select {
	case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second))):
		return true
	case <-ctx.Done():
		return false
	}
}

// An overview is what top shows. Each answer has its own time and coverage.
type overview struct {
	traffic, states, hitters *treelinev1.Answer
	signs                    []*treelinev1.Congestion // for each site in states; nil if it did not say
}

func fetchOverview(ctx context.Context, client *api.Client, zone string, keys uint32) (*overview, error) {
	var o overview
	var calls errgroup.Group
	query := func(answer **treelinev1.Answer, metric string, limit uint32) {
		calls.Go(func() (err error) {
			*answer, err = callInTime(ctx, client, (*api.Client).Query, &treelinev1.QueryRequest{Metric: metric, Zone: zone, Limit: limit})
			return err
		})
	}
	query(&o.traffic, "traffic", 0)
	query(&o.states, "congested_sites", topSites)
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
		if signs[site.GetKey()] = nil; o.signs[i] != nil {
			signs[site.GetKey()] = api.JSON(o.signs[i])
		}
	}
	return map[string]any{
		"traffic": api.JSON(o.traffic), "congested_sites": api.JSON(o.states), "top_dst": api.JSON(o.hitters), "congestion": signs,
	}
}

// lines is the overview without a terminal.
func (o *overview) lines(now time.Time) string {
	text := ""
	line := func(a *treelinev1.Answer, label, rest string) {
		text += fmt.Sprintf("%s  %-15s  %s\n", tickText(a), label, rest)
	}
	for _, a := range []*treelinev1.Answer{o.traffic, o.hitters, o.states} {
		line(a, a.GetMetric(), coverageMarks(a, now)+"  "+answerFigures(a))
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
	if reasons := raisedSigns(o.signs[i]); len(reasons) > 0 {
		return reasons
	}
	return []string{"no sign is raised any more"}
}
