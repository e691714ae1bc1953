package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

func sitesCommand() *cobra.Command {
	var flags clientFlags
	var request treelinev1.SitesRequest
	cmd := &cobra.Command{
		Use:   "sites",
		Short: "List the roster, and which of its sites are live",
		Long: `Sites lists the sites that ought to report, as one node sees them. A site is
live; down, if gossip has lost it; or unreachable, if it gossips but does not
answer that node's reports.`,
		Example: `  treeline sites
  treeline sites --zone jp/chubu
  treeline sites --json | jq -r '.sites[] | select(.state != "live") | .site'`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return askAndPrint(cmd, &flags, (*api.Client).Sites, &request, rosterText)
		},
	}
	flags.register(cmd, "print one JSON object")
	zoneFlag(cmd, &request.Zone)
	return cmd
}

func rosterText(r *treelinev1.SitesResponse) string {
	t, live := newTable("SITE", "STATE", "ADDRESS"), 0
	for _, site := range r.GetSites() {
		style := alarm
		if site.GetState() == "live" {
			style = stateStyle("normal")
			live++
		}
		t.add(site.GetSite(), style.Render(site.GetState()), cmp.Or(printable(site.GetAddress()), absent))
	}
	return fmt.Sprintf("%s\n%d of %s live, as %s sees them.\n", t, live, counted(len(r.GetSites()), "site"), r.GetSelf())
}
