// Package clustercmd has the commands about the nodes themselves: sites, status and why.
// It reaches them only through the api client.
package clustercmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// SitesCommand returns "treeline sites".
func SitesCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.SitesRequest
	cmd := &cobra.Command{
		Use:   "sites",
		Short: "List the cluster's sites, and why any of them is missing from answers",
		Long: `Sites lists the sites that ought to report. A site is live if the zone's answers
cover it. Otherwise it is:

  down         the other nodes no longer hear from its node
  left         its node was stopped cleanly
  revoked      it has been shut out, and needs a new invitation
  unreachable  its node is up, but nobody can connect to it, or its reports do not arrive
  late         they arrive after the answers have been given
  clock skew   its clock is over half a second from its peers'
  old release  it runs an earlier release, which does not add up with this one
  other spec   it measures something else, such as over another --window
  no data      it reports that it does not know, as when it has no feed or that has failed
  unjudged     it has no verdict for --metric congested_sites, and says what would help
  dormant      it is outside the contexts in which --metric runs, which is no fault`,
		Example: `  treeline sites
  treeline sites --zone jp/chubu
  treeline sites --json | jq -r '.sites[] | select(.state != "live") | .site'`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Sites, &request, rosterText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().StringVar(&request.Metric, "metric", "traffic", "the `metric` from whose answers sites may be missing")
	cmd.AddCommand(retireCommand(), revokeCommand(), renewCommand(), relearnCommand())
	return cmd
}

func rosterText(r *treelinev1.SitesResponse) string {
	t, live := show.NewTable("SITE", "STATE", "ADDRESS", "HOSTS"), 0
	var problems strings.Builder
	for _, site := range r.GetSites() {
		if site.Problem != nil {
			fmt.Fprintf(&problems, "%s: %s\n", site.GetSite(), show.Printable(site.GetProblem()))
		}
		style := show.Alarm
		switch site.GetState() {
		case "live", "dormant":
			style = show.StateStyle("normal")
			live++
		case "unjudged":
			style = show.Caution
			live++
		}
		hosts := show.Absent
		if site.Hosts != nil {
			hosts = map[bool]string{true: "yes", false: "no"}[site.GetHosts()]
		}
		address := cmp.Or(site.GetAddress(), show.Absent)
		if site.Relay != nil {
			address = "via " + site.GetRelay()
		}
		t.Add(site.GetSite(), style.Render(site.GetState()), show.Printable(address), hosts)
	}
	sites := show.Counted(len(r.GetSites()), "site")
	return fmt.Sprintf("%s\n%s%d of %s live, as %s sees them.\n", t, &problems, live, sites, r.GetSelf())
}

func retireCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.RetireRequest
	cmd := &cobra.Command{
		Use:   "retire SITE",
		Short: "Take a site out of the cluster for good",
		Long: `Retire takes a site whose node has stopped off every node's list of sites, so answers
no longer name it as missing. A node that starts under its name is refused.`,
		Example: `  treeline sites retire jp/chubu/nagaoka
  treeline sites retire jp/chubu/nagaoka --undo`,
		Args: cli.OneArgument(`name one site to retire; "treeline sites" lists them`),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Site = args[0]
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Retire, &request, func(r *treelinev1.RetireResponse) string {
				if r.GetRetired() {
					return r.GetSite() + " is retired.\n"
				}
				return r.GetSite() + " is on the roster again.\n"
			})
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().BoolVar(&request.Undo, "undo", false, "put a retired site back, so that its name can be used again")
	return cmd
}

func relearnCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "relearn",
		Short: "Make a node learn anew what is normal at its site",
		Long: `Relearn makes the node that is asked forget what calm looks like at its site and in
each of its areas, and the usual rates by which it finds floods. Run it in calm
time, after the site's network has changed.`,
		Example: "  treeline sites relearn --node 127.0.0.1:7410",
		Args:    cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request := &treelinev1.RelearnRequest{}
			report := func(r *treelinev1.RelearnResponse) string {
				return r.GetSite() + " is learning its baselines anew.\n"
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Relearn, request, report)
		},
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}
