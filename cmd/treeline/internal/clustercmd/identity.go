package clustercmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

func revokeCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "revoke SITE",
		Short: "Shut a site's node out of the cluster",
		Long: `Revoke tells one node, which tells the others. They end their connections with the
site and refuse it from then on. Its unused invitations are void too. No token and
no other site is disturbed.

Answers name the site as missing until it is invited again, or retired.`,
		Example: "  treeline sites revoke jp/chubu/nagaoka --token-file noc.token",
		Args:    cli.OneArgument(`name one site to revoke; "treeline sites" lists them`),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &treelinev1.RevokeSiteRequest{Site: args[0]}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).RevokeSite, request, revokedText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func revokedText(r *treelinev1.RevokeSiteResponse) string {
	switch {
	case r.GetUnknown():
		return fmt.Sprintf("No site %s has joined, so only its invitations are void. "+
			"If you meant another, \"treeline sites\" lists them.\n", r.GetSite())
	case r.GetHeldSecret():
		return fmt.Sprintf("%s is revoked. Its node held the cluster's secret, which still gives full access: "+
			"replace that now, starting with \"treeline keygen --add\".\n", r.GetSite())
	}
	return r.GetSite() + " is revoked.\n"
}

func renewCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Tell the invited sites that the secret has changed",
		Long: `Renew follows each stage of "treeline keygen" that changes the secret file. It has
the invited sites trust just that file's secrets, and gives each a certificate from
them, which its node takes up by itself. A node that holds the secret does the same
when its own file changes.`,
		Example: "  treeline sites renew --secret-file cluster.secret",
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.SecretFile == "" {
				return errors.New("certificates are signed with the cluster's secret; give --secret-file")
			}
			ring, err := secret.ReadRing(flags.SecretFile)
			if err != nil {
				return err
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Renew, ring, func(r *treelinev1.RenewResponse) string {
				return fmt.Sprintf("%s will use secret %s, and accept %s.\n",
					show.Counted(int(r.GetSites()), "invited site"), ring[0], ring)
			})
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
