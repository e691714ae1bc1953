package clustercmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// WhyCommand returns "treeline why".
func WhyCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.WhyRequest
	cmd := &cobra.Command{
		Use:   "why [SITE [AREA]]",
		Short: "Say why a site or an area is congested, who suffers and who fills it",
		Long: `Why gives the state of a site, or of one of its areas, with the signs beside their
baselines, how many clients suffer, who suffers most and who moves most bytes.
Any node passes the question on to the site.

With no argument, or with a zone, it lists all that is raised now. An AREA is
named as in congested_areas. A token sees clients only if it was made with --role ask.`,
		Example: `  treeline why
  treeline why jp/chubu/nagaoka
  treeline why jp/chubu/nagaoka 100.64.7.0/24
  treeline why --json | jq '.verdicts[] | {site, area, state: .congestion.state}'`,
		ValidArgsFunction: cli.CompleteSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return errors.New("name one site and one area; put an area with spaces in quotes")
			}
			// One argument may be a key of congested_areas, which holds both.
			request.Zone, request.Area, _ = strings.Cut(strings.TrimSpace(strings.Join(args, " ")), " ")
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Why, &request, whyText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().Uint32VarP(&request.Limit, "limit", "n", 20, "the most `sites and areas` to give, up to 100")
	return cmd
}

func whyText(r *treelinev1.WhyResponse) string {
	verdicts := r.GetVerdicts()
	if r.GetCoverage() != nil || len(verdicts) == 0 {
		return zoneText(r)
	}
	parts := []string{verdictText(verdicts[0])}
	if r.GetWithheld() {
		const withheld = `This token may not see clients; make one that may with "treeline token create --role ask".`
		parts = append(parts, withheld+"\n")
	}
	if len(verdicts) > 1 || r.GetLeftOut() > 0 {
		parts = append(parts, raisedTable(verdicts[1:], r.GetLeftOut()))
	}
	return strings.Join(parts, "\n")
}

// zoneText says first what the list may lack.
func zoneText(r *treelinev1.WhyResponse) string {
	c := r.GetCoverage()
	var silent strings.Builder
	for _, site := range r.GetUnanswered() {
		fmt.Fprintf(&silent, "%s %s has something raised, but did not say why\n", show.Caution.Render("SILENT:"), site)
	}
	text := show.LackingLine(c) + show.UnjudgedLines(c) + silent.String()
	switch {
	case len(r.GetVerdicts()) > 0:
		return text + raisedTable(r.GetVerdicts(), r.GetLeftOut())
	case c.GetSites() > 0 && len(r.GetUnanswered()) == 0:
		return text + fmt.Sprintf("Nothing is raised at %s.\n", show.Counted(c.GetSites(), "judged site"))
	}
	return text
}

func verdictText(v *treelinev1.Verdict) string {
	place := show.Bold.Render(v.GetSite())
	if v.Area != nil {
		place = show.Bold.Render(show.Printable(v.GetArea())) + " at " + place
	}
	text := fmt.Sprintf("%s, over the %d s to %s\n", place, v.GetWindowS(), show.Time(v.GetTime()))
	text += show.CongestionText("State", v.GetCongestion())

	rate := show.Unit(aggregate.BitsPerSecond).One
	sufferers := show.NewTable("SUFFERS MOST", "BY", ">VALUE")
	fillers := show.NewTable("FILLS IT", ">DOWN", ">UP", ">SHARE")
	for _, s := range v.GetSufferers() {
		sufferers.Add(s.GetClient(), s.GetSign(), show.Unit(s.GetUnit()).One(s.GetValue()))
	}
	for _, f := range v.GetFillers() {
		fillers.Add(f.GetClient(), rate(f.GetDownBitsPerS()), rate(f.GetUpBitsPerS()), show.Percent(f.GetShare()))
	}
	parts := []string{text}
	for _, t := range []*show.Table{sufferers, fillers} {
		if !t.Empty() {
			parts = append(parts, t.String())
		}
	}
	return strings.Join(parts, "\n")
}

func raisedTable(verdicts []*treelinev1.Verdict, leftOut uint32) string {
	t := show.NewTable("SITE", "AREA", "STATE", ">SUFFERING", "RAISED BY")
	for _, v := range verdicts {
		c := v.GetCongestion()
		area, reasons := show.Printable(v.GetArea()), strings.Join(show.RaisedSigns(c), ", ")
		t.Add(v.GetSite(), area, show.StyledState(c.GetState()), show.SufferingOf(c), reasons)
	}
	text := t.WithoutBlanks().String()
	if leftOut > 0 {
		text += fmt.Sprintf("At least %s more are raised.\n", show.Count(uint64(leftOut)))
	}
	return text + show.Faint.Render(`"treeline why SITE AREA" says who suffers, and who fills it.`) + "\n"
}
