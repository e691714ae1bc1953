package askcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/query/ask"
	"github.com/treeline-net/treeline/node/query/explain"
)

// Explain returns "treeline explain".
func Explain() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain VALUE",
		Short: "Say which traffic rose in a period, against the time before",
		Long: `Explain compares a period with the time before it, from the flows that the sites
keep. It lists the narrowest predicates that hold the rise, the largest first.
Each can be given to "treeline ask --where", and --json has it as fields too.

A cause has at least doubled against the rest of the traffic, beyond chance, and
by 1% of the period's total. So there is none in calm, or if all rose alike.

The value is bytes, packets or flows, or a TCP count: sessions, ended,
unanswered, sent or resent. Times are as for "treeline ask".`,
		Example: `  treeline explain bytes --since 1m
  treeline explain packets --zone jp --since 21:07 --until 21:12
  treeline explain packets --where 'dst in "192.0.2.0/24"' --since 1m --before 30m
  treeline explain bytes --data evening --since 2026-05-01T21:07:00Z`,
		Args: oneValue,
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := f.explain(cmd, args[0])
			switch {
			case err != nil:
				return err
			case f.AsJSON:
				return show.JSON(cmd.OutOrStdout(), api.JSON(e))
			}
			return show.Printf(cmd.OutOrStdout(), "%s", explanationText(e))
		},
	}
	f.register(cmd, "the `time` at which the period begins")
	cmd.Flags().StringVar(&f.before, "before", "", "compare with the traffic before this `time` (default --since)")
	return cmd
}

type explainFlags struct {
	flags
	before string
}

func (f *explainFlags) explain(cmd *cobra.Command, value string) (*treelinev1.Explanation, error) {
	if f.question.GetSince() == "" {
		return nil, errors.New("no period is given; give --since, at about the time when the rise began")
	}
	if err := f.finish(cmd, value); err != nil {
		return nil, err
	}
	typed := &f.question
	before, _, err := units.Localize(f.before, typed.GetSince(), time.Now())
	if err != nil {
		return nil, err
	}
	request := &treelinev1.ExplainRequest{
		Value: value, Where: typed.GetWhere(), Since: typed.GetSince(), Until: typed.GetUntil(), Before: before,
		Zone: typed.GetZone(), Timeout: typed.GetTimeout(), Class: typed.GetClass(),
		KeyFile: typed.GetKeyFile(), Mask: typed.GetMask(),
	}
	q, err := explain.Parse(request, time.Now())
	if err != nil {
		return nil, plain(err)
	}
	return put(cmd.Context(), &f.flags, &q.Question,
		func(ctx context.Context, folder *ask.Site) (*treelinev1.Explanation, error) {
			return explain.Explain(ctx, explain.Folder{Site: folder}, q)
		},
		func(ctx context.Context, client *api.Client) (*treelinev1.Explanation, error) {
			return client.Explain(ctx, request)
		})
}

// explanationText has the caveats of the period before its numbers, as an answer does.
func explanationText(e *treelinev1.Explanation) string {
	during, before := asAnswer(e, e.GetDuring()), asAnswer(e, e.GetBefore())
	text := heading(during) + caveats(during)
	if during.GetCoverage().GetSites() == 0 {
		return text
	}
	when := show.Time(before.GetSince()) + " to " + show.Time(before.GetUntil())
	if !e.GetCompared() {
		return text + show.Caution.Render("NOT COMPARED:") + " too little is covered of the time before, " + when + "\n" +
			gapLines(before) + "Give a later --since, or with --before the end of a time that is covered.\n"
	}
	text += "Compared with " + when + "\n" + gapLines(before)
	if sites := e.GetUncompared(); len(sites) > 0 {
		text += show.Caution.Render("NOT COMPARED:") + " " + show.Printable(strings.Join(sites, ", ")) +
			", where too little is covered of one of the two times\n"
	}
	text += "\n" + causeTable(e)
	if len(e.GetCauses()) == 0 {
		text += "Nothing rose more than the rest.\n"
	}
	return text
}

// asAnswer is as much of an answer as its heading and caveats read.
func asAnswer(e *treelinev1.Explanation, p *treelinev1.ComparedPeriod) *treelinev1.FlowAnswer {
	return &treelinev1.FlowAnswer{
		Value: e.GetValue(), Where: e.GetWhere(), Zone: e.Zone, Mask: e.Mask, Since: p.GetSince(), Until: p.GetUntil(),
		Coverage: p.GetCoverage(), Confidence: p.Confidence, WideBy: p.GetWideBy(),
	}
}

func causeTable(e *treelinev1.Explanation) string {
	rate := func(f *treelinev1.Figure) string { return span(e.GetRateUnit(), f.GetRate()) }
	t := show.NewTable(">OF THE RISE", ">DURING", ">BEFORE", "SITE", "WHERE")
	for _, c := range e.GetCauses() {
		t.Add(fmt.Sprintf("about %.0f%%", 100*c.GetShare()), rate(c.GetDuring()), rate(c.GetBefore()),
			show.Printable(c.GetSite()), show.Printable(c.GetWhere()))
	}
	t.Add("", rate(e.GetDuring().GetTotal()), rate(e.GetBefore().GetTotal()), "", show.Bold.Render("total"))
	return t.WithoutBlanks().String()
}
