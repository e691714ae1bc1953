package rulescmd

import (
	"fmt"
	"strings"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules"
)

// contextsText draws each context, with an arrow for each way out of it.
func contextsText(view rules.ContextsView, partitionBy *string) string {
	var text strings.Builder
	title := "Contexts " + view.Scope
	if partitionBy != nil {
		title += ", for each " + *partitionBy
	}
	text.WriteString(show.Bold.Render(title) + "\n\n")
	for i, c := range view.Contexts {
		note := ""
		if i == 0 {
			note = " (default)"
		}
		fmt.Fprintf(&text, "  [%s]%s%s\n", c.Name, note, listed(" derives ", c.Derives, ", "))
		for _, t := range view.Transitions {
			if t.From == c.Name {
				while, line := listed(", in ", t.While, " or "), show.Faint.Render(fmt.Sprintf("(line %d)", t.Line))
				fmt.Fprintf(&text, "    +--%s--> [%s] on %s%s  %s\n", t.Action, t.To, t.On, while, line)
			}
		}
	}
	return text.String()
}

// dotEscapes keeps Graphviz from reading quotes, escapes and entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotText(text string) string { return `"` + dotEscapes.Replace(text) + `"` }

func contextsDot(views []rules.ContextsView) string {
	styles := map[string]string{"switch": "solid", "initiate": "dashed", "terminate": "dotted"}
	var dot strings.Builder
	dot.WriteString("digraph contexts {\n  rankdir=LR\n  node [shape=box, style=rounded]\n")
	for i, view := range views {
		id := func(context string) string { return dotText(fmt.Sprint(i, " ", context)) }
		fmt.Fprintf(&dot, "  subgraph cluster_%d {\n    label=%s\n", i, dotText(view.Scope))
		for k, c := range view.Contexts {
			borders := 1
			if k == 0 {
				borders = 2
			}
			label := dotText(c.Name + listed("\nderives ", c.Derives, ", "))
			fmt.Fprintf(&dot, "    %s [label=%s, peripheries=%d]\n", id(c.Name), label, borders)
		}
		for _, t := range view.Transitions {
			label := fmt.Sprintf("%s, line %d%s\n%s", t.Action, t.Line, listed(", in ", t.While, " or "), t.On)
			fmt.Fprintf(&dot, "    %s -> %s [label=%s, style=%s]\n", id(t.From), id(t.To), dotText(label), styles[t.Action])
		}
		dot.WriteString("  }\n")
	}
	return dot.String() + "}\n"
}
