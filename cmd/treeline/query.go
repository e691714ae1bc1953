package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// defaultKeys is how many keys a person is shown without -n.
const defaultKeys = 10

func queryCommand() *cobra.Command {
	var flags questionFlags
	cmd := &cobra.Command{
		Use:   "query METRIC",
		Short: "Print a metric's latest answer for a zone",
		Long: `Query asks any node for the latest answer of a metric. Each range contains the
exact value over the covered sites, in the window that ends at the answer's
time. Counts are totals over that window, not rates.

The built-in metrics are traffic, rtt, fin_no_ack, retransmits, congested_sites,
top_dst, top_src, top_flows, top_ports and top_dst_prefix.`,
		Example: `  treeline query traffic
  treeline query rtt --zone jp/chubu
  treeline query top_dst -n 25 --node 127.0.0.1:7410
  treeline query congested_sites --json | jq -r '.top[].key'`,
		Args: oneMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			return askAndPrint(cmd, &flags.clientFlags, (*api.Client).Query, flags.request(cmd, args[0]),
				func(a *treelinev1.Answer) string { return answerText(a, time.Now()) })
		},
	}
	flags.register(cmd, "print one JSON object")
	return cmd
}

// questionFlags are the flags of query and watch.
type questionFlags struct {
	clientFlags
	zone  string
	limit uint32
}

func (f *questionFlags) register(cmd *cobra.Command, jsonUsage string) {
	f.clientFlags.register(cmd, jsonUsage)
	zoneFlag(cmd, &f.zone)
	cmd.Flags().Uint32VarP(&f.limit, "limit", "n", 0, "the most `keys` to list; 0 is all (default 10, or all with --json)")
}

func (f *questionFlags) request(cmd *cobra.Command, metric string) *treelinev1.QueryRequest {
	request := &treelinev1.QueryRequest{Metric: metric, Zone: f.zone, Limit: f.limit}
	if !f.asJSON && !cmd.Flags().Changed("limit") {
		request.Limit = defaultKeys
	}
	return request
}
