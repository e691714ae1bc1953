package rulestest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
)

const longestWithin = 3 * event.Second

var withins = []string{"500ms", "1s", "1s", "2s", "3s"}

type derivedType struct {
	name, scope string
	private     bool
	// prolific says that one event may lead to many of these. No pattern has such a
	// type beside another event, or the matches would multiply past enumerating.
	prolific bool
}

func (g *generator) file() string {
	var statements []string
	for _, name := range inputs {
		statements = append(statements, "EVENT "+name+inputFields)
	}
	partition := pick(g, "", " PARTITION BY p")
	if !g.oneIn(4) {
		g.contexts = []string{"calm", "c1", "c2", "c3"}[:2+g.IntN(3)]
		statements = append(statements, "CONTEXTS "+strings.Join(g.contexts, ", ")+partition)
	} else if partition != "" {
		statements = append(statements, partition[1:])
	}
	scopes := []string{""}
	if g.Across {
		scopes = append(scopes, pick(g, " ACROSS ZONE", g.across()), g.across())
	}
	for _, scope := range slices.Compact(scopes) {
		for range 2 + g.IntN(3) {
			statements = append(statements, g.derivers(scope)...)
		}
		statements = append(statements, g.changers(scope)...)
	}
	g.Shuffle(len(statements), func(i, j int) { statements[i], statements[j] = statements[j], statements[i] })
	return strings.Join(statements, ";\n") + ";\n"
}

func (g *generator) across() string { return fmt.Sprintf(" ACROSS ZONE %q", g.zone()) }

// zone is one of those above some site.
func (g *generator) zone() string {
	zones := []string{"/"}
	if g.Sites != nil {
		for zone := path.Dir(pick(g, g.Sites...)); zone != "."; zone = path.Dir(zone) {
			zones = append(zones, zone)
		}
	}
	return pick(g, zones...)
}

// derivers makes a rule, and often others so like it that they may share its operator.
func (g *generator) derivers(scope string) (rules []string) {
	b := g.body(scope)
	var t *derivedType
	for range pick(g, 1, 1, 2, 3) {
		if t == nil || !g.oneIn(3) {
			t = &derivedType{name: fmt.Sprint("D", len(g.derived)), scope: scope, private: g.Private && g.oneIn(3)}
			g.derived = append(g.derived, t)
		} else {
			t.prolific = true
		}
		t.prolific = t.prolific || b.prolific || b.several && b.selection == ""
		head := "DERIVE "
		if t.private {
			head += "PRIVATE "
		}
		rules = append(rules, head+t.name+"("+g.outputs(b)+")"+b.String()+g.in()+scope)
		if g.oneIn(3) {
			g.vary(b)
		}
	}
	return rules
}

// changers makes a rule to begin each context, and some more of any kind.
func (g *generator) changers(scope string) (rules []string) {
	if g.contexts == nil {
		return nil
	}
	add := func(action, context, in string) {
		b := g.lone(scope)
		if g.oneIn(4) {
			b = g.body(scope)
		}
		rules = append(rules, action+" CONTEXT "+context+b.String()+in+scope)
	}
	for _, context := range g.contexts[1:] {
		add(pick(g, "INITIATE", "INITIATE", "SWITCH"), context, pick(g, "", g.in()))
		if g.oneIn(2) {
			add("TERMINATE", context, g.in())
		}
	}
	if g.oneIn(2) {
		add("SWITCH", pick(g, g.contexts...), g.in())
	}
	return rules
}

// in is a CONTEXT clause, or nothing.
func (g *generator) in() string {
	if g.contexts == nil || g.oneIn(4) {
		return ""
	}
	var names []string
	for _, i := range g.Perm(len(g.contexts))[:1+g.IntN(2)] {
		names = append(names, g.contexts[i])
	}
	return " CONTEXT " + strings.Join(names, ", ")
}

// outputs gives every derived type the same fields. The ids tell matches apart.
func (g *generator) outputs(b *body) string {
	var names []string
	for _, way := range b.ways {
		for _, s := range way {
			if !s.not && !slices.Contains(names, s.name) {
				names = append(names, s.name)
			}
		}
	}
	some := func() string { return pick(g, names...) }
	v, x := g.integer(some, 1), g.float(some, 1)
	ids := []string{"0", "0", "0", "0"}
	for i, name := range names[:min(len(names), len(ids))] {
		ids[i] = name + ".id"
	}
	if b.aggregated {
		v, x = "sum("+b.summed+")", pick(g, "mean("+b.summed+")", "sum("+names[0]+".x)", "mean("+names[0]+".x)")
		ids[2], ids[3] = "count("+some()+")", "count("+some()+".t)"
	}
	const outputs = "%s AS id, %s.k, %s AS v, %s AS x, %s.t, %s AS id1, %s AS id2, %s AS id3"
	return fmt.Sprintf(outputs, ids[0], some(), v, x, some(), ids[1], ids[2], ids[3])
}
