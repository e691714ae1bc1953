package rulescmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A rulesRun prints what a file of rules derives from the events that are pushed to it.
type rulesRun struct {
	events, untilText string
	captures          []string
	site              string
	options           offline.Options
	asJSON, private   bool

	program *lang.Program
	replay  rules.Replay
	until   event.Time // or -1
	out     *bufio.Writer
}

// errPastUntil stops the reading of events.
var errPastUntil = errors.New("past --until")

func rulesRunCommand() *cobra.Command {
	var r rulesRun
	cmd := &cobra.Command{
		Use:   "run FILE (--events EVENTS | --capture CAPTURE)",
		Short: "Run a file of rules on events or a capture, and print what they derive",
		Long: `Run reads events as JSON lines, in the order of their times, and prints what the
rules derive from them as it goes. It asks no node. An event looks like this:

  {"type": "Session", "time": 60, "site": "jp/tokyo", "client": "10.0.0.7", "rtt_ms": 250}

The time is in seconds, or in RFC 3339. A field that is left out is absent. Time
stops at the last line, and a line with only a time moves it on.

Of a capture it makes the events that a node would: its sessions' ends, its
changes of congestion state, and the built-in metrics' values each second.`,
		Example: `  treeline rules run edge.rules --events evening.jsonl
  tail -f events.jsonl | treeline rules run edge.rules --events - --json
  treeline rules run edge.rules --capture evening.pcap --site jp/tokyo`,
		Args: oneRulesFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case r.events == "" && len(r.captures) == 0:
				return errors.New("name the events with --events FILE, or a capture with --capture FILE; - is standard input")
			case len(r.captures) > 0 && r.events+r.untilText != "":
				return errors.New("a capture gives its own events and its own end; leave out --events and --until")
			case len(r.captures) == 0 && cmd.Flags().Changed("site"):
				return errors.New(`--site is for a capture; give each event its "site"`)
			case args[0] == "-" && (r.events == "-" || slices.Contains(r.captures, "-")):
				return errors.New("the rules and the events cannot both be standard input; put one in a file")
			}
			if err := cli.CheckCaptureFlags(&r.options); err != nil {
				return err
			}
			if err := r.start(cmd, args[0]); err != nil {
				return err
			}
			if len(r.captures) > 0 {
				return r.finish(cmd, r.readCaptures(cmd))
			}
			return r.finish(cmd, r.readEvents(cmd))
		},
	}
	cmd.Flags().StringVar(&r.events, "events", "", "read events from this `file` of JSON lines; - is standard input")
	cmd.Flags().StringArrayVar(&r.captures, "capture", nil,
		"make the events of this capture `file`; give the flag again for more")
	cmd.Flags().StringVar(&r.site, "site", "capture", "the `name` of the capture's site")
	cli.CaptureFlags(cmd, &r.options)
	cmd.Flags().StringVar(&r.untilText, "until", "",
		"let time run to this `time`, in seconds or RFC 3339, and read no event after it")
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print one JSON object for each event")
	cmd.Flags().BoolVar(&r.private, "private", false, "also print the events of PRIVATE types")
	return cmd
}

func (r *rulesRun) start(cmd *cobra.Command, file string) (err error) {
	r.until = -1
	if r.untilText != "" {
		r.until, err = event.ParseTime(r.untilText)
		if err != nil {
			return fmt.Errorf("--until: %w", err)
		}
	}
	_, r.program, err = readRules(cmd, file)
	if err != nil {
		return err
	}
	r.out = bufio.NewWriter(cmd.OutOrStdout())
	r.replay.Runner = rules.NewRunner(r.program, rules.Options{}, func(ev *event.Event) {
		if r.private || !ev.Type.Private {
			_ = printEvent(r.out, ev, r.asJSON) // Flush reports it
		}
	})
	return nil
}

func (r *rulesRun) readEvents(cmd *cobra.Command) error {
	input, err := cli.OpenInput(cmd, r.events)
	if err != nil {
		return err
	}
	defer input.Close()
	err = event.ReadJSON(cli.InputName(r.events), flushBeforeRead{input, r.out}, r.program.Types, r.push)
	if err != nil && cmd.Context().Err() != nil {
		return capture.ErrInterrupted // rather than the line that it cut
	}
	return err
}

func (r *rulesRun) readCaptures(cmd *cobra.Command) error {
	site, err := dht.ParseSite(r.site)
	if err != nil {
		return fmt.Errorf("--site: %w", err)
	}
	r.options.Progress = func(_, _ int64) { _ = r.out.Flush() } // for a live pipe's sake; the writer keeps its error
	input, err := offline.Rules(cmd.Context(), r.captures, r.options, site, r.replay.Runner)
	if input != nil {
		cli.PrintInputWarnings(cmd.ErrOrStderr(), input)
	}
	return err
}

func (r *rulesRun) push(ev *event.Event) error {
	if r.until >= 0 && ev.Time > r.until {
		return errPastUntil
	}
	return r.replay.Push(ev)
}

// finish takes the error with which the reading of events ended.
func (r *rulesRun) finish(cmd *cobra.Command, err error) error {
	if err != nil && !errors.Is(err, errPastUntil) {
		_ = r.out.Flush() // the first error says more
		return err
	}
	end := r.replay.End(r.until)
	if err := r.out.Flush(); err != nil {
		return err
	}
	counters := r.replay.Counters()
	for _, cost := range counters.Costs() {
		show.Warn(cmd.ErrOrStderr(), "%s", cost)
	}
	if counters.Waiting > 0 {
		const form = "matches that still wait on a NOT at %s: %d; give a later time with --until"
		show.Warn(cmd.ErrOrStderr(), form, end.Text(), counters.Waiting)
	}
	return nil
}

// flushBeforeRead keeps output from sitting in its buffer while input is awaited.
type flushBeforeRead struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushBeforeRead) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}
