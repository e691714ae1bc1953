// Package securitycmd has the commands for credentials and privacy: keygen, invite, token, mask and keep.
// It owns their flags and output; api/secret does the work.
package securitycmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
)

const handOut = `Copy the file to every node that has one, run "treeline sites renew" for those that were invited`

// keygenEdits are the flags of keygen, each of which changes a secret file.
var keygenEdits = []struct {
	flag, usage string
	edit        func(path string) (secret.Ring, error)
	next        string
}{
	{
		"out", "write the secret to a new `file`", secret.Create,
		`Keep it safe. No node needs it: give each an invitation from "treeline invite".`,
	},
	{
		"add", "rotate, stage 1: add a new secret to the `file`", secret.Add,
		handOut + ", and only then run --promote.",
	},
	{
		"promote", "rotate, stage 2: use the new secret of the `file`", secret.Promote,
		handOut + ", replace the tokens, and only then run --drop.",
	},
	{
		"drop", "rotate, stage 3: take the old secret out of the `file`", secret.Drop,
		handOut + ", and the rotation is done.",
	},
}

// KeygenCommand returns "treeline keygen".
func KeygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a cluster secret, or rotate one",
		Long: `Keygen prints a new cluster secret, with which you invite sites and make tokens.

To replace a secret with no downtime, run --add, --promote and --drop on one copy
of the file. After each, copy it to every node that has one, and run
"treeline sites renew" for the invited ones. Nothing restarts.`,
		Example: `  treeline keygen --out cluster.secret
  treeline keygen --add cluster.secret`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().NFlag() > 1 {
				return errors.New("keygen takes one flag at a time; every node must hear of each stage")
			}
			for _, e := range keygenEdits {
				if flag := cmd.Flags().Lookup(e.flag); flag.Changed {
					ring, err := e.edit(flag.Value.String())
					if err != nil {
						return err
					}
					const form = "%s uses secret %s, and accepts %s.\n%s\n"
					_, err = fmt.Fprintf(cmd.ErrOrStderr(), form, flag.Value, ring[0], ring, e.next)
					return err
				}
			}
			return secret.Print(cmd.OutOrStdout(), secret.New())
		},
	}
	for _, e := range keygenEdits {
		cmd.Flags().String(e.flag, "", e.usage)
	}
	return cmd
}
