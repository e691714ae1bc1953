// Package querycmd has the commands that read answers: query, watch, top and tree.
// It reaches nodes only through the api client.
package querycmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood/floods"
)

// defaultKeys is how many keys a person is shown without -n.
const defaultKeys = 10

// Command returns "treeline query".
func Command() *cobra.Command {
	var flags questionFlags
	var required coverageFlag
	var past pastFlags
	var by, key string
	var exact bool
	cmd := &cobra.Command{
		Use:   "query METRIC",
		Short: "Print a metric's latest answer for a zone, or past ones",
		Long: `Query asks any node for the latest answer of a metric. Each range contains the
traffic that passed the covered sites, each packet once, in the window that ends
at the answer's time. Counts are totals over that window, beside their mean rates.

The built-in metrics are traffic, rtt, fin_no_ack, retransmits, congested_sites,
congested_areas, floods, top_dst, top_src, top_flows, top_ports, top_dst_prefix
and direction. "treeline metric" adds your own.

--by, --key and --exact ask the zone's sites themselves about the next second, so
they take a few seconds, and their ranges are as narrow as the sites can make them.

--at and --since read history: answers as they were given, with up to 25 keys,
and further apart as they age. Each line of --since also has the lowest and the
highest of all the ticks that it stands for, and their heaviest keys or worst states.`,
		Example: `  treeline query traffic
  treeline query rtt --zone jp/chubu
  treeline query top_dst -n 25 --node 127.0.0.1:7410
  treeline query traffic --by zone
  treeline query floods --by site
  treeline query top_dst --key 198.51.100.1
  treeline query top_dst --at 2012-08-02T19:30+09:00
  treeline query rtt --zone jp --since 12h
  treeline query traffic --class bulk --require-coverage 100%
  treeline query congested_sites --json | jq -r '.top[].key'`,
		Args:              cli.OneMetric,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			if past.given(cmd) {
				return past.run(cmd, &flags, args[0], &required)
			}
			var answer *treelinev1.Answer
			var rules *treelinev1.FloodRules
			query := func(
				client *api.Client, ctx context.Context, request *treelinev1.QueryRequest,
			) (_ *treelinev1.Answer, err error) {
				answer, err = client.Query(ctx, request)
				if show.ListsFloods(answer) && key == "" {
					rules, err = client.ListFloodRules(ctx, &treelinev1.ListFloodRulesRequest{})
				}
				return answer, err
			}
			request := flags.request(cmd, args[0])
			request.By, request.Key, request.Exact = by, key, exact
			text := func(a *treelinev1.Answer) string {
				if rules != nil {
					return show.Floods(a, floods.SettingsOf(rules), time.Now())
				}
				return breakdownText(request, a, time.Now())
			}
			if err := cli.AskAndPrint(cmd, &flags.ClientFlags, query, request, text); err != nil {
				return err
			}
			return required.check(answer.GetCoverage())
		},
	}
	flags.register(cmd, "print one JSON object")
	past.register(cmd)
	cmd.Flags().StringVar(&by, "by", "", "break the answer down by `part`: zone or site")
	cmd.Flags().StringVar(&key, "key", "", "give only this `key`, heavy or not, and the sites that carry it")
	cmd.Flags().BoolVar(&exact, "exact", false, "ask the sites themselves for exact counts, which takes a few seconds")
	cmd.Flags().Var(&required, "require-coverage",
		"fail, after printing it, if the answer covers less than this `share` of the sites, like 100%")
	return cmd
}

// questionFlags are the flags of query and watch.
type questionFlags struct {
	cli.ClientFlags
	zone  string
	limit uint32
	class string
}

func (f *questionFlags) register(cmd *cobra.Command, jsonUsage string) {
	f.Register(cmd, jsonUsage)
	cli.ZoneFlag(cmd, &f.zone)
	cmd.Flags().Uint32VarP(&f.limit, "limit",
		"n", 0, "the most `keys` to list; 0 is all (default 10, or all with --json)")
	const classUsage = "the query's `class`: critical, interactive or bulk (default the metric's own)"
	cmd.Flags().Func("class", classUsage, func(name string) error {
		class, err := priority.ParseClass(name)
		f.class = class.String()
		return err
	})
}

func (f *questionFlags) request(cmd *cobra.Command, metric string) *treelinev1.QueryRequest {
	request := &treelinev1.QueryRequest{Metric: metric, Zone: f.zone, Limit: f.limit, Class: f.class}
	// A flood is read from all the keys together.
	if !f.AsJSON && !cmd.Flags().Changed("limit") && spelling.Tidy(metric) != builtin.Floods {
		request.Limit = defaultKeys
	}
	return request
}

// A coverageFlag is the least share of the expected sites that an answer must cover.
type coverageFlag float64

func (f *coverageFlag) Type() string { return "share" }

func (f *coverageFlag) String() string {
	if *f == 0 {
		return "0" // which pflag knows for no default
	}
	return units.FormatPercent(float64(*f))
}

func (f *coverageFlag) Set(text string) error {
	share, err := units.Percent(text)
	if err != nil || share < 0 || share > 1 {
		return errors.New("give a percentage from 0% to 100%, with its sign")
	}
	*f = coverageFlag(share)
	return nil
}

func (f *coverageFlag) check(c *treelinev1.Coverage) error {
	expected := c.GetExpected() + c.GetUnjudged() // a script must not take those for normal
	covered := float64(c.GetSites()) / float64(max(expected, 1))
	if show.AllDormant(c) || covered >= float64(*f) {
		return nil
	}
	command := "treeline sites"
	if c.GetUnjudged() > 0 {
		command += " --metric " + builtin.CongestedSites
	}
	const form = "the answer covers %d of %d sites, less than the required %v; %q says why"
	return fmt.Errorf(form, c.GetSites(), expected, f, command)
}
