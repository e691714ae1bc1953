package nodecmd

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/config"
)

func configFlag(cmd *cobra.Command) {
	cmd.Flags().String(config.FileFlag, "", "a YAML `file` whose keys are these flags")
}

// configured runs a job once the environment and the file have set the command's flags.
func configured(cmd *cobra.Command, job func(*cobra.Command) error) (config.Origins, error) {
	origins, err := cli.Interruptibly(cmd.Context(), func() (config.Origins, error) { return config.Apply(cmd.Flags()) })
	if err != nil {
		return nil, err
	}
	return origins, origins.Locate(job(cmd))
}

// ConfigCommand returns "treeline config".
func ConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check a node's config file",
	}
	return cli.Group(cmd, configCheckCommand())
}

func configCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a node's settings, and show where each comes from",
		Long: `Check reads the file, or the one in TREELINE_CONFIG, and the TREELINE_ variables
as "treeline node" would. It takes no port and writes nothing, so it is safe beside
a running node. Run it on the node's machine, as the node's user.`,
		Example: `  treeline config check treeline.yaml
  TREELINE_SITE=jp/kanto/tokyo treeline config check shared.yaml --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var flags nodeFlags
			standIn := &cobra.Command{}
			standIn.SetContext(cmd.Context())
			flags.register(standIn)
			for _, path := range args {
				if err := standIn.Flags().Set(config.FileFlag, path); err != nil {
					return err
				}
			}
			for _, stray := range config.Strays(standIn.Flags()) {
				show.Warn(cmd.ErrOrStderr(), "%s", stray)
			}
			origins, err := configured(standIn, flags.check)
			if err != nil {
				return err
			}
			return printSettings(cmd, standIn, origins, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (f *nodeFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().NFlag() == 0 {
		return errors.New(`name the file to check, as in "treeline config check /etc/treeline/treeline.yaml"; ` +
			"none is read by default")
	}
	if err := f.complete(cmd); err != nil {
		return err
	}
	if err := f.input.check(cmd); err != nil {
		return err
	}
	return node.Check(f.config, cmd.Flags().Changed("flows"))
}

func printSettings(cmd, standIn *cobra.Command, origins config.Origins, asJSON bool) error {
	type sourced struct {
		Value string `json:"value"`
		From  string `json:"from"`
	}
	settings, t := map[string]sourced{}, show.NewTable("KEY", "VALUE", "FROM")
	for _, name := range slices.Sorted(maps.Keys(origins)) {
		if name != config.FileFlag {
			value := standIn.Flag(name).Value.String()
			settings[name] = sourced{value, origins[name]}
			t.Add(name, strconv.Quote(value), origins[name])
		}
	}
	if asJSON {
		return show.JSON(cmd.OutOrStdout(), settings)
	}
	return show.Printf(cmd.OutOrStdout(), "%sNo mistake found. All other keys have their defaults.\n", t)
}
