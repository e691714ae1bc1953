package querycmd

import (
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// TreeCommand returns "treeline tree".
func TreeCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.TreeRequest
	cmd := &cobra.Command{
		Use:   "tree METRIC",
		Short: "Show which nodes add a metric up, and how wide each may let its ranges be",
		Long: `Tree shows how a metric is added up. Each line is a vertex: a site, a zone or a
part of a large zone. It names the site whose node does that sum, how many of its
sites it covers, and its grant, which is the part of the metric's tolerance that
its parent has given it. A grant lets a range be

  ABSOLUTE + RELATIVE x the value + SHARE x the vertex's own total

wide. In a metric with keys, only those near the top are followed closely. FOCUS
counts them, and for all other keys COARSE takes the place of SHARE. FOCUS says
"exact" for a child that finds it cheaper to list every key. COST is the updates
a second that pass between nodes, beneath the vertex and from it to its parent.`,
		Example: `  treeline tree traffic
  treeline tree top_dst --zone jp --depth 1`,
		Args:              cli.OneMetric,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Metric = args[0]
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Tree, &request, treeText)
		},
	}
	flags.Register(cmd, "print one JSON object")
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().Uint32Var(&request.Depth, "depth", 0, "how many `levels` to show beneath the zone; 0 is all")
	return cmd
}

func treeText(r *treelinev1.TreeResponse) string {
	// A part that no grant has takes no column.
	parts := slices.DeleteFunc(slices.Clone(grantParts), func(part grantPart) bool {
		return !part.always && !slices.ContainsFunc(r.GetVertices(), func(v *treelinev1.Vertex) bool {
			return part.of(v.GetGrant()) > 0 || part.exact(v)
		})
	})
	headings := []string{"VERTEX", "HOST", ">SITES"}
	for _, part := range parts {
		headings = append(headings, ">"+part.heading)
	}
	t, notes := show.NewTable(append(headings, ">COST")...), ""
	for i, branch := range branches(r.GetVertices()) {
		v := r.GetVertices()[i]
		name := v.GetVertex()
		if v.GetLevel() > 0 {
			name = path.Base(name)
		}
		cells := []string{show.Faint.Render(branch) + name, hostText(v), vertexCoverage(v)}
		for _, part := range parts {
			cells = append(cells, part.text(v))
		}
		cost := show.Absent
		if v.Cost != nil {
			cost = fmt.Sprintf("%.1f/s", v.GetCost())
		}
		t.Add(append(cells, cost)...)
		switch {
		case v.GetLate():
			notes += show.Caution.Render(v.GetVertex()+" is left out: it missed the last tick.") + "\n"
		case v.Parent != nil && v.Sites == nil:
			notes += show.Caution.Render(v.GetVertex()+" does not report, or its parent's host did not answer.") + "\n"
		}
	}
	return t.String() + notes
}

// A grantPart is a column of the tree.
type grantPart struct {
	heading         string
	always, percent bool
	of              func(*treelinev1.Grant) float64
}

var grantParts = []grantPart{
	{"ABSOLUTE", false, false, (*treelinev1.Grant).GetAbsolute},
	{"RELATIVE", true, true, (*treelinev1.Grant).GetRelative},
	{"SHARE", false, true, (*treelinev1.Grant).GetShare},
	{"COARSE", false, true, (*treelinev1.Grant).GetCoarse},
	{"FOCUS", false, false, func(g *treelinev1.Grant) float64 { return float64(g.GetFocus()) }},
}

func (p grantPart) exact(v *treelinev1.Vertex) bool { return p.heading == "FOCUS" && v.GetExact() }

func (p grantPart) text(v *treelinev1.Vertex) string {
	switch g := v.GetGrant(); {
	case p.exact(v):
		return "exact"
	case g == nil:
		return show.Absent
	case p.percent:
		return fmt.Sprintf("%.3g%%", 100*p.of(g))
	default:
		return show.Count(uint64(p.of(g)))
	}
}

func hostText(v *treelinev1.Vertex) string {
	switch v.GetHost() {
	case "":
		return show.Alarm.Render("none live")
	case v.GetVertex():
		return show.Faint.Render("itself")
	}
	return v.GetHost()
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
		return fmt.Sprintf("%s of %d", show.Absent, v.GetExpected())
	}
	text := fmt.Sprintf("%d of %d", v.GetSites(), v.GetExpected())
	if v.GetDormant() > 0 {
		text += fmt.Sprintf(" (%d dormant)", v.GetDormant())
	}
	if v.GetUnjudged() > 0 {
		text += fmt.Sprintf(" (%d unjudged)", v.GetUnjudged())
	}
	if v.GetSites() < v.GetExpected() {
		return show.Caution.Render(text)
	}
	return text
}
