package rulescmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/placement"
)

func rulesExplainCommand() *cobra.Command {
	var policyName string
	var asJSON, asDot bool
	cmd := &cobra.Command{
		Use:   "explain FILE",
		Short: "Show the plan of a file of rules, and draw its contexts",
		Long: `Explain shows what a file of rules compiles to. Read each operator from the foot
up: the context window, the filters, the pattern or aggregate, and on top what each
rule that shares it derives or changes. For rules across a zone, it shows where they
run and which events are sent there. Last come the contexts and their transitions.`,
		Example: `  treeline rules explain edge.rules
  treeline rules explain edge.rules --dot | dot -Tsvg > contexts.svg`,
		Args: oneRulesFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON && asDot {
				return errors.New("--json and --dot are two forms of output; choose one")
			}
			e, err := explainRules(cmd, args[0], policyName)
			switch {
			case err != nil:
				return err
			case asJSON:
				return show.JSON(cmd.OutOrStdout(), e)
			case asDot && len(e.Contexts) == 0:
				const form = "no rule of %s changes a context, so there is nothing to draw; " +
					"leave out --dot to see its plan"
				return fmt.Errorf(form, cli.InputName(args[0]))
			case asDot:
				return show.Printf(cmd.OutOrStdout(), "%s", contextsDot(e.Contexts))
			}
			return show.Printf(cmd.OutOrStdout(), "%s", explanationText(e))
		},
	}
	cmd.Flags().StringVar(&policyName, "placement", placement.Policies[0].Name(),
		"the `policy` that places rules across a zone: distributed or central")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&asDot, "dot", false, "print the contexts and their transitions for Graphviz")
	return cmd
}

func explainRules(cmd *cobra.Command, file, policyName string) (e placement.Explanation, err error) {
	policy, err := catalog.ParsePolicy(policyName)
	if err != nil {
		return e, err
	}
	source, _, err := readRules(cmd, file)
	if err != nil {
		return e, err
	}
	d, err := placement.Deploy(file, source, policy, rules.Options{})
	if err != nil {
		return e, err
	}
	return d.Explain(), nil
}

func explanationText(e placement.Explanation) string {
	var blocks []string
	for _, plan := range e.Plans {
		title := "Plan " + plan.Scope
		if plan.At != nil {
			title += ", at the host of " + string(*plan.At)
		}
		blocks = append(blocks, show.Bold.Render(title)+"\n")
		for _, op := range plan.Operators {
			blocks = append(blocks, operatorText(op))
		}
		var routes planRows
		for _, route := range plan.Routes {
			routes.add("route", route.Type+listed(" e where ", route.Where, " AND ")+"  "+show.Faint.Render("("+e.Placement+")"))
		}
		if routes.Len() > 0 {
			blocks = append(blocks, routes.String())
		}
	}
	for _, view := range e.Contexts {
		blocks = append(blocks, contextsText(view, e.PartitionBy))
	}
	return strings.Join(blocks, "\n")
}

// planRows lines up the levels of a plan.
type planRows struct{ strings.Builder }

func (p *planRows) add(level, text string) { fmt.Fprintf(p, "  %-10s %s\n", level, text) }

func operatorText(op rules.OperatorView) string {
	var rows planRows
	for _, r := range op.Rules {
		note := fmt.Sprintf("line %d", r.Line)
		if !slices.Equal(r.Window, op.Window) {
			note += listed(", in ", r.Window, " or ")
		}
		for _, result := range slices.Compact(r.Result) {
			rows.add(r.Action, result+"  "+show.Faint.Render("("+note+")"))
		}
		for _, having := range slices.Compact(r.Having) {
			rows.add("having", having)
		}
	}
	if len(op.Rules) > 1 {
		rows.add("shared", fmt.Sprintf("all that is below, by these %d rules", len(op.Rules)))
	}
	for _, b := range op.Branches {
		if b.Pattern != b.Filters[0].Event || len(op.Branches) > 1 || len(b.Aggregates) > 0 {
			rows.addBranch(op, b)
		}
		for _, f := range b.Filters {
			rows.add("filter", f.Event+listed(" where ", f.Where, " AND "))
		}
	}
	for _, x := range op.Indexes {
		rows.add("index", x.Event+cmp.Or(listed(" by ", x.By, ", "), " by time alone"))
	}
	rows.add("window", cmp.Or(strings.Join(op.Window, " or "), "always"))
	return rows.String()
}

func (p *planRows) addBranch(op rules.OperatorView, b rules.BranchView) {
	level, text := "pattern", b.Pattern+listed(" where ", b.Join, " AND ")
	if len(b.Aggregates) > 0 {
		level, text = "aggregate", strings.Join(b.Aggregates, ", ")+listed(" by ", b.GroupBy, ", ")
	}
	if op.WithinS != nil {
		text += ", within " + strconv.FormatFloat(*op.WithinS, 'f', -1, 64) + " s"
	}
	if op.Select != "each" {
		text += ", select " + op.Select
	}
	if op.Consume {
		text += ", consume"
	}
	if b.Waits {
		text += ", waits"
	}
	p.add(level, text)
}
