package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// OneMetric checks the arguments of a command that takes a metric's name.
func OneMetric(cmd *cobra.Command, args []string) error {
	switch len(args) {
	case 0:
		return fmt.Errorf("name a metric, as in \"%s traffic\"; \"treeline status\" lists them", cmd.CommandPath())
	case 1:
		return nil
	}
	return fmt.Errorf("unexpected argument %q; %s takes one metric, and a zone goes after --zone", args[1], cmd.Name())
}

// OnlyFlags checks the arguments of a command that takes none.
func OnlyFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; see %s --help for its flags", args[0], cmd.CommandPath())
	}
	return nil
}

// OneArgument checks that a command has just one argument, and else fails with the advice.
func OneArgument(advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New(advice)
		}
		return nil
	}
}

// Group makes cmd a command that only holds others, and returns it.
func Group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.Args = knownCommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(children...)
	return cmd
}

func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q; see %s --help", args[0], cmd.CommandPath())
}

// AnyGiven returns the first of the flags that the command line sets, or "".
func AnyGiven(cmd *cobra.Command, flags ...string) (name string) {
	for _, name := range flags {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}
