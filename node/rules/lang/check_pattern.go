package lang

import "slices"

// alternatives multiplies out the ORs of a rule's pattern.
func (c *checker) alternatives(s *ruleSyntax) []Alternative {
	return each(c.expand(s.pattern, "", s.scope), func(steps []Step) Alternative {
		if !slices.ContainsFunc(steps, func(step Step) bool { return !step.Not }) {
			c.fail(s.pattern.at, "the pattern can match with nothing but NOTs; add an event that does happen")
		}
		return Alternative{Steps: steps}
	})
}

// expand returns the ways through a part of a pattern. It checks the limits as it
// goes, so the work stays small.
func (c *checker) expand(s *patternSyntax, parent string, scope Scope) (ways [][]Step) {
	switch s.operator {
	case "":
		return [][]Step{{{Name: s.name.lower(), Type: c.read(s.typeName, scope)}}}
	case "NOT":
		if parent != "SEQ" && parent != "AND" {
			c.fail(s.at, "NOT must be a part of SEQ or AND; write it like SEQ(Session a, NOT Session b)")
		}
		if s.parts[0].operator != "" {
			c.fail(s.at, "NOT takes one event; write a NOT for each, or derive a type from this part and name that")
		}
		ways = c.expand(s.parts[0], s.operator, scope)
		ways[0][0].Not = true
		return ways
	}
	for _, part := range s.parts {
		next := c.expand(part, s.operator, scope)
		if ways == nil || s.operator == "OR" {
			ways = append(ways, next...)
		} else {
			ways = c.product(ways, next, s.operator == "SEQ", part)
		}
		if len(ways) > MaxAlternatives {
			c.fail(part.at, "the pattern's ORs make more than %d alternatives; "+
				"derive one type from some of them, and name that", MaxAlternatives)
		}
	}
	return ways
}

// product follows each of some ways with each way through the next part.
func (c *checker) product(lefts, rights [][]Step, ordered bool, part *patternSyntax) (ways [][]Step) {
	for _, left := range lefts {
		for _, right := range rights {
			if len(left)+len(right) > MaxSteps {
				c.fail(part.at, "the pattern has more than %d events in one match; "+
					"derive a type from some of them, and name that", MaxSteps)
			}
			way := slices.Clone(left)
			for _, step := range right {
				if stepNamed(left, step.Name) >= 0 {
					c.fail(part.at, "%q names two events of one match; give each a name of its own", step.Name)
				}
				step.After <<= len(left)
				if ordered {
					step.After |= 1<<len(left) - 1
				}
				way = append(way, step)
			}
			ways = append(ways, way)
		}
	}
	return ways
}

// stepNamed returns an index, or -1. No step is found by an empty name.
func stepNamed(steps []Step, name string) int {
	return slices.IndexFunc(steps, func(s Step) bool { return s.Name == name && name != "" })
}
