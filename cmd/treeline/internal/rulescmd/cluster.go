package rulescmd

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func rulesApplyCommand() *cobra.Command {
	var flags cli.ClientFlags
	var name, policy string
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Install files of rules on every node",
		Long: `Apply installs files of rules across the cluster, with no restart. Each goes by its
file's name, less the extension, and replaces any of that name. If one has a
mistake, none is applied. A file that changes starts again, in its default context.`,
		Example: `  treeline rules apply subscribers.rules
  treeline rules show default | sed 's/10000/50000/' | treeline rules apply - --name default`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			switch {
			case len(paths) == 0:
				return errors.New("name a file of rules, or - for standard input; \"treeline rules --help\" shows one")
			case name != "" && len(paths) > 1:
				return errors.New("--name is for one file; apply them one by one")
			case name == "" && slices.Contains(paths, "-"):
				return errors.New("standard input has no name; give one with --name")
			}
			files, err := cli.ReadDefinitions(cmd, paths, func(path string, r io.Reader) ([]*treelinev1.RuleFile, error) {
				source, err := io.ReadAll(io.LimitReader(r, lang.MaxSource+1))
				if err == nil {
					_, err = lang.Parse(path, source)
				}
				file := &treelinev1.RuleFile{Name: name, Source: string(source), Placement: policy}
				if name == "" {
					file.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
				}
				return []*treelinev1.RuleFile{file}, err
			})
			if err != nil {
				return err
			}
			request := &treelinev1.ApplyRulesRequest{Files: files}
			report := func(r *treelinev1.ApplyRulesResponse) string {
				return show.OutcomeLines(r.GetFiles())
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ApplyRules, request, report)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the `name` under which to install the file")
	cmd.Flags().StringVar(&policy, "placement",
		"distributed", "the `policy` for rules across zones: distributed or central")
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func rulesListCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the cluster's files of rules, and what they have done at one node",
		Example: `  treeline rules list --json | jq '.files[] | {name: .file.name, contexts}'`,
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListRules, &treelinev1.ListRulesRequest{}, rulesTable)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func rulesTable(list *treelinev1.ListRulesResponse) string {
	files := show.NewTable("RULES", "PLACEMENT", "CONTEXTS", ">EVENTS", ">DERIVED", ">HELD", ">WITHHELD", ">LOST", "SHOWS")
	var notes strings.Builder
	for _, f := range list.GetFiles() {
		name, c := f.GetFile().GetName(), f.GetCounters()
		if f.Problem != nil {
			fmt.Fprintln(&notes, show.Caution.Render(name+":"), f.GetProblem())
			continue
		}
		held := c.GetHeld() + c.GetWaiting()
		lost := c.GetUnheld() + c.GetCutShort() + c.GetDropped() + c.GetUnswitched()
		files.Add(name, f.GetFile().GetPlacement(), strings.Join(f.GetContexts(), ", "),
			show.Count(c.GetEvents()), show.Count(c.GetDerived()), show.Count(held), show.Count(c.GetWithheld()),
			show.Count(lost), strings.Join(f.GetDerives(), ", "))
	}
	return fmt.Sprintf("%s\n%sThe contexts and counts are those of %s.\n", files, &notes, list.GetSite())
}

func rulesShowCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "show RULES",
		Short:   "Print an installed file of rules",
		Example: "  treeline rules show default > default.rules",
		Args:    oneInstalledFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := cli.Ask(cmd, &flags, (*api.Client).ListRules, &treelinev1.ListRulesRequest{})
			if err != nil {
				return err
			}
			var names []string
			for _, f := range list.GetFiles() {
				names = append(names, f.GetFile().GetName())
				switch {
				case f.GetFile().GetName() != spelling.Tidy(args[0]):
				case f.Problem != nil:
					return fmt.Errorf("this node cannot run those rules: %s", f.GetProblem())
				case flags.AsJSON:
					return show.JSON(cmd.OutOrStdout(), api.JSON(f))
				default:
					return show.Printf(cmd.OutOrStdout(), "%s", f.GetFile().GetSource())
				}
			}
			return fmt.Errorf("unknown rules %q; %s", args[0], spelling.SuggestAnyCase(args[0], names))
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func rulesDeleteCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "delete RULES",
		Short:   "Delete a file of rules from every node",
		Example: "  treeline rules delete subscribers",
		Args:    oneInstalledFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.DeleteRulesRequest{Name: args[0]}
			report := func(r *treelinev1.DeleteResponse) string {
				if r.GetRestored() {
					return show.Bold.Render(r.GetName()) + " is the built-in file again\n"
				}
				return show.Bold.Render(r.GetName()) + " deleted\n"
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).DeleteRules, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

var oneInstalledFile = cli.OneArgument(`name one installed file of rules; "treeline rules list" lists them`)
