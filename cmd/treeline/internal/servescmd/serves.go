// Package servescmd has the command that says which prefixes each site serves. It reads
// their files with node/metric/serves, and reaches nodes through the api client.
package servescmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/metric/serves"
)

// Command returns "treeline serves".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serves",
		Short: "Say which prefixes each site serves, so that a packet counts once and has a direction",
		Long: `Serves manages the prefixes of each site's own subscribers or customers, through
any node. A packet then belongs to the site that serves its source, or else to the
one that serves its destination, and zones count it only there. A site's own
answers still show all that it sees.

A change needs no restart, and survives one. It takes effect at every site in the
same second, which the command prints.`,
	}
	return cli.Group(cmd, setCommand(), applyCommand(), listCommand(), deleteCommand())
}

func setCommand() *cobra.Command {
	var flags cli.ClientFlags
	var nothing bool
	cmd := &cobra.Command{
		Use:   "set SITE PREFIX...",
		Short: "Replace all that one site serves",
		Example: `  treeline serves set jp/chubu/nagaoka 192.0.2.0/24 2001:db8:1::/48
  treeline serves set jp/core --nothing`,
		ValidArgsFunction: cli.CompleteSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && strings.EqualFold(args[1], serves.Nothing) { // as a file says it
				args, nothing = args[:1], true
			}
			if len(args) == 0 || nothing == (len(args) > 1) {
				return errors.New("name a site, and either its prefixes or --nothing; see treeline serves set --help")
			}
			prefixes := strings.Fields(strings.ReplaceAll(strings.Join(args[1:], " "), ",", " "))
			claim, err := serves.Parse(&treelinev1.Claim{Site: args[0], Prefixes: prefixes, Nothing: nothing})
			if err != nil {
				return err
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ApplyServes, requestOf(claim), appliedText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().BoolVar(&nothing, "nothing", false, "the site serves no prefix, as a core site does not")
	return cmd
}

func applyCommand() *cobra.Command {
	var flags cli.ClientFlags
	var checkOnly bool
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Replace all that the sites in some files serve",
		Long: `Apply gives each site in the files the prefixes that they list for it, in place of
those that it had. Other sites keep theirs. - is standard input. If one line is
wrong, nothing changes. A file may be a spreadsheet's CSV, or look like this:

  192.0.2.0/24      jp/chubu/nagaoka
  2001:db8:1::/48   jp/chubu/nagaoka
  198.51.100.0/24   jp/kansai/osaka
  nothing           jp/core`,
		Example: `  treeline serves apply serves.txt
  treeline serves apply --check serves.csv`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 {
				return errors.New(`name a file, or - for standard input; "treeline serves apply --help" shows one`)
			}
			claims, err := cli.ReadDefinitions(cmd, files, serves.Read)
			if err != nil {
				return err
			}
			if err := serves.Check(claims, nil); err != nil {
				return err
			}
			switch {
			case !checkOnly:
				return cli.AskAndPrint(cmd, &flags, applyByLine, claims, appliedText)
			case flags.AsJSON:
				return show.JSON(cmd.OutOrStdout(), api.JSON(requestOf(claims...)))
			}
			t := show.NewTable("SITE", "SERVES")
			for _, claim := range claims {
				t.Add(string(claim.Site), summary(claim.Message()))
			}
			return t.Print(cmd.OutOrStdout())
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().BoolVar(&checkOnly, "check", false,
		"ask no node; only check the files, and print what each site would serve")
	return cmd
}

func requestOf(claims ...serves.Claim) *treelinev1.ApplyServesRequest {
	request := &treelinev1.ApplyServesRequest{}
	for _, claim := range claims {
		request.Sites = append(request.Sites, claim.Message())
	}
	return request
}

// applyByLine first checks the claims against the cluster's, as a node's refusal can name no line.
func applyByLine(
	client *api.Client, ctx context.Context, claims []serves.Claim, //nolint:revive // it stands for a method
) (*treelinev1.ApplyServesResponse, error) {
	list, _ := client.ListServes(ctx, &treelinev1.ListServesRequest{}) // without it, the node's check will do
	var standing []serves.Claim
	for _, listed := range list.GetSites() {
		if claim, err := serves.Parse(listed.GetServes()); err == nil {
			standing = append(standing, claim)
		}
	}
	if err := serves.Check(claims, standing); err != nil {
		return nil, err
	}
	return client.ApplyServes(ctx, requestOf(claims...))
}

func appliedText(response *treelinev1.ApplyServesResponse) string {
	return show.OutcomeLines(response.GetSites()) + effectText(response.GetFrom())
}

func effectText(from *timestamppb.Timestamp) string {
	if from == nil {
		return ""
	}
	return fmt.Sprintf("It takes effect at every site at %s.\n", timeText(from))
}

func timeText(at *timestamppb.Timestamp) string { return at.AsTime().Format("2006-01-02 15:04:05 UTC") }

// summary names a claim's first prefixes, and counts the rest.
func summary(claim *treelinev1.Claim) string {
	const named = 3
	prefixes := claim.GetPrefixes()
	switch {
	case claim.GetNothing():
		return serves.Nothing
	case len(prefixes) == 0:
		return show.Absent
	case len(prefixes) <= named:
		return strings.Join(prefixes, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(prefixes[:named], ", "), show.Count(uint64(len(prefixes)-named)))
}

func listCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.ListServesRequest
	var asFile bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List what each site serves",
		Example: `  treeline serves list --zone jp
  treeline serves list --full > serves.txt`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := func(list *treelinev1.ListServesResponse) string {
				for _, listed := range list.GetSites() {
					if listed.Problem != nil {
						show.Warn(cmd.ErrOrStderr(), "%s: %s", listed.GetServes().GetSite(), listed.GetProblem())
					}
				}
				if asFile {
					return fileText(list)
				}
				return listText(list)
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListServes, &request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().BoolVar(&asFile, "full", false, "print every prefix, as a file to edit and apply")
	return cmd
}

func listText(list *treelinev1.ListServesResponse) string {
	t := show.NewTable("SITE", "FROM", "SERVES")
	for _, listed := range list.GetSites() {
		t.Add(listed.GetServes().GetSite(), timeText(listed.GetFrom()), summary(listed.GetServes()))
	}
	if t.Empty() {
		return "No site here has said what it serves, so each counts all that it sees.\n"
	}
	return t.String()
}

func fileText(list *treelinev1.ListServesResponse) string {
	var text strings.Builder
	for _, listed := range list.GetSites() {
		claim := listed.GetServes()
		prefixes := claim.GetPrefixes()
		if claim.GetNothing() {
			prefixes = []string{serves.Nothing}
		}
		for _, prefix := range prefixes {
			fmt.Fprintf(&text, "%-18s %s\n", prefix, claim.GetSite())
		}
	}
	return text.String()
}

func deleteCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:               "delete SITE",
		Short:             "Take back what a site serves, so that it counts all it sees again",
		Example:           "  treeline serves delete jp/chubu/nagaoka",
		ValidArgsFunction: cli.CompleteSite,
		Args:              cli.OneArgument(`name one site; "treeline serves list" shows those that serve something`),
		RunE: func(cmd *cobra.Command, args []string) error {
			report := func(r *treelinev1.DeleteServesResponse) string {
				return show.Bold.Render(r.GetSite()) + " deleted\n" + effectText(r.GetFrom())
			}
			request := &treelinev1.DeleteServesRequest{Site: args[0]}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).DeleteServes, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
