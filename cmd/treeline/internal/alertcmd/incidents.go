package alertcmd

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/config/units"
)

// IncidentsCommand returns "treeline incidents".
func IncidentsCommand() *cobra.Command {
	var flags cli.ClientFlags
	request := &treelinev1.ListIncidentsRequest{}
	cmd := &cobra.Command{
		Use:   "incidents [ID]",
		Short: "List past and present congestion, floods, lost sites and fired alerts",
		Long: `Incidents lists what has gone wrong, the latest first: each congested site or
area, flood, loss of coverage and alert that fired. The cluster records them with
no set-up, and any node lists them.

With an ID it shows one in full, with its explanation and a link into the explorer.`,
		Example: `  treeline incidents
  treeline incidents --since 22:00 --until 06:00 --zone jp/chubu
  treeline incidents --since 30d --kind flood --json
  treeline incidents 3fa81c07d2`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 {
				return errors.New("give one incident's ID, or none to list them")
			}
			if len(args) == 1 {
				if other := cli.AnyGiven(cmd, "since", "until", "zone", "kind", "limit"); other != "" {
					return fmt.Errorf("an ID names one incident, so --%s has no use; remove one of them", other)
				}
				request.Id = args[0]
				return cli.AskAndPrint(cmd, &flags, (*api.Client).ListIncidents, request, incidentPage)
			}
			request.Since, request.Until, err = units.Localize(request.GetSince(), request.GetUntil(), time.Now())
			if err != nil {
				return err
			}
			return cli.AskAndPrint(cmd, &flags, (*api.Client).ListIncidents, request, incidentsPage)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().StringVar(&request.Since, "since", "24h", "the `time` from which to list: 12h, 22:00 or RFC 3339")
	cmd.Flags().StringVar(&request.Until, "until", "", "the `time` up to which to list; by default, now")
	cmd.Flags().StringVar(&request.Kind, "kind", "", "only these `kinds`: congestion, flood, coverage or alert")
	cmd.Flags().Uint32VarP(&request.Limit, "limit", "n", incident.DefaultListed, "the most incidents to list")
	return cmd
}

func incidentPage(list *treelinev1.ListIncidentsResponse) string {
	var page strings.Builder
	for _, i := range list.GetIncidents() {
		page.WriteString(show.Incident(i))
	}
	return page.String()
}

func incidentsPage(list *treelinev1.ListIncidentsResponse) string {
	page := show.IncidentTable(list.GetIncidents())
	if len(list.GetIncidents()) == 0 {
		page = fmt.Sprintf("No incidents from %s to %s.\n", show.Time(list.GetSince()), show.Time(list.GetUntil()))
	}
	if n := list.GetLeftOut(); n > 0 {
		page += fmt.Sprintf("At least %d earlier ones are left out; give -n, or an earlier --until.\n", n)
	}
	if n := list.GetUnheardSites(); n > 0 {
		page += show.Caution.Render("PARTIAL:") + " " + show.Counted(n, "site") + " that may keep more did not answer.\n"
	}
	return page
}
