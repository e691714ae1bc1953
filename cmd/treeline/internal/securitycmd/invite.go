package securitycmd

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/dht"
)

const maxInvitationDays = 30

type inviteFlags struct {
	secretFile, node, expires, role string
}

// InviteCommand returns "treeline invite".
func InviteCommand() *cobra.Command {
	var flags inviteFlags
	cmd := &cobra.Command{
		Use:   "invite SITE",
		Short: "Print an invitation for one site's node",
		Long: `Invite prints what one node needs to join the cluster, as one site. The node takes
it once, as --invitation-file, and makes a key of its own that never leaves its
--data folder. So no node needs the cluster's secret.

An invited site reports as itself and reads answers. It changes nothing, and asks
about no other site's flows. With --role ask it may do that, and so explain floods
in incidents and notices: give that to a site or two in safe places.

A new invitation for a site's name takes the place of its old identity once it is used.`,
		Example: `  treeline invite jp/chubu/nagaoka --secret-file cluster.secret > nagaoka.invitation
  treeline invite jp/kanto/tokyo --secret-file cluster.secret --role ask --expires 1d > tokyo.invitation`,
		Args: oneArgument("one site"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.invite(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&flags.secretFile, "secret-file", "", "the `file` of the cluster's secret")
	cmd.Flags().StringVar(&flags.expires, "expires", "1h", "how `long` the invitation may wait to be used")
	cmd.Flags().StringVar(&flags.role, "role", "read", "the site's `role`: read or ask")
	cmd.Flags().StringVar(&flags.node, "node", "",
		"the --listen `address` of a node, at which to check the secret and the name first")
	return cmd
}

func (f *inviteFlags) invite(cmd *cobra.Command, name string) error {
	site, err := dht.ParseSite(name)
	if err != nil {
		return err
	}
	life, err := parseLifetime(f.expires, maxInvitationDays)
	if err != nil {
		return err
	}
	roles, err := secret.ParseRoles(f.role)
	switch {
	case err != nil || !(secret.Read | secret.Ask).Has(roles):
		return errors.New("bad --role; a site may read or ask, and changes take a token")
	case f.secretFile == "":
		return errors.New("an invitation is signed with the cluster's secret; give --secret-file")
	}
	ring, err := secret.ReadRing(f.secretFile)
	if err != nil {
		return err
	}
	if err := f.checkAtNode(cmd, site); err != nil {
		return err
	}
	invitation, err := ring.Invite(site, time.Now().Add(life), roles)
	if err != nil {
		return err
	}
	if err := secret.Print(cmd.OutOrStdout(), invitation); err != nil {
		return err
	}
	return show.Printf(cmd.ErrOrStderr(), "Invitation %s lets one node join as %s until %s. The site may %s.\n",
		invitation.ID, site, invitation.JoinBy.Format(time.RFC3339), strings.Join(invitation.Roles.Names(), " and "))
}

// checkAtNode spares a journey to a site whose invitation would not work.
func (f *inviteFlags) checkAtNode(cmd *cobra.Command, site dht.Site) error {
	if f.node == "" {
		return nil
	}
	flags := &cli.ClientFlags{Address: f.node, SecretFile: f.secretFile}
	listed, err := cli.Ask(cmd, flags, (*api.Client).Sites, &treelinev1.SitesRequest{})
	if err != nil {
		return err
	}
	var sites []dht.Site
	for _, other := range listed.GetSites() {
		sites = append(sites, dht.Site(other.GetSite()))
	}
	if slices.Contains(sites, site) {
		return show.Printf(cmd.ErrOrStderr(), "%s is a site already. The node that uses this invitation replaces it.\n", site)
	}
	_, err = dht.NewRoster(append(sites, site)...)
	return err
}
