package securitycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/units"
)

const maxTokenDays = 3650

// TokenCommand returns "treeline token".
func TokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, show and revoke tokens",
		Long: `A token lets a dashboard, a script or a person do what its roles allow, without the
secret. Give it to a command with --token-file, or send it as
"Authorization: Bearer TOKEN".`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 { // not repeated, as it may be a token
				return errors.New("unknown token command; they are create, show and revoke")
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(tokenCreateCommand(), tokenShowCommand(), tokenRevokeCommand())
	return cmd
}

func tokenCreateCommand() *cobra.Command {
	var secretFile string
	var flags tokenFlags
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token",
		Long: `Create signs a token with the cluster's secret, and asks no node. Note the ID that
it reports: the cluster keeps no list of tokens, and revoking one takes its ID.

The roles are:
  read        answers, history, incidents, status and settings
  ask         also kept flows and clients' addresses, which are a log of subscribers
  record      feed points and events to a site, and read nothing
  administer  read, change settings and the roster, and revoke

With --zone, it sees only that zone's traffic, and acts only on that zone's sites.`,
		Example: `  treeline token create --secret-file cluster.secret > wall.token
  treeline token create --secret-file cluster.secret --expires 12h --class bulk > report.token
  treeline token create --secret-file cluster.secret --expires 8h --role ask --zone jp > duty.token
  treeline token create --secret-file cluster.secret --role administer --name noc > noc.token`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if secretFile == "" {
				return errors.New("a token is signed with the cluster's secret; give --secret-file")
			}
			claims, err := flags.claims()
			if err != nil {
				return err
			}
			ring, err := secret.ReadRing(secretFile)
			if err != nil {
				return err
			}
			token, err := ring.IssueToken(claims)
			if err != nil {
				return err
			}
			if err := secret.Print(cmd.OutOrStdout(), token); err != nil {
				return err
			}
			return printClaims(cmd.ErrOrStderr(), token.Claims)
		},
	}
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "the `file` of the cluster's secret")
	cmd.Flags().StringVar(&flags.expires, "expires", "90d", "how `long` the token lasts, like 12h or 30d")
	cmd.Flags().StringVar(&flags.class, "class",
		"interactive", "the highest query `class` that it may claim: critical, interactive or bulk")
	cmd.Flags().StringSliceVar(&flags.roles, "role",
		[]string{"read"}, "its `roles`, with commas between: read, ask, record or administer")
	cmd.Flags().StringVar(&flags.zone, "zone", "/", "the `zone` or site to which it is limited")
	cmd.Flags().StringVar(&flags.name, "name", "", "`who` it is for, as the log of changes will say")
	return cmd
}

// tokenFlags describe a new token.
type tokenFlags struct {
	expires, class, zone, name string
	roles                      []string
}

func (f tokenFlags) claims() (secret.Claims, error) {
	lifetime, err := parseLifetime(f.expires, maxTokenDays)
	if err != nil {
		return secret.Claims{}, err
	}
	roles, err := parseRoles(f.roles)
	if err != nil {
		return secret.Claims{}, err
	}
	zone, err := parseZone(f.zone)
	return secret.Claims{
		Name: strings.TrimSpace(f.name), Expires: time.Now().Add(lifetime), MaxClass: f.class, Roles: roles, Zone: zone,
	}, err
}

func parseRoles(names []string) (secret.Roles, error) {
	roles, err := secret.ParseRoles(strings.Join(names, ","))
	switch {
	case err != nil:
		return 0, err
	case roles == 0, roles.Has(secret.Rotate):
		return 0, errors.New("bad --role; give read, ask, record or administer")
	case roles == secret.Record: // a probe in the field need not see the cluster
		return roles, nil
	}
	return roles | secret.Read, nil
}

// parseZone gives no zone for the root. An empty flag is more likely a script's unset variable than a wish for all.
func parseZone(text string) (dht.Vertex, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("--zone is empty; name a zone, or leave the flag out for all of them")
	}
	zone, err := dht.ParseZone(text)
	if zone == dht.Root {
		zone = ""
	}
	return zone, err
}

func parseLifetime(text string, mostDays int) (time.Duration, error) {
	lifetime, err := units.Duration(text)
	if err != nil || lifetime < time.Second || lifetime > time.Duration(mostDays)*units.Day {
		return 0, fmt.Errorf("bad --expires %.20q; give from 1s to %dd, like 12h or 30d", text, mostDays)
	}
	return lifetime, nil
}

func tokenShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show FILE",
		Short: "Print a token's ID, name, roles, zone, expiry and class",
		Long:  "Show prints what a token says of itself. It asks no node, so it cannot tell if the token is revoked.",
		Args:  oneArgument("the file of one token"),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, err := secret.ReadToken(args[0])
			switch {
			case err != nil:
				return err
			case asJSON:
				return show.JSON(cmd.OutOrStdout(), claimsJSON(token.Claims))
			}
			return printClaims(cmd.OutOrStdout(), token.Claims)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func claimsJSON(claims secret.Claims) map[string]any {
	fields := map[string]any{
		"id": claims.ID, "expires": claims.Expires, "max_class": claims.MaxClass, "secret": claims.Authority.String(),
		"roles": claims.Roles.Names(), "zone": cmp.Or(claims.Zone, dht.Root), "name": nil,
	}
	if claims.Name != "" {
		fields["name"] = claims.Name
	}
	return fields
}

func printClaims(w io.Writer, claims secret.Claims) error {
	expires := "expires"
	if !time.Now().Before(claims.Expires) {
		expires = "expired"
	}
	rights := "It may " + strings.Join(claims.Roles.Names(), " and ")
	if claims.Zone != "" {
		rights += fmt.Sprintf(", only in %s", claims.Zone)
	}
	if claims.Name != "" {
		rights += ". It is for " + claims.Name
	}
	return show.Printf(w, "Token %s %s at %s, claims up to class %s, and is signed by secret %s. %s.\n",
		claims.ID, expires, claims.Expires.Format(time.RFC3339), claims.MaxClass, claims.Authority, rights)
}

func tokenRevokeCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Make every node refuse one token",
		Long:    "Revoke tells one node, which tells the others. The token's running calls end. It cannot be undone.",
		Example: "  treeline token revoke 3f9c1a7e5b2d8c40 --token-file noc.token",
		Args:    oneArgument("the ID of one token"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := secret.ParseID(args[0])
			if err != nil {
				return err
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Revoke, &treelinev1.RevokeRequest{Id: id},
				func(r *treelinev1.RevokeResponse) string { return fmt.Sprintf("Token %s is revoked.\n", r.GetId()) })
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name %s; see %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}
