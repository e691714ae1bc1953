package offlinecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/offline/doctor"
)

type doctorFlags struct {
	interfaces    []string
	flows, asJSON bool
	length        time.Duration
	exports       doctor.ExportOptions
}

// DoctorCommand returns "treeline doctor".
func DoctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor [FILE... | --interface NAME | --flows FILE... | --flows ADDRESS]",
		Short: "Check whether a capture, an interface or a flow export can support the metrics",
		Long: `Doctor looks at a feed and says what it sees. For each problem it names the
metrics that suffer and what to change. It needs no node, and its exit status is
0 whenever it could look.

With --flows, the files are captures of NetFlow, IPFIX or sFlow datagrams. An
address with a port in their place is listened on.`,
		Example: `  treeline doctor evening.pcap
  sudo treeline doctor --interface eth1 --interface eth2
  treeline doctor --flows exports.pcap
  treeline doctor --flows 0.0.0.0:2055 --exporters 192.0.2.0/24 --for 2m`,
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := f.look(cmd, args)
			switch {
			case report == nil:
				return err
			case f.asJSON:
				return cmp.Or(show.JSON(cmd.OutOrStdout(), report), err)
			}
			return cmp.Or(printDiagnosis(cmd.OutOrStdout(), report), err)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.interfaces, "interface", nil,
		"look at this interface; repeat it for the two sides of a tap")
	flags.BoolVar(&f.flows, "flows", false, "look at flow exports, in captures or on a UDP address")
	config.DurationVar(flags, &f.length, "for", 5*time.Second, "how long to look at an interface or an address")
	config.DurationVar(flags, &f.exports.Window, "window", builtin.DefaultWindow,
		"the window that export timeouts are held against")
	cli.AddSamplingRate(flags, &f.exports.Rates)
	flags.StringSliceVar(&f.exports.Exporters, "exporters", nil,
		"the addresses and prefixes to accept exports from; needed beyond loopback")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	return cmd
}

func (f *doctorFlags) look(cmd *cobra.Command, args []string) (*doctor.Report, error) {
	ctx, given := cmd.Context(), cmd.Flags().Changed
	live, listens := len(f.interfaces) > 0, f.flows && len(args) == 1 && isListenAddress(args[0])
	switch {
	case live && (f.flows || len(args) > 0):
		return nil, errors.New("doctor looks at one feed at a time; give --interface without files or --flows")
	case !live && len(args) == 0:
		return nil, errors.New("nothing to look at; name a capture, an --interface, or --flows and an address; " +
			"see treeline doctor --help")
	case !f.flows && (given("window") || given("sampling-rate")):
		return nil, errors.New("--window and --sampling-rate are about flow exports; give --flows too")
	case !listens && given("exporters"):
		return nil, errors.New("--exporters is about listening; give --flows and an address too")
	case !live && !listens && given("for"):
		return nil, errors.New("files are read to their end; leave out --for")
	}
	if err := node.CheckWindow(f.exports.Window); err != nil {
		return nil, err
	}
	if (live || listens) && show.IsTerminal(cmd.ErrOrStderr()) {
		fmt.Fprintf(cmd.ErrOrStderr(), "looking for %v\n", f.length)
	}
	bar := show.NewProgress(cmd.ErrOrStderr(), "reading")
	defer bar.Clear()
	switch {
	case live:
		return doctor.Interfaces(ctx, f.interfaces, f.length)
	case listens:
		return doctor.Collector(ctx, args[0], f.length, f.exports)
	case f.flows:
		return doctor.ExportFiles(ctx, args, f.exports, bar.Set)
	}
	return doctor.Files(ctx, args, bar.Set)
}

// isListenAddress lets a file win that happens to be named like one.
func isListenAddress(arg string) bool {
	_, port, _ := net.SplitHostPort(arg)
	_, notPort := strconv.ParseUint(port, 10, 16)
	_, noFile := os.Stat(arg)
	return notPort == nil && noFile != nil
}

func printDiagnosis(w io.Writer, r *doctor.Report) error {
	const mostKinds = 20
	var parts []string
	if len(r.Kinds) > 0 {
		kinds := show.NewTable(">"+strings.ToUpper(r.Unit), "KIND")
		for _, kind := range r.Kinds[:min(len(r.Kinds), mostKinds)] {
			kinds.Add(show.Count(kind.Count), kind.Name)
		}
		if more := len(r.Kinds) - mostKinds; more > 0 {
			kinds.Add("", fmt.Sprintf("and %d more; --json lists all", more))
		}
		parts = append(parts, kinds.String())
	}
	styles := map[doctor.Status]lipgloss.Style{
		doctor.OK: show.StateStyle("normal"), doctor.Problem: show.StateStyle("congested"), doctor.Unknown: show.Faint,
	}
	checks := show.NewTable("CHECK", "STATUS", "SAW")
	var advice []string
	for _, c := range r.Checks {
		checks.Add(c.Name, styles[c.Status].Render(string(c.Status)), c.Saw)
		if c.Status == doctor.Problem {
			advice = append(advice, fmt.Sprintf("%s\n  Metrics  %s\n  Effect   %s\n  Change   %s\n",
				show.Bold.Render(c.Name), cmp.Or(strings.Join(c.Metrics, ", "), "none"), c.Effect, c.Change))
		}
	}
	if len(advice) == 0 {
		advice = []string{"No problem was found.\n"}
	}
	return show.Printf(w, "%s", strings.Join(append(append(parts, checks.String()), advice...), "\n"))
}
