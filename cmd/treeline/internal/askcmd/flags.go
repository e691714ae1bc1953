package askcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/ask"
)

// grace is how long past a question's timeout the command waits for the node.
const grace = 5 * time.Second

// flags say which traffic is meant, of which period, and where it is kept.
type flags struct {
	cli.ClientFlags
	question       treelinev1.Question
	data, keyFiles string
}

func (f *flags) register(cmd *cobra.Command, sinceUsage string) {
	q, flags := &f.question, cmd.Flags()
	f.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &q.Zone)
	flags.StringVar(&q.Where, "where", "", "count only the traffic that this `predicate` picks")
	flags.StringVar(&q.Since, "since", "", sinceUsage)
	flags.StringVar(&q.Until, "until", "", "the `time` at which it ends (default 2 s ago; with --data, its last flow)")
	flags.StringVar(&q.KeyFile, "key-file", "", "the `name` of the sites' key file, for a field like src_country")
	flags.StringVar(&q.Mask, "mask", "",
		"show only so many `bits` of addresses, like 24,48; the mask of the cluster or the folder applies too")
	flags.StringVar(&q.Timeout, "timeout", "", "leave out the sites that take longer than this `duration` (default 5m)")
	flags.StringVar(&q.Class, "class", "",
		"the question's `class`: critical, interactive or bulk (default bulk for a period of over an hour)")
	flags.StringVar(&f.data, "data", "", "read the flows in this `folder`, with no node")
	flags.StringVar(&f.keyFiles, "key-files", "", "with --data, the `folder` of key files (default keys, in that one)")
}

// finish makes the question of the flags.
func (f *flags) finish(cmd *cobra.Command, value string) (err error) {
	forNode := cli.AnyGiven(cmd, "node", "zone", "class", "secret-file", "token-file")
	switch {
	case f.data != "" && forNode != "":
		return fmt.Errorf("--data reads a folder with no node; leave out that or --%s", forNode)
	case f.data == "" && f.keyFiles != "":
		return errors.New("--key-files is for --data; a node has a folder of its own")
	}
	q := &f.question
	q.Value = value
	q.Since, q.Until, err = units.Localize(q.GetSince(), q.GetUntil(), time.Now())
	if f.data != "" {
		stored := kept.SpanOf(f.data)
		ask.Within(q, stored.From, stored.Until, time.Now())
	}
	return err
}

// put puts a question to the folder or to the node, whichever the flags name. It adds a folder's mask to q.
func put[Answer any](
	ctx context.Context, f *flags, q *ask.Question,
	toFolder func(context.Context, *ask.Site) (*Answer, error),
	toNode func(context.Context, *api.Client) (*Answer, error),
) (*Answer, error) {
	if f.data != "" {
		ctx, cancel := context.WithTimeout(ctx, q.Timeout)
		defer cancel()
		q.Mask = q.Mask.Join(kept.MaskOf(f.data))
		answer, err := toFolder(ctx, f.folder())
		return answer, plain(err)
	}
	client, err := f.Dial()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, q.Timeout+grace)
	defer cancel()
	answer, err := toNode(ctx, client)
	return answer, plain(err)
}

func (f *flags) folder() *ask.Site {
	return &ask.Site{
		KeyFiles: cmp.Or(f.keyFiles, filepath.Join(f.data, "keys")),
		Scan: func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
			return kept.Ask(ctx, f.data, q, progress)
		},
	}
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
