// Command treeline runs a Treeline node, asks one questions, and analyses
// captures. It holds flags and printing only; the work is done below it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "treeline:", err)
		return 1
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "treeline",
		Short: "Congestion and heavy hitters across capture sites, with bounds that hold",
		Long: `Treeline runs one node at each capture site, and any node answers for any zone.
Every answer is a range that contains the exact value, over the sites it says
it covers, at the time it names.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(demoCommand(), nodeCommand(), queryCommand(), watchCommand(), topCommand(), statusCommand(), sitesCommand(), treeCommand(),
		metricCommand(), recordCommand(),
		keygenCommand(), tokenCommand(), testnetCommand(), analyzeCommand(), sessionsCommand(), doctorCommand(), benchCommand(), simCommand())
	return root
}
