// Package floodcmd has the command that sets the rates from which a rise is a flood.
// It reaches nodes through the api client.
package floodcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/site/flood/floods"
)

// Command returns "treeline floods".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "floods",
		Short: "Set the rates from which a rise is a flood, and exempt prefixes",
		Long: `Floods manages the least rates of a flood, through any node. A flood is unanswered
traffic at three times its target's usual rate, which has risen by a least rate.
The longest prefix that holds a target decides. A change needs no restart, and
survives one.

"treeline query floods" shows the floods of this second, and "treeline incidents"
those that there have been.`,
	}
	return cli.Group(cmd, setCommand(), exemptCommand(), listCommand(), deleteCommand())
}

func setCommand() *cobra.Command {
	var flags cli.ClientFlags
	var rule treelinev1.FloodRule
	cmd := &cobra.Command{
		Use:   "set PREFIX...",
		Short: "Replace the least rates for some prefixes, or for all",
		Long:  "Set replaces the rule of each prefix. A rate that it leaves out comes from the next shorter prefix.",
		Example: `  treeline floods set all --packets 20kpps --bits 1Gbit/s
  treeline floods set 192.0.2.0/24 2001:db8:1::/48 --syns 500/s`,
		RunE: func(cmd *cobra.Command, args []string) error { return apply(cmd, &flags, args, &rule) },
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().Func("packets", "the least `rate` of packets, like 20kpps", rateInto(&rule.PacketsPerS, parseCount))
	cmd.Flags().Func("bits", "the least `rate` of bits, like 1Gbit/s", rateInto(&rule.BitsPerS, units.BitRate))
	cmd.Flags().Func("syns", "the least `rate` of SYNs, like 500/s", rateInto(&rule.SynsPerS, parseCount))
	return cmd
}

func rateInto(rate **float64, parse func(string) (float64, error)) func(string) error {
	return func(text string) error {
		number, err := parse(text)
		*rate = &number
		return err
	}
}

func parseCount(text string) (float64, error) {
	amount, err := units.ParseAmount(text)
	if err != nil || !slices.Contains([]string{"", units.PerSecond, units.PacketsPerSecond}, amount.Unit) {
		return 0, errors.New("give so many a second, like 20000, 20k/s or 20kpps")
	}
	return amount.Number, nil
}

func exemptCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "exempt PREFIX...",
		Short:   "Take no traffic to some prefixes for a flood",
		Example: "  treeline floods exempt 192.0.2.7 198.51.100.0/24",
		RunE: func(cmd *cobra.Command, args []string) error {
			return apply(cmd, &flags, args, &treelinev1.FloodRule{Exempt: true})
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

// apply gives each prefix the same rule.
func apply(cmd *cobra.Command, flags *cli.ClientFlags, args []string, like *treelinev1.FloodRule) error {
	request := &treelinev1.ApplyFloodRulesRequest{}
	for prefix := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		rule := proto.CloneOf(like)
		rule.Prefix = prefix
		if _, err := floods.Parse(rule); err != nil {
			return err
		}
		request.Rules = append(request.Rules, rule)
	}
	if len(request.Rules) == 0 {
		return fmt.Errorf("name an address or a prefix; see %s --help", cmd.CommandPath())
	}
	return cli.AskAndPrint(cmd, flags, (*api.Client).ApplyFloodRules, request, appliedText)
}

func appliedText(response *treelinev1.FloodRulesApplied) string {
	return show.OutcomeLines(response.GetRules())
}

func listCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the least rates and the exemptions",
		Example: "  treeline floods list",
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := func(list *treelinev1.FloodRules) string {
				t := show.NewTable("PREFIX", ">PACKETS", ">BITS", ">SYNS")
				for _, rule := range list.GetRules() {
					if rule.Problem != nil {
						show.Warn(cmd.ErrOrStderr(), "%s: %s", rule.GetPrefix(), rule.GetProblem())
					}
					t.Add(rule.GetPrefix(), rateText(rule, rule.PacketsPerS, units.PerSecond),
						rateText(rule, rule.BitsPerS, units.BitsPerSecond),
						rateText(rule, rule.SynsPerS, units.PerSecond))
				}
				return t.String()
			}
			request := &treelinev1.ListFloodRulesRequest{}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListFloodRules, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func rateText(rule *treelinev1.FloodRule, rate *float64, unit string) string {
	switch {
	case rule.GetExempt():
		return "exempt"
	case rate == nil:
		return show.Absent
	}
	return units.Amount{Number: *rate, Unit: unit}.String()
}

func deleteCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "delete PREFIX",
		Short:   "Take back the rates or the exemption of a prefix",
		Example: "  treeline floods delete 192.0.2.0/24",
		Args:    cli.OneArgument(`name one prefix; "treeline floods list" shows those that have a rule`),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.DeleteFloodRuleRequest{Prefix: args[0]}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).DeleteFloodRule, request, appliedText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
