// Package securitycmd has the commands for secrets and tokens: keygen and token.
// It owns their flags and output; api/secret does the work.
package securitycmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
)

// keygenEdits are the flags of keygen, each of which changes a secret file.
var keygenEdits = []struct {
	flag, usage string
	edit        func(path string) (secret.Ring, error)
	next        string
}{
	{
		"out", "write the secret to a new `file`", secret.Create,
		"Copy the file to every node, and start them with --secret-file.",
	},
	{
		"add", "rotate, stage 1: add a new secret to the `file`", secret.Add,
		"Copy the file to every node, and only then run --promote.",
	},
	{
		"promote", "rotate, stage 2: use the new secret of the `file`", secret.Promote,
		"Copy the file to every node, replace the tokens, and only then run --drop.",
	},
	{
		"drop", "rotate, stage 3: take the old secret out of the `file`", secret.Drop,
		"Copy the file to every node, and the rotation is done.",
	},
}

// KeygenCommand returns "treeline keygen".
func KeygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a cluster secret, or rotate one",
		Long: `Keygen prints a new cluster secret. Every node needs the same one, in the file
that its --secret-file names.

To replace a secret with no downtime, run --add, --promote and --drop on one copy
of the file, and copy it to every node after each. Nodes notice by themselves.`,
		Example: `  treeline keygen --out cluster.secret
  treeline keygen --add cluster.secret`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().NFlag() > 1 {
				return errors.New("keygen takes one flag at a time; every node needs the file after each stage")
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
