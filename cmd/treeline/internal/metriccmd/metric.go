// Package metriccmd has the commands for an operator's own metrics: metric and record.
// It reads their files with node/metric, and reaches nodes through the api client.
package metriccmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/metric"
)

// Command returns "treeline metric".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "metric",
		Short: "Add, list, show and delete metrics, on a running cluster",
		Long: `Metric manages the cluster's metrics through any node. A metric's definition, its
spec, spreads to every node with no restart, also to those that join later, and
survives restarts.`,
	}
	return cli.Group(cmd, metricApplyCommand(), metricListCommand(), metricShowCommand(), metricDeleteCommand())
}

func metricApplyCommand() *cobra.Command {
	var flags cli.ClientFlags
	var checkOnly bool
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Add or change the metrics that YAML files define",
		Long: `Apply adds the metrics in YAML files, or changes those of the same names. - is
standard input. If one spec is wrong, none is applied. A file looks like this:

  name: dns_by_source
  value: bytes        # or packets, sessions, ended, unanswered, sent, resent, rtt
  key: src            # or dst, flow, port, src_as, tcp_flags, ...; or up to four: [src, port]
  mask: {ipv4: 24, ipv6: 48}
  predicate: dst_port == 53
  window: 60s
  every: 5s
  tolerance: 2%
  in_context: {congested: {tolerance: 0.5%}}   # finer at the sites that are in it
  only_in: [congested, flooded]                # and not measured at any other

Only the name and the value are needed. A metric whose meaning changes starts
with an empty window. A new tolerance, threshold or class keeps the window.

With a line like "event: Struggling", a metric counts the events that rules
derive at the sites. Its key and its values are then the event's fields.`,
		Example: `  treeline metric apply dns.yaml
  treeline metric apply --check metrics/*.yaml
  echo '{name: quic, value: bytes, predicate: protocol == "udp" and server_port == 443}' | treeline metric apply -`,
		RunE: func(cmd *cobra.Command, files []string) error {
			specs, err := cli.ReadDefinitions(cmd, files, metric.Read)
			if err != nil {
				return err
			}
			if checkOnly {
				return printChecked(cmd, specs, flags.AsJSON)
			}
			request := &treelinev1.ApplyRequest{Specs: specs}
			report := func(r *treelinev1.ApplyResponse) string {
				for _, m := range r.GetMetrics() {
					for _, warning := range m.GetWarnings() {
						show.Warn(cmd.ErrOrStderr(), "%s: %s", m.GetName(), warning)
					}
				}
				return appliedText(r)
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ApplyMetrics, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().BoolVar(&checkOnly, "check", false,
		"ask no node; only check the files, and print their specs with the defaults filled in")
	return cmd
}

func printChecked(cmd *cobra.Command, specs []*treelinev1.Spec, asJSON bool) error {
	if asJSON {
		return show.JSON(cmd.OutOrStdout(), api.JSON(&treelinev1.ApplyRequest{Specs: specs}))
	}
	var texts []string
	for _, spec := range specs {
		texts = append(texts, metric.Text(spec))
	}
	return show.Printf(cmd.OutOrStdout(), "%s", strings.Join(texts, "---\n"))
}

func appliedText(response *treelinev1.ApplyResponse) string {
	notes := map[string]string{"changed": "; its window starts empty", "tuned": "; its window is kept"}
	var text strings.Builder
	for _, m := range response.GetMetrics() {
		fmt.Fprintf(&text, "%s %s%s\n", show.Bold.Render(m.GetName()), m.GetOutcome(), notes[m.GetOutcome()])
	}
	return text.String()
}

func metricListCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the metrics, built in and your own",
		Example: `  treeline metric list --json | jq -r '.metrics[] | select(.built_in | not) | .spec.name'`,
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListMetrics, &treelinev1.ListRequest{}, metricTable)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func metricTable(list *treelinev1.ListResponse) string {
	t := show.NewTable("METRIC", "ORIGIN", "KIND", "VALUES", "KEY", ">WINDOW", ">EVERY", "PREDICATE")
	var problems strings.Builder
	for _, m := range list.GetMetrics() {
		s, origin := m.GetSpec(), "own"
		if m.Problem != nil {
			fmt.Fprintf(&problems, "%s %s\n", show.Caution.Render(s.GetName()+":"), m.GetProblem())
		}
		switch {
		case s.GetKind() == "":
			continue
		case m.GetBuiltIn():
			origin = "built in"
		case s.GetInput() == "record":
			origin = "own, recorded"
		case s.GetEvent() != "":
			origin = "own, of " + s.GetEvent()
		}
		key := cmp.Or(s.GetKey(), show.Absent)
		if mask := s.GetMask(); mask != nil {
			key += fmt.Sprintf(" /%d /%d", mask.GetIpv4(), mask.GetIpv6())
		}
		predicate := cmp.Or(strings.Join(strings.Fields(s.GetPredicate()), " "), show.Absent)
		if short := fmt.Sprintf("%.48s", predicate); short != predicate {
			predicate = short + "..."
		}
		t.Add(s.GetName(), origin, s.GetKind(), strings.Join(s.GetValues(), ", "), key,
			fmt.Sprintf("%d s", s.GetWindowS()), fmt.Sprintf("%d s", s.GetEveryS()), predicate)
	}
	return t.String() + problems.String()
}

func metricShowCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:               "show METRIC",
		Short:             "Print a metric's spec, as a file to edit and apply",
		Example:           "  treeline metric show top_dst > mine.yaml",
		Args:              cli.OneMetric,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.ShowRequest{Name: args[0]}
			report := func(m *treelinev1.Metric) string {
				if m.Problem != nil {
					show.Warn(cmd.ErrOrStderr(), "%s", m.GetProblem())
				}
				return metric.Text(m.GetSpec())
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ShowMetric, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func metricDeleteCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:               "delete METRIC",
		Short:             "Delete one of your own metrics from every node",
		Example:           "  treeline metric delete dns_by_source",
		Args:              cli.OneMetric,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.DeleteRequest{Name: args[0]}
			report := func(r *treelinev1.DeleteResponse) string {
				if r.GetRestored() {
					return show.Bold.Render(r.GetName()) + " deleted; the built-in metric of that name is back\n"
				}
				return show.Bold.Render(r.GetName()) + " deleted\n"
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).DeleteMetric, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
