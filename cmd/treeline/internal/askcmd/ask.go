// Package askcmd has the commands that ask kept flows a question, through a node or in a folder.
package askcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/query/ask"
)

// Command returns "treeline ask".
func Command() *cobra.Command {
	var f askFlags
	cmd := &cobra.Command{
		Use:   "ask VALUE",
		Short: "Answer a question about any period, from the flows that the sites keep",
		Long: `Ask counts a value over a period, in all and for the largest keys. It needs no
metric: each site reads the flows that it keeps, and the zone adds them up.

The value is bytes, packets or flows; a TCP count: sessions, ended, unanswered,
sent or resent; a ratio: fin_no_ack or retransmits; rtt, or a percentile of it
like rtt_p95; or a count of distinct keys, like distinct:src.

A key is any field that a metric can have, such as src, dst_port, dst_prefix or
protocol, or site. A time is how long ago, like 10m, or a time: 21:07,
"yesterday 21:07", 2026-05-01 or 2026-05-01T21:07+09:00.`,
		Example: `  treeline ask bytes --by dst --since 10m
  treeline ask bytes --by src,src_port --where 'dst == "198.51.100.1"' --since 5m
  treeline ask bytes --by site --since 21:00 --until 21:10 --step 1m
  treeline ask distinct:dst --by src --where 'dst_port == 22' --since 1h
  treeline ask bytes --zone jp --since 2026-04-01 --until 2026-05-01 --step 5m --csv
  treeline ask rtt_p95 --by dst_prefix --data evening`,
		Args: oneValue,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.finish(cmd, args[0]); err != nil {
				return err
			}
			answer, err := f.ask(cmd)
			switch out := cmd.OutOrStdout(); {
			case err != nil:
				return err
			case f.AsJSON:
				return show.JSON(out, api.JSON(answer))
			case f.asCSV:
				_ = show.Printf(cmd.ErrOrStderr(), "%s", caveats(answer)) // the rows matter more
				return writeCSV(out, answer)
			default:
				return show.Printf(out, "%s", text(answer))
			}
		},
	}
	f.register(cmd)
	return cmd
}

func oneValue(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf(`name a value, as in "%s bytes --since 10m"`, cmd.CommandPath())
	}
	if len(args) > 1 {
		return fmt.Errorf("unexpected argument %q; put commas between keys, and quotes around a predicate or a time", args[1])
	}
	return nil
}

type askFlags struct {
	flags
	by    []string
	asCSV bool
}

func (f *askFlags) register(cmd *cobra.Command) {
	q, flags := &f.question, cmd.Flags()
	f.flags.register(cmd, "the `time` at which the period begins (with --data, default its first flow)")
	flags.StringArrayVar(&f.by, "by", nil, "up to four `keys`, with commas between them")
	flags.StringVar(&q.Step, "step", "", "give a series with steps of this `duration`, its peak and its 95th percentile")
	flags.Uint32VarP(&q.Limit, "limit", "n", ask.DefaultLimit, "the most `keys` to list")
	flags.BoolVar(&f.asCSV, "csv", false, "print CSV, with a row for each key and step")
}

func (f *askFlags) finish(cmd *cobra.Command, value string) error {
	switch {
	case f.AsJSON && f.asCSV:
		return errors.New("--json and --csv are both given; choose one")
	case f.question.GetLimit() == 0:
		return fmt.Errorf("-n cannot be 0; give from 1 to %d", ask.MaxLimit)
	}
	f.question.By, f.question.Progress = strings.Join(f.by, ","), show.IsTerminal(cmd.ErrOrStderr())
	return f.flags.finish(cmd, value)
}

func (f *askFlags) ask(cmd *cobra.Command) (*treelinev1.FlowAnswer, error) {
	q, err := ask.Parse(&f.question, time.Now())
	if err != nil {
		return nil, plain(err)
	}
	bar := show.NewShareBar(cmd.ErrOrStderr(), "reading flows")
	defer bar.Clear()
	report := func(p *treelinev1.Progress) { bar.Set(min(p.GetDone(), 0.999)) } // a full bar could not begin again
	return put(cmd.Context(), &f.flags, q,
		func(ctx context.Context, folder *ask.Site) (*treelinev1.FlowAnswer, error) {
			return folder.AskAlone(ctx, q, report)
		},
		func(ctx context.Context, client *api.Client) (*treelinev1.FlowAnswer, error) {
			return client.Ask(ctx, &f.question, report)
		})
}
