package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

func treeCommand() *cobra.Command {
	var flags clientFlags
	var request treelinev1.TreeRequest
	cmd := &cobra.Command{
		Use:   "tree METRIC",
		Short: "Show who hosts each vertex of a metric's tree, and its grants",
		Long: `Tree shows a metric's vertices: the site that hosts each, how many of its sites
it covers, and the grant from its parent. A grant is how wide the vertex's
ranges may be, as parts of the value itself and of the vertex's own total.

A keyed metric's grant also has a coarse part of the total, which applies to the
floor and to the keys that are not in focus.`,
		Example: `  treeline tree traffic
  treeline tree top_dst --zone jp --depth 1`,
		Args: oneMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Metric = args[0]
			return askAndPrint(cmd, &flags, (*api.Client).Tree, &request, treeText)
		},
	}
	flags.register(cmd, "print one JSON object")
	zoneFlag(cmd, &request.Zone)
	cmd.Flags().Uint32Var(&request.Depth, "depth", 0, "how many `levels` to show beneath the zone; 0 is all")
	return cmd
}

func treeText(r *treelinev1.TreeResponse) string {
	t := newTable("VERTEX", "HOST", ">SITES", "GRANT")
	for i, branch := range branches(r.GetVertices()) {
		v := r.GetVertices()[i]
		host := v.GetHost()
		switch host {
		case "":
			host = alarm.Render("none live")
		case v.GetVertex():
			host = faint.Render("itself")
		}
		t.add(faint.Render(branch)+v.GetVertex(), host, vertexCoverage(v), grantText(v))
	}
	return t.String()
}

// branches draws the lines that lead to each vertex of a tree in preorder.
func branches(vertices []*treelinev1.Vertex) []string {
	drawn := make([]string, len(vertices))
	goesOn := map[uint32]bool{} // by level: whether a sibling comes further down
	for i := len(vertices) - 1; i >= 0; i-- {
		level := vertices[i].GetLevel()
		for column := uint32(1); column <= level; column++ {
			switch {
			case column < level && goesOn[column]:
				drawn[i] += "│ "
			case column < level:
				drawn[i] += "  "
			case goesOn[column]:
				drawn[i] += "├ "
			default:
				drawn[i] += "└ "
			}
		}
		goesOn[level], goesOn[level+1] = true, false
	}
	return drawn
}

func vertexCoverage(v *treelinev1.Vertex) string {
	if v.Sites == nil {
		return fmt.Sprintf("%s of %d", absent, v.GetExpected())
	}
	text := fmt.Sprintf("%d of %d", v.GetSites(), v.GetExpected())
	if v.GetSites() < v.GetExpected() {
		return caution.Render(text)
	}
	return text
}

func grantText(v *treelinev1.Vertex) string {
	g := v.GetGrant()
	switch {
	case v.GetOtherSpec():
		return alarm.Render("left out: its spec differs")
	case v.Parent == nil:
		return absent
	case g == nil:
		return caution.Render("not heard of at its parent")
	}
	var parts []string
	if g.GetRelative() > 0 {
		parts = append(parts, fmt.Sprintf("%.3g%%", 100*g.GetRelative()))
	}
	if g.GetShare() > 0 {
		parts = append(parts, fmt.Sprintf("%.3g%% of total", 100*g.GetShare()))
	}
	if g.GetAbsolute() > 0 {
		parts = append(parts, threeFigures(g.GetAbsolute()))
	}
	text := strings.Join(parts, " + ")
	if text == "" {
		text = "exact"
	}
	if g.GetCoarse() > 0 {
		text += fmt.Sprintf("; coarse %.3g%%, %s in focus", 100*g.GetCoarse(), humanCount(uint64(g.GetFocus())))
	}
	return text
}
