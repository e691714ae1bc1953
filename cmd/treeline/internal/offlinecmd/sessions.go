package offlinecmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/flow"
)

// SessionsCommand returns "treeline sessions".
func SessionsCommand() *cobra.Command {
	var options offline.Options
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use:   "sessions FILE...",
		Short: "List the TCP sessions of a capture",
		Long: `Sessions reads captures and prints a line for each TCP session: its ends, its
payload bytes, its handshake RTT, its retransmissions and how it closed.

A FILE is pcap or pcapng, plain or compressed with gzip, zstd or lz4, and - is
standard input. Several are read as one stream in time order. With --json or
--csv, each session is printed once it has been idle for some minutes, or at the
end of the input.`,
		Example: `  treeline sessions evening.pcap
  treeline sessions evening.pcap --csv > sessions.csv
  treeline sessions evening.pcap --json | jq 'select(.fin_no_ack)'`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if asJSON && asCSV {
				return errors.New("--json and --csv are two formats; give only one")
			}
			out, bar := bufio.NewWriter(cmd.OutOrStdout()), show.NewProgress(cmd.ErrOrStderr(), "reading")
			var printer sessionPrinter = &sessionTable{w: cmd.OutOrStdout(), bar: bar}
			if asJSON {
				printer = sessionLines{out}
			} else if asCSV {
				printer = newSessionCSV(out)
			}
			linesOnScreen := (asJSON || asCSV) && show.IsTerminal(cmd.OutOrStdout())
			options.Progress = func(read, size int64) {
				_ = out.Flush() // for a live pipe's sake; the writer keeps its error for the next line
				if !linesOnScreen {
					bar.Set(read, size)
				}
			}
			input, err := offline.Sessions(cmd.Context(), paths, options, printer.add)
			bar.Clear()
			if input == nil {
				return err
			}
			err = cmp.Or(printer.finish(), out.Flush(), err)
			printSkipped(cmd.ErrOrStderr(), input)
			cli.PrintInputWarnings(cmd.ErrOrStderr(), input)
			return err
		},
	}
	readsCaptures(cmd, &options)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object on each line")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print the same fields as CSV, under a heading")
	return cmd
}

func printSkipped(w io.Writer, input *offline.Input) {
	if input.Duplicates > 0 {
		fmt.Fprintf(w, "treeline: duplicates dropped: %s; --keep-duplicates counts them\n", show.Count(input.Duplicates))
	}
	if skipped := input.Malformed + input.BadTransport; skipped > 0 {
		fmt.Fprintf(w, "treeline: packets skipped for a malformed or incomplete header: %s\n", show.Count(skipped))
	}
}

// A sessionPrinter is one format of the sessions command.
type sessionPrinter interface {
	add(*flow.Session) error
	finish() error
}

// sessionsPerTable bounds the rows that are held back to be sorted and aligned.
const sessionsPerTable = 10_000

type sessionTable struct {
	w       io.Writer
	bar     *show.Progress
	waiting []flow.Session
	printed bool
}

func (s *sessionTable) add(session *flow.Session) error {
	s.waiting = append(s.waiting, *session)
	if len(s.waiting) < sessionsPerTable {
		return nil
	}
	return s.finish()
}

func (s *sessionTable) finish() error {
	if len(s.waiting) == 0 {
		if s.printed {
			return nil
		}
		return show.Printf(s.w, "No TCP sessions.\n")
	}
	slices.SortStableFunc(s.waiting, func(a, b flow.Session) int { return cmp.Compare(a.Begin, b.Begin) })
	t := show.NewTable("BEGIN", ">LENGTH", "CLIENT", "SERVER", ">UP", ">DOWN", ">RTT", ">RESENT", "CLOSE", "NOTE")
	for _, session := range s.waiting {
		t.Add(sessionCells(&session)...)
	}
	s.waiting, s.printed = s.waiting[:0], true
	s.bar.Clear()
	return t.Print(s.w)
}

func sessionCells(s *flow.Session) []string {
	rtt, note := show.Absent, ""
	if s.HasRTT {
		rtt = show.Millis(float64(s.RTT) / float64(time.Millisecond))
	}
	switch {
	case s.FINNoACK && !s.SYNSeen:
		note = "FIN-No-ACK, no SYN"
	case s.FINNoACK:
		note = "FIN-No-ACK"
	case !s.SYNSeen:
		note = "no SYN"
	}
	length := show.ThreeFigures(time.Duration(s.End-s.Begin).Seconds()) + " s"
	return []string{
		captureTime(s.Begin).Format("2006-01-02T15:04:05.000Z"), length,
		s.Client.String(), s.Server.String(), show.Bytes(s.Up.Bytes), show.Bytes(s.Down.Bytes),
		rtt, fmt.Sprintf("%d/%d", s.Resent, s.Sent), s.Closing.String(), note,
	}
}
