// Package alertcmd has the commands alert and incidents. It reads files of alerts with
// node/alert, and reaches nodes through the api client.
package alertcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/config/units"
)

// Command returns "treeline alert".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alert",
		Short: "Add, list and delete alerts, and see what is firing",
		Long: `Alert manages the cluster's alerts through any node. One node judges them
every second, and tells a webhook or Alertmanager when one fires or resolves.`,
	}
	return cli.Group(cmd, alertApplyCommand(), alertListCommand(), alertDeleteCommand())
}

func alertApplyCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Add or change the alerts that YAML files define",
		Long: `Apply adds the alerts in YAML files, or changes those of the same names. - is
standard input. If one alert is wrong, none is applied. A file looks like this:

  name: heavy
  on: heavy_hitter    # or congestion, flood, threshold, coverage, event
  zone: jp
  metric: top_dst
  over: 20%           # or 800Mbit/s, 50kpps, 60MB, 5e9; a threshold may have under instead
  when: certainly     # or possibly
  for: 10s
  labels: {severity: page}
  alertmanager: http://127.0.0.1:9093   # or webhook: URL; several as [URL, URL]

An alert on the events that rules derive has these in place of a metric and a limit:

  on: event
  event: FloodTarget
  by: [target]        # one alert for each site and target
  resolve_after: 1m   # with no further event; or resolved_by: TYPE`,
		Example: `  treeline alert apply alerts.yaml
  echo '{name: congested, on: congestion, webhook: "http://127.0.0.1:8080/"}' | treeline alert apply -`,
		RunE: func(cmd *cobra.Command, files []string) error {
			rules, err := cli.ReadDefinitions(cmd, files, alert.Read)
			if err != nil {
				return err
			}
			request := &treelinev1.ApplyAlertsRequest{Rules: rules}
			report := func(response *treelinev1.ApplyAlertsResponse) string {
				return show.OutcomeLines(response.GetAlerts())
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ApplyAlerts, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func alertListCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the alerts, and what is firing",
		Example: `  treeline alert list --json | jq -r '.alerts[].firing[].summary'`,
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListAlerts, &treelinev1.ListAlertsRequest{}, alertTables)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func alertTables(list *treelinev1.ListAlertsResponse) string {
	if len(list.GetAlerts()) == 0 {
		return "There are no alerts; \"treeline alert apply --help\" shows how to add one.\n"
	}
	rules := show.NewTable("ALERT", "ZONE", "FIRES ON", "RECEIVER", ">FIRING", ">UNSENT")
	firing := show.NewTable("FIRING", "SINCE", "AT THAT TICK")
	var notes strings.Builder
	for _, a := range list.GetAlerts() {
		r := a.GetRule()
		if r.GetOn() != "" {
			firingCount, unsent := fmt.Sprint(len(a.GetFiring())), fmt.Sprint(a.GetUnsent())
			rules.Add(r.GetName(), r.GetZone(), conditionText(r), receiversText(r), firingCount, unsent)
		}
		for _, f := range a.GetFiring() {
			firing.Add(r.GetName(), show.Time(f.GetSince()), f.GetSummary())
		}
		if a.Problem != nil {
			fmt.Fprintln(&notes, show.Caution.Render(r.GetName()+":"), a.GetProblem())
		}
	}
	text := rules.String()
	if !firing.Empty() {
		text += "\n" + firing.String()
	}
	if list.Sender != nil {
		fmt.Fprintf(&notes, "The sender is %s.\n", list.GetSender())
	}
	return text + "\n" + notes.String()
}

func receiversText(r *treelinev1.AlertRule) string {
	kinds := []string{r.GetReceiver()}
	for _, more := range r.GetMoreReceivers() {
		kinds = append(kinds, more.GetReceiver())
	}
	return strings.Join(kinds, ", ")
}

func conditionText(r *treelinev1.AlertRule) string {
	limit := "over " + units.Amount{Number: r.GetOver(), Unit: r.GetUnit()}.String()
	switch {
	case r.OverShare != nil:
		limit = fmt.Sprintf("over %.12g%%", 100*r.GetOverShare())
	case r.Under != nil:
		limit = "under " + units.Amount{Number: r.GetUnder(), Unit: r.GetUnit()}.String()
	case r.UnderShare != nil:
		limit = fmt.Sprintf("under %.12g%%", 100*r.GetUnderShare())
	}
	text := map[string]string{
		"congestion":   "a site's state " + r.GetState(),
		"flood":        "a flood",
		"coverage":     fmt.Sprintf("%s of the sites missing from %s", limit, r.GetMetric()),
		"heavy_hitter": fmt.Sprintf("a key of %s %s %s", r.GetMetric(), r.GetWhen(), limit),
		"threshold":    fmt.Sprintf("%s of %s %s %s", r.GetValue(), r.GetMetric(), r.GetWhen(), limit),
		"event":        r.GetEvent() + " of the rules " + r.GetRules(),
	}[r.GetOn()]
	if by := r.GetBy(); len(by) > 0 {
		text += ", by " + strings.Join(by, ", ")
	}
	if r.GetResolvedBy() != "" {
		text += ", until " + r.GetResolvedBy()
	}
	if r.GetForS() > 0 {
		text += fmt.Sprintf(" for %d s", r.GetForS())
	}
	return text
}

func alertDeleteCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "delete ALERT",
		Short:   "Delete an alert from every node, and resolve what it is firing for",
		Example: "  treeline alert delete flood",
		Args:    cli.OneArgument("name one alert; \"treeline alert list\" lists them"),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.DeleteAlertRequest{Name: args[0]}
			report := func(r *treelinev1.DeleteAlertResponse) string {
				return show.Bold.Render(r.GetName()) + " deleted\n"
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).DeleteAlert, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
