package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// completionTimeout is how long a press of Tab may hold up a shell.
const completionTimeout = 2 * time.Second

// CompleteNames lets Tab offer the metrics, zones and sites that a node knows,
// after the flags of each command under this one that asks a node.
func CompleteNames(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		CompleteNames(child)
	}
	if cmd.Flag("node") == nil {
		return
	}
	for flag, names := range map[string]nameSource{"metric": metricNames, "site": siteNames, "zone": zoneNames} {
		_ = cmd.RegisterFlagCompletionFunc(flag, offer(names)) // it need not have the flag
	}
}

// CompleteMetric lets Tab offer a node's metrics as a command's first argument.
func CompleteMetric(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(metricNames)(cmd, args, begun)
}

// CompleteSite does the same with its sites.
func CompleteSite(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(siteNames)(cmd, args, begun)
}

// A nameSource gives no names if the node does not answer: Tab has no place for an error.
type nameSource func(context.Context, *api.Client) []string

// offer asks the node that the line names so far.
func offer(names nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		given := func(flag string) string { return cmd.Flag(flag).Value.String() }
		flags := ClientFlags{Address: given("node"), SecretFile: given("secret-file"), tokenFile: given("token-file")}
		client, err := flags.Dial()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		return names(ctx, client), cobra.ShellCompDirectiveNoFileComp
	}
}

func metricNames(ctx context.Context, client *api.Client) []string {
	status, _ := client.Status(ctx, &treelinev1.StatusRequest{})
	return status.GetMetrics()
}

func siteNames(ctx context.Context, client *api.Client) (names []string) {
	roster, _ := client.Sites(ctx, &treelinev1.SitesRequest{})
	for _, site := range roster.GetSites() {
		names = append(names, site.GetSite())
	}
	return names
}

// zoneNames are those of the sites, and of every zone above one.
func zoneNames(ctx context.Context, client *api.Client) (names []string) {
	for _, site := range siteNames(ctx, client) {
		for end := len(site); end > 0; end = strings.LastIndex(site[:end], "/") {
			names = append(names, site[:end])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
