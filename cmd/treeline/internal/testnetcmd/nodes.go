package testnetcmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet"
)

type testnetNodeJSON struct {
	Site       string   `json:"site"`
	Listen     string   `json:"listen"`
	Gossip     string   `json:"gossip"`
	HTTP       string   `json:"http"`
	PID        *int     `json:"pid"`
	State      string   `json:"state"`
	Delay      float64  `json:"delay_s"`
	Skew       float64  `json:"skew_s"`
	CutFrom    []string `json:"cut_from"`
	Undialable bool     `json:"undialable"`
}

func printNodes(w io.Writer, port int, nodes []testnet.Node, asJSON bool) error {
	var list []testnetNodeJSON
	t := show.NewTable("SITE", "LISTEN", "GOSSIP", ">PID", "STATE", "FAULTS")
	for _, n := range nodes {
		row := testnetNodeJSON{
			Site: string(n.Site), Listen: n.Listen, Gossip: n.Gossip, HTTP: n.HTTP,
			State: string(n.State), Delay: n.Delay.Seconds(), Skew: n.Skew.Seconds(),
			CutFrom: append([]string{}, api.Strings[string](n.CutFrom)...), Undialable: n.Undialable,
		}
		pid := show.Absent
		if n.State != testnet.Killed {
			row.PID, pid = &n.PID, strconv.Itoa(n.PID)
		}
		list = append(list, row)
		t.Add(row.Site, n.Listen, n.Gossip, pid, row.State, cmp.Or(faultsText(n), "none"))
	}
	if asJSON {
		return show.JSON(w, map[string]any{"port": port, "nodes": list})
	}
	return show.Printf(w, "%s", t)
}

func faultsText(n testnet.Node) string {
	const mostNamed = 3
	var faults []string
	if len(n.CutFrom) > mostNamed {
		faults = append(faults, fmt.Sprintf("cannot send to %d sites", len(n.CutFrom)))
	} else if len(n.CutFrom) > 0 {
		faults = append(faults, "cannot send to "+strings.Join(api.Strings[string](n.CutFrom), ", "))
	}
	if n.Undialable {
		faults = append(faults, "cannot be dialled")
	}
	if n.Delay != 0 {
		faults = append(faults, fmt.Sprint("delay ", n.Delay))
	}
	if n.Skew > 0 {
		faults = append(faults, fmt.Sprintf("clock %v fast", n.Skew))
	} else if n.Skew < 0 {
		faults = append(faults, fmt.Sprintf("clock %v slow", -n.Skew))
	}
	return strings.Join(faults, "; ")
}
