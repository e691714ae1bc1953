package rulestest

import (
	"fmt"
	"slices"
	"strings"
)

// A body is the clauses of a rule that say what it matches.
type body struct {
	scope   string
	pattern string
	ways    [][]step // the pattern's alternatives
	where   []string

	within, groupBy, having, selection, consume string

	several    bool   // one event may complete several matches
	prolific   bool   // it reads a prolific type
	aggregated bool   // it needs a count, a sum or a mean
	summed     string // an int to aggregate
	names      int    // given out so far
	zoned      bool   // it reads a type that has a zone, and no site
}

type step struct {
	name string
	not  bool
}

func (b *body) String() string {
	where := ""
	if b.where != nil {
		where = " WHERE " + strings.Join(b.where, " AND ")
	}
	return "\n  PATTERN " + b.pattern + where + b.within + b.groupBy + b.having + b.selection + b.consume
}

func (g *generator) body(scope string) *body {
	switch g.IntN(8) {
	case 0:
		return g.lone(scope)
	case 1, 2:
		return g.aggregate(scope)
	}
	b := &body{scope: scope, several: true}
	b.pattern, b.ways = g.pattern(b, pick(g, 2, 2, 2, 3, 3, 4))
	g.conditions(b, g.IntN(4))
	b.within = " WITHIN " + pick(g, withins...)
	b.selection = pick(g, "", " SELECT FIRST", " SELECT LAST")
	b.consume = pick(g, "", " REUSE", " CONSUME")
	return b
}

// vary changes one thing, which an operator must not be shared across unawares.
func (g *generator) vary(b *body) {
	switch choice := g.IntN(5); {
	case choice == 0 || b.within == "":
		g.conditions(b, 1)
	case choice == 1:
		b.within = " WITHIN " + pick(g, withins...)
	case choice == 2:
		b.consume = pick(g, "", " CONSUME")
	case !b.aggregated:
		b.selection = pick(g, "", " SELECT FIRST", " SELECT LAST")
	case choice == 3:
		b.having = g.having(b)
	default:
		b.groupBy = g.groupBy()
	}
}

func (g *generator) lone(scope string) *body {
	b := &body{scope: scope, ways: [][]step{{{name: "a"}}}}
	b.pattern = g.typeName(b, true) + " a"
	g.conditions(b, 1+g.IntN(2))
	return b
}

func (g *generator) aggregate(scope string) *body {
	b := &body{scope: scope, aggregated: true, ways: [][]step{{{name: "a"}}}}
	first, second := g.typeName(b, true), g.typeName(b, true)
	b.pattern = first + " a"
	if first != second && g.oneIn(2) {
		name := pick(g, "a", "b")
		b.pattern = fmt.Sprintf("%s OR %s %s", b.pattern, second, name)
		b.ways = append(b.ways, []step{{name: name}})
	}
	g.conditions(b, g.IntN(2))
	b.within = " WITHIN " + pick(g, withins...)
	b.summed = g.integer(func() string { return "a" }, 1)
	b.groupBy = g.groupBy()
	b.having = g.having(b)
	b.consume = pick(g, "", " CONSUME")
	return b
}

func (g *generator) groupBy() string {
	return pick(g, "", "", " GROUP BY a.k", " GROUP BY a.t", " GROUP BY a.k, a.v > 1")
}

func (g *generator) having(b *body) string {
	conditions := []string{
		"count(*) > 0", "count(*) >= 2", "count(a) = 3",
		"sum(" + b.summed + ") > 2", "mean(a.x) <= a.x", "sum(a.v) IS NULL OR count(a.k) > 1",
	}
	return " HAVING " + pick(g, conditions...)
}

// typeName picks a type that a rule may read.
func (g *generator) typeName(b *body, alone bool) string {
	if g.derived != nil && g.oneIn(2) {
		if t := pick(g, g.derived...); (t.scope == "" || t.scope == b.scope) && (alone || !t.prolific) {
			b.prolific = b.prolific || t.prolific
			b.zoned = b.zoned || t.scope != ""
			return t.name
		}
	}
	return pick(g, inputs...)
}

// pattern makes one that names so many events, and returns its alternatives too.
func (g *generator) pattern(b *body, size int) (text string, ways [][]step) {
	if size == 1 {
		name := string(rune('a' + b.names))
		b.names++
		text = g.typeName(b, false) + " " + name
		if g.oneIn(12) {
			return fmt.Sprintf("OR(%s, %s %s)", text, g.typeName(b, false), name), [][]step{{{name: name}}, {{name: name}}}
		}
		return text, [][]step{{{name: name}}}
	}
	operator := pick(g, "SEQ", "SEQ", "SEQ", "AND", "AND", "OR")
	var parts []string
	happens := false
	for left := size; left > 0; {
		n := 1 + g.IntN(min(left, size-1))
		left -= n
		part, next := g.pattern(b, n)
		if operator != "OR" && n == 1 && len(next) == 1 && (happens || left > 0) && g.oneIn(4) {
			part = "NOT " + part
			next[0][0].not = true
		} else {
			happens = true
		}
		parts = append(parts, part)
		if operator == "OR" || ways == nil {
			ways = append(ways, next...)
		} else {
			ways = product(ways, next)
		}
	}
	return operator + "(" + strings.Join(parts, ", ") + ")", ways
}

func product(lefts, rights [][]step) (ways [][]step) {
	for _, left := range lefts {
		for _, right := range rights {
			ways = append(ways, slices.Concat(left, right))
		}
	}
	return ways
}
