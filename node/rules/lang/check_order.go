package lang

import (
	"slices"
	"strings"
)

func (r *ruleSyntax) readsType(name string) bool {
	return slices.ContainsFunc(r.reads, func(t token) bool { return strings.EqualFold(t.text, name) })
}

// order puts the rules as Program.Rules has them, leaving out any in a circle.
func (c *checker) order() (ordered []*ruleSyntax) {
	var waiting, changers []*ruleSyntax
	for _, s := range c.file.rules {
		if s.action == Derive {
			waiting = append(waiting, s)
		} else {
			changers = append(changers, s)
		}
	}
	needs := c.needs(waiting)
	for len(waiting) > 0 {
		var done []*ruleSyntax
		if i := slices.IndexFunc(waiting, func(s *ruleSyntax) bool { return len(needs[s]) == 0 }); i >= 0 {
			done = []*ruleSyntax{waiting[i]}
			ordered = append(ordered, waiting[i])
		} else {
			done = c.circle(waiting[0], needs)
		}
		isDone := func(s *ruleSyntax) bool { return slices.Contains(done, s) }
		waiting = slices.DeleteFunc(waiting, isDone)
		for _, s := range waiting {
			needs[s] = slices.DeleteFunc(needs[s], isDone)
		}
	}
	return append(ordered, changers...)
}

// needs gives each rule those that derive what it reads.
func (c *checker) needs(rules []*ruleSyntax) map[*ruleSyntax][]*ruleSyntax {
	needs := map[*ruleSyntax][]*ruleSyntax{}
	for _, source := range rules {
		if c.derives(source) == nil {
			continue
		}
		for _, reader := range rules {
			if reader.readsType(source.name.text) {
				needs[reader] = append(needs[reader], source)
			}
		}
	}
	return needs
}

// circle is called when every rule left needs another. It follows the needs from one rule until
// they come round, notes that circle as a mistake, and returns its rules.
func (c *checker) circle(from *ruleSyntax, needs map[*ruleSyntax][]*ruleSyntax) []*ruleSyntax {
	var path []*ruleSyntax
	for !slices.Contains(path, from) {
		path = append(path, from)
		from = needs[from][0]
	}
	path = path[slices.Index(path, from):]
	if !slices.ContainsFunc(path, func(s *ruleSyntax) bool { return c.flawed[c.derives(s)] }) {
		names := each(path, func(s *ruleSyntax) string { return c.derives(s).Name })
		c.note(from.name.at, "rules cannot build on each other in a circle, but %s reads %s; derive a type of another name",
			names[0], strings.Join(append(names[1:], names[0]), ", which reads "))
	}
	for _, s := range path {
		c.flaw(s)
	}
	return path
}
