package rulestest

import (
	"fmt"
	"strconv"
)

// equalities are the ways in which a condition can join two events.
var equalities = []string{
	"%s.k = %s.k", "%s.k = %s.k", "%s.t = %s.t",
	"%s.k + 1 = %s.v", "%s.k = %s.x", "%s.v %% 2 = %s.k", "%s.time + 0.5 = %s.time",
}

// conditions adds parts to WHERE. Each names events of one alternative, and at most one NOT.
func (g *generator) conditions(b *body, n int) {
	for range n {
		way := pick(g, b.ways...)
		order := g.Perm(len(way))
		x, y := way[order[0]], way[order[len(way)-1]]
		switch {
		case g.Sites != nil && !b.zoned && b.scope != "" && g.oneIn(3):
			b.where = append(b.where, g.onSites(x, y))
		case x == y || x.not && y.not || g.oneIn(4):
			b.where = append(b.where, g.condition(func() string { return x.name }, 1))
		case g.oneIn(3):
			names := []string{x.name, y.name}
			if third := pick(g, way...); !third.not {
				names = append(names, third.name)
			}
			b.where = append(b.where, g.condition(func() string { return pick(g, names...) }, 1))
		default:
			equality := pick(g, equalities...)
			b.where = append(b.where, fmt.Sprintf(equality, x.name, y.name))
		}
	}
}

func (g *generator) onSites(x, y step) string {
	switch choice := g.IntN(5); {
	case choice < 2 && x != y && (!x.not || !y.not):
		return x.name + ".site " + pick(g, "=", "!=") + " " + y.name + ".site"
	case choice%2 == 0:
		return fmt.Sprintf("%s.site %s %q", x.name, pick(g, "IN", "IN", "IN", "NOT IN"), g.zone())
	case g.oneIn(3):
		return fmt.Sprintf("%s.site IN (%q, %q)", x.name, pick(g, g.Sites...), pick(g, g.Sites...))
	}
	return fmt.Sprintf("%s.site %s %q", x.name, pick(g, "=", "=", "!="), pick(g, g.Sites...))
}

// condition makes one over the events that name gives out.
func (g *generator) condition(name func() string, depth int) string {
	comparison := pick(g, " = ", " != ", " < ", " <= ", " > ", " >= ")
	switch choice := g.IntN(9 + 3*depth); choice {
	case 0, 1, 2:
		return name() + ".v" + comparison + strconv.Itoa(g.IntN(4))
	case 3, 4:
		return g.integer(name, 1) + comparison + g.integer(name, 1)
	case 5:
		return g.float(name, 1) + comparison + pick(g, "1", "0.75", name()+".x", name()+".v")
	case 6:
		return name() + ".t" + comparison + pick(g, strconv.Quote(pick(g, texts...)), name()+".t")
	case 7:
		return name() + pick(g, ".v IN (0, 1, 3)", ".k NOT IN (1, 2)", `.t IN "10.0.0.0/8"`, `.t NOT IN "10.1.0.0/16"`)
	case 8:
		return g.integer(name, 1) + pick(g, " IS NULL", " IS NOT NULL", " IS NOT NULL")
	case 9:
		return "NOT (" + g.condition(name, 0) + pick(g, " AND ", " OR ") + g.condition(name, 0) + ")"
	}
	return "(" + g.condition(name, 0) + " OR " + g.condition(name, 0) + ")"
}

func (g *generator) integer(name func() string, depth int) string {
	switch {
	case depth == 0 || g.oneIn(2):
		return name() + pick(g, ".v", ".v", ".k")
	case g.oneIn(6):
		return "-" + g.integer(name, 0)
	}
	return "(" + g.integer(name, 0) + pick(g, " + ", " - ", " * ", " % ") + pick(g, "2", g.integer(name, 0)) + ")"
}

func (g *generator) float(name func() string, depth int) string {
	switch {
	case depth == 0 || g.oneIn(2):
		return pick(g, "", "", "", "-") + name() + ".x"
	case g.oneIn(4):
		return "(" + g.integer(name, 0) + " / " + g.integer(name, 0) + ")"
	}
	left := g.float(name, 0)
	sign := pick(g, " + ", " - ", " * ", " / ")
	right := pick(g, "0.5", g.float(name, 0), g.integer(name, 0))
	return "(" + left + sign + right + ")"
}
