// Command treeline runs a Treeline node, asks one questions, and analyses
// captures. It holds flags and printing only; the work is done below it.
//
// Each family of commands is a package under internal, and imports no other family. They share
// two packages: cli has common flags and the calls to a node, and show has the printing. A new
// command goes in its family and in rootCommand; "go generate" then adds it to the manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	_ "time/tzdata" // a container has no time zones for TZ to name

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/cmd/treeline/internal/alertcmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/askcmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/clustercmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/floodcmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/metriccmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/nodecmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/offlinecmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/pace"
	"github.com/treeline-net/treeline/cmd/treeline/internal/querycmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/rulescmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/securitycmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/servescmd"
	"github.com/treeline-net/treeline/cmd/treeline/internal/testnetcmd"
)

//go:generate go test -run TestTheCommandReferenceIsCurrent . -write-reference

func main() { os.Exit(run()) }

func run() int {
	pace.Collections()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	err := secret.CheckArguments(os.Args[1:])
	if err == nil {
		err = rootCommand().ExecuteContext(ctx)
	}
	if err != nil {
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
Every answer is a range that contains the traffic that passed, over the sites it
says it covers, at the time it names.`,
		Version:       thisBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// The cause that strconv gives is no help to a person.
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) {
			err = fmt.Errorf("--%s cannot be %q", bad.GetFlag().Name, bad.GetValue())
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cli.Group(root,
		nodecmd.Command(), nodecmd.ConfigCommand(), nodecmd.HealthCommand(),
		querycmd.Command(), querycmd.WatchCommand(), querycmd.TopCommand(), querycmd.TreeCommand(),
		askcmd.Command(), askcmd.Explain(),
		clustercmd.StatusCommand(), clustercmd.SitesCommand(), clustercmd.WhyCommand(),
		metriccmd.Command(), metriccmd.RecordCommand(),
		servescmd.Command(),
		floodcmd.Command(),
		alertcmd.Command(), alertcmd.IncidentsCommand(),
		rulescmd.Command(), rulescmd.EventsCommand(),
		securitycmd.KeygenCommand(), securitycmd.InviteCommand(), securitycmd.TokenCommand(),
		securitycmd.MaskCommand(), securitycmd.KeepCommand(),
		offlinecmd.AnalyzeCommand(), offlinecmd.SessionsCommand(), offlinecmd.DoctorCommand(),
		testnetcmd.Command(), testnetcmd.DemoCommand(), testnetcmd.BenchCommand(), testnetcmd.SimCommand(),
		versionCommand(),
	)
	cli.CompleteNames(root)
	return root
}
