package placement_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/lang"
)

// Clauses and statements that a test can take out of a random file.
var (
	contexts    = regexp.MustCompile(`(?m)^(INITIATE|TERMINATE|SWITCH) [^;]*;\n|^CONTEXTS [a-z0-9, ]+;\n|^CONTEXTS [a-z0-9, ]+| CONTEXT \w+(, \w+)*`)
	consumption = regexp.MustCompile(` CONSUME\b`)
	selection   = regexp.MustCompile(` SELECT \w+`)
)

func without(source string, parts ...*regexp.Regexp) string {
	for _, part := range parts {
		source = part.ReplaceAllString(source, "")
	}
	return source
}

var stepName = regexp.MustCompile(`\b([ABC]|D\d+) ([a-z])\b`)

// confined ties the events of most rules across a named zone to a few sites, so that they can move down.
func confined(rng *rand.Rand, program *lang.Program, source string, sites []string) string {
	statements := strings.SplitAfter(source, ";\n")
	for i, statement := range statements {
		if !strings.Contains(statement, `ACROSS ZONE "`) || rng.IntN(5) == 0 {
			continue
		}
		home := sites[rng.IntN(len(sites))]
		for up := rng.IntN(3); up > 0 && path.Dir(home) != "."; up-- {
			home = path.Dir(home)
		}
		steps := stepName.FindAllStringSubmatch(statement, -1)
		if slices.ContainsFunc(steps, func(step []string) bool { return program.Type(step[1]).Field("site") < 0 }) {
			continue // it builds on other rules of its zone, and follows them
		}
		if !strings.Contains(statement, " WHERE") {
			statement = strings.Replace(statement, ";", " WHERE TRUE;", 1)
		}
		for _, step := range steps {
			statement = strings.Replace(statement, " WHERE", fmt.Sprintf(" WHERE %s.site IN %q AND", step[2], home), 1)
		}
		statements[i] = statement
	}
	return strings.Join(statements, "")
}
