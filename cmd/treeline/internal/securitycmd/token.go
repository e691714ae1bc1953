package securitycmd

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
)

const maxTokenDays = 3650

// TokenCommand returns "treeline token".
func TokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, show and revoke read-only tokens",
		Long: `A token lets a dashboard or a person ask the cluster, and change nothing. Give it
to a command with --token-file, or send it as "Authorization: Bearer TOKEN".`,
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
	var secretFile, expires, class string
	var ask bool
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token",
		Long: `Create signs a token with the cluster's secret, and asks no node. Note the ID that
it reports: the cluster keeps no list of tokens, and revoking one takes its ID.`,
		Example: `  treeline token create --secret-file cluster.secret > wall.token
  treeline token create --secret-file cluster.secret --expires 12h --class bulk > report.token
  treeline token create --secret-file cluster.secret --expires 8h --ask > duty.token`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if secretFile == "" {
				return errors.New("a token is signed with the cluster's secret; give --secret-file")
			}
			lifetime, err := parseLifetime(expires)
			if err != nil {
				return err
			}
			ring, err := secret.ReadRing(secretFile)
			if err != nil {
				return err
			}
			var roles secret.Roles
			if ask {
				roles = secret.Ask
			}
			token, err := ring.NewToken(time.Now().Add(lifetime), class, roles)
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
	cmd.Flags().StringVar(&expires, "expires", "90d", "how `long` the token lasts, like 12h or 30d")
	cmd.Flags().StringVar(&class, "class",
		"interactive", "the highest query `class` that it may claim: critical, interactive or bulk")
	cmd.Flags().BoolVar(&ask, "ask", false, "let it also ask about kept flows, which are a log of subscribers")
	return cmd
}

func parseLifetime(text string) (time.Duration, error) {
	lifetime, err := units.Duration(text)
	if err != nil || lifetime < time.Second || lifetime > maxTokenDays*units.Day {
		return 0, fmt.Errorf("bad --expires %.20q; give from 1s to %dd, like 12h or 30d", text, maxTokenDays)
	}
	return lifetime, nil
}

func tokenShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show FILE",
		Short: "Print a token's ID, expiry, class and roles",
		Long:  "Show prints what a token says of itself. It asks no node, so it cannot tell if the token is revoked.",
		Args:  oneArgument("the file of one token"),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, err := secret.ReadToken(args[0])
			switch {
			case err != nil:
				return err
			case asJSON:
				return show.JSON(cmd.OutOrStdout(), map[string]any{
					"id": token.ID, "expires": token.Expires, "max_class": token.MaxClass, "secret": token.Authority.String(),
					"roles": token.Roles.Names(),
				})
			}
			return printClaims(cmd.OutOrStdout(), token.Claims)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func printClaims(w io.Writer, claims secret.Claims) error {
	expires := "expires"
	if !time.Now().Before(claims.Expires) {
		expires = "expired"
	}
	var asks string
	if claims.Roles.Has(secret.Ask) {
		asks = " It may ask about kept flows."
	}
	return show.Printf(w, "Token %s %s at %s, claims up to class %s, and is signed by secret %s.%s\n",
		claims.ID, expires, claims.Expires.Format(time.RFC3339), claims.MaxClass, claims.Authority, asks)
}

func tokenRevokeCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Make every node refuse one token",
		Long:    "Revoke tells one node, which tells the others. The token's running calls end. It cannot be undone.",
		Example: "  treeline token revoke 3f9c1a7e5b2d8c40 --secret-file cluster.secret",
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
