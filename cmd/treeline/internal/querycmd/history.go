package querycmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
)

// pastFlags make query read history.
type pastFlags struct {
	at, since, until string
	points           uint32
}

func (f *pastFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.at, "at", "",
		"give the answer that stood at this `time`: like 21:07, 2026-05-01 21:07, or 90m for so long ago")
	cmd.Flags().StringVar(&f.since, "since", "", "give the answers since this `time`, like 21:07, 12h or 7d")
	cmd.Flags().StringVar(&f.until, "until", "", "end the period of --since at this `time` (default now)")
	cmd.Flags().Uint32Var(&f.points, "points", 0, "the most `answers` for --since, up to 1000 (default 120)")
}

func (*pastFlags) given(cmd *cobra.Command) bool {
	return cli.AnyGiven(cmd, "at", "since", "until", "points") != ""
}

func (f *pastFlags) run(cmd *cobra.Command, flags *questionFlags, metric string, required *coverageFlag) error {
	if name := cli.AnyGiven(cmd, "by", "key", "exact", "class"); name != "" {
		const form = "--%s is for the present, and history has only whole answers; " +
			"leave it out, or pick a part with --zone"
		return fmt.Errorf(form, name)
	}
	if f.at == "" && cli.AnyGiven(cmd, "require-coverage") != "" {
		return errors.New("--require-coverage judges one answer; use it with --at")
	}
	at, _, atErr := units.Localize(f.at, "", time.Now())
	since, until, periodErr := units.Localize(f.since, f.until, time.Now())
	if err := cmp.Or(atErr, periodErr); err != nil {
		return err
	}
	request := &treelinev1.HistoryRequest{
		Metric: metric, Zone: flags.zone, Limit: flags.request(cmd, metric).GetLimit(),
		At: at, Since: since, Until: until, Points: f.points,
	}
	if f.at == "" {
		if !flags.AsJSON && cli.AnyGiven(cmd, "limit") == "" {
			request.Limit = keysInLine
		}
		return cli.AskAndPrint(cmd, &flags.ClientFlags, (*api.Client).History, request, periodText)
	}
	response, err := cli.Ask(cmd, &flags.ClientFlags, (*api.Client).History, request)
	if err != nil {
		return err
	}
	for _, point := range response.GetPoints() {
		answer := point.GetAnswer()
		if point.GetOtherSpec() {
			fmt.Fprintln(cmd.ErrOrStderr(), "The metric has been changed or deleted since this answer.")
		}
		if point.GetFilled() {
			fmt.Fprintln(cmd.ErrOrStderr(), "This answer was added up later, from what the zone's parts had kept.")
		}
		if flags.AsJSON {
			err = show.JSON(cmd.OutOrStdout(), api.JSON(answer))
		} else {
			err = show.Printf(cmd.OutOrStdout(), "%s", show.Answer(answer, answer.GetTime().AsTime()))
		}
		err = errors.Join(err, required.check(answer.GetCoverage()))
	}
	return err
}

// keysInLine is how many keys each answer of a period shows without -n.
const keysInLine = 3

// periodText writes a line for each answer, and one for each gap. If those are not all
// the ticks of the period, its extremes follow.
func periodText(r *treelinev1.HistoryResponse) string {
	var text strings.Builder
	var last *treelinev1.Answer
	known := r.GetSince().AsTime()
	gap := func(end time.Time) {
		from, to := known.Format(time.RFC3339), end.Format(time.RFC3339)
		fmt.Fprintf(&text, "%s some answers are lacking between %s and %s\n", show.Caution.Render("GAP:"), from, to)
	}
	for _, point := range r.GetPoints() {
		answer := point.GetAnswer()
		tick := answer.GetTime().AsTime()
		if point.GetAfterGap() {
			gap(tick)
		}
		text.WriteString(show.AnswerLine(answer, tick))
		if point.GetOtherSpec() {
			text.WriteString("  " + show.Caution.Render("OTHER SPEC"))
		}
		if point.GetFilled() {
			text.WriteString("  " + show.Caution.Render("FILLED IN"))
		}
		if figures := show.StepFigures(point.GetSummary(), answer); len(figures) > 0 {
			text.WriteString("  |  " + strings.Join(figures, "  "))
		}
		text.WriteString("\n")
		last = answer
		known = tick
	}
	if r.GetEndsInGap() {
		gap(r.GetUntil().AsTime())
	} else if len(r.GetPoints()) == 0 {
		text.WriteString("The period lies between two kept answers; ask for a longer one, or use --at.\n")
	}
	if r.GetUnheardSites() > 0 {
		fmt.Fprintf(&text, "%s could not be asked, and may keep more.\n", show.Counted(r.GetUnheardSites(), "site"))
	}
	if int(r.GetSummary().GetTicks()) > len(r.GetPoints()) {
		text.WriteString("\n" + show.Summary(r.GetSummary(), last))
	}
	return text.String()
}
