package lang

import (
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/node/config/spelling"
)

func (c *checker) declareContexts() {
	var names []string
	for i, name := range c.file.contexts {
		switch {
		case slices.Contains(names, name.lower()):
			c.fail(name.at, "the context %q is listed twice; remove one", name.lower())
		case i == MaxContexts:
			c.fail(name.at, "the file has more than %d contexts; remove some", MaxContexts)
		}
		names = append(names, name.lower())
	}
	c.Contexts = names
}

// contexts finds the one that a rule changes, and those that it runs in.
func (c *checker) contexts(s *ruleSyntax) (target, in Contexts) {
	if s.action != Derive {
		target = c.context(s.name)
		switch {
		case target == Default && s.action != Switch:
			c.fail(s.name.at, "%q is the default, which holds just when no other context does; "+
				"change the others, or write SWITCH CONTEXT %[1]s", s.name.lower())
		case s.action == Terminate:
			c.checkBegun(s.name, s.scope)
		}
	}
	for _, name := range s.contexts {
		context := c.context(name)
		if context != Default {
			c.checkBegun(name, s.scope)
		}
		in |= context
	}
	return target, in
}

func (c *checker) context(name token) Contexts {
	i := slices.Index(c.Contexts, name.lower())
	switch {
	case c.file.contexts == nil:
		c.file.contexts = []token{name} // so that only the first use complains
		c.fail(name.at, "the file declares no contexts; list them in a CONTEXTS statement, the default first")
	case c.Contexts == nil:
		c.skip()
	case i < 0:
		c.fail(name.at, "unknown context %s; %s", name, spelling.SuggestAnyCase(name.text, c.Contexts))
	}
	return 1 << i
}

// checkBegun refuses a context that can never hold where a rule runs.
func (c *checker) checkBegun(name token, scope Scope) {
	for _, s := range c.file.rules {
		begins := (s.action == Initiate || s.action == Switch) && s.scope == scope
		misspelt := !slices.Contains(c.Contexts, s.name.lower()) // and reported as that
		if begins && (s.name.key == name.key || misspelt) {
			return
		}
	}
	c.fail(name.at, "no rule begins %q %s, so it never holds there; add an INITIATE or SWITCH that runs there too",
		name.lower(), scope.where())
}

func (s Scope) where() string {
	switch {
	case !s.Across:
		return "at each site"
	case s.Zone == "":
		return "across each zone"
	}
	return fmt.Sprintf("across the zone %q", s.Zone)
}
