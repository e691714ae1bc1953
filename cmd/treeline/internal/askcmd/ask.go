// Package askcmd has the command that asks kept flows a question, through a node or in a folder.
package askcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/ask"
)

// grace is how long past a question's timeout the command waits for the node.
const grace = 5 * time.Second

// Command returns "treeline ask".
func Command() *cobra.Command {
	var f flags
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
		return fmt.Errorf(`name a value, as in "%s bytes --by dst --since 10m"`, cmd.CommandPath())
	}
	if len(args) > 1 {
		return fmt.Errorf("unexpected argument %q; put commas between keys, and quotes around a predicate or a time", args[1])
	}
	return nil
}

type flags struct {
	cli.ClientFlags
	question       treelinev1.Question
	by             []string
	data, keyFiles string
	asCSV          bool
}

func (f *flags) register(cmd *cobra.Command) {
	q, flags := &f.question, cmd.Flags()
	f.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &q.Zone)
	flags.StringArrayVar(&f.by, "by", nil, "up to four `keys`, with commas between them")
	flags.StringVar(&q.Where, "where", "", "count only the traffic that this `predicate` picks")
	flags.StringVar(&q.Since, "since", "", "the `time` at which the period begins (with --data, default its first flow)")
	flags.StringVar(&q.Until, "until", "", "the `time` at which it ends (default 2 s ago; with --data, its last flow)")
	flags.StringVar(&q.Step, "step", "", "give a series with steps of this `duration`, its peak and its 95th percentile")
	flags.Uint32VarP(&q.Limit, "limit", "n", ask.DefaultLimit, "the most `keys` to list")
	flags.StringVar(&q.KeyFile, "key-file", "", "the `name` of the sites' key file, for a field like src_country")
	flags.StringVar(&q.Mask, "mask", "",
		"show only so many `bits` of addresses, like 24,48; the mask of the cluster or the folder applies too")
	flags.StringVar(&q.Timeout, "timeout", "", "leave out the sites that take longer than this `duration` (default 5m)")
	flags.StringVar(&q.Class, "class", "",
		"the question's `class`: critical, interactive or bulk (default bulk for a period of over an hour)")
	flags.StringVar(&f.data, "data", "", "read the flows in this `folder`, with no node")
	flags.StringVar(&f.keyFiles, "key-files", "", "with --data, the `folder` of key files (default keys, in that one)")
	flags.BoolVar(&f.asCSV, "csv", false, "print CSV, with a row for each key and step")
}

// finish makes the question of the flags.
func (f *flags) finish(cmd *cobra.Command, value string) (err error) {
	forNode := cli.AnyGiven(cmd, "node", "zone", "class", "secret-file", "token-file")
	switch {
	case f.AsJSON && f.asCSV:
		return errors.New("--json and --csv are both given; choose one")
	case f.data != "" && forNode != "":
		return fmt.Errorf("--data reads a folder with no node; leave out that or --%s", forNode)
	case f.data == "" && f.keyFiles != "":
		return errors.New("--key-files is for --data; a node has a folder of its own")
	case f.question.GetLimit() == 0:
		return fmt.Errorf("-n cannot be 0; give from 1 to %d", ask.MaxLimit)
	}
	q := &f.question
	q.Value, q.By, q.Progress = value, strings.Join(f.by, ","), show.IsTerminal(cmd.ErrOrStderr())
	q.Since, q.Until, err = units.Localize(q.GetSince(), q.GetUntil(), time.Now())
	if f.data != "" {
		stored := kept.SpanOf(f.data)
		ask.Within(q, stored.From, stored.Until, time.Now())
	}
	return err
}

func (f *flags) ask(cmd *cobra.Command) (*treelinev1.FlowAnswer, error) {
	q, err := ask.Parse(&f.question, time.Now())
	if err != nil {
		return nil, plain(err)
	}
	bar := show.NewShareBar(cmd.ErrOrStderr(), "reading flows")
	defer bar.Clear()
	report := func(p *treelinev1.Progress) { bar.Set(min(p.GetDone(), 0.999)) } // a full bar could not begin again
	if f.data != "" {
		answer, err := f.askFolder(cmd.Context(), q, report)
		return answer, plain(err)
	}
	client, err := f.Dial()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), q.Timeout+grace)
	defer cancel()
	answer, err := client.Ask(ctx, &f.question, report)
	return answer, plain(err)
}

func (f *flags) askFolder(ctx context.Context, q *ask.Question, report ask.Progress) (*treelinev1.FlowAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	q.Mask = q.Mask.Join(kept.MaskOf(f.data))
	site := &ask.Site{
		KeyFiles: cmp.Or(f.keyFiles, filepath.Join(f.data, "keys")),
		Scan: func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
			return kept.Ask(ctx, f.data, q, progress)
		},
	}
	return site.AskAlone(ctx, q, report)
}

// plain words an error for a person.
func plain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("there is no answer in time; give a longer --timeout, or a shorter period")
	}
	return errors.New(status.Convert(err).Message())
}
