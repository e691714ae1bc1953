package yamlfile

import (
	"fmt"
	"regexp"
	"strconv"
)

// The library's errors are only text. It counts the lines of its parser's from 0, and
// leaves out the first line of any.
var (
	syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	ofParser    = regexp.MustCompile(`^did not find expected (key|node content|','|'-'|<)|^found (duplicate|incompatible|undefined)`)
	placeless   = regexp.MustCompile(`^(control characters|unknown anchor)`)
)

func (f File) explain(err error) error {
	match := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // 0 if it is left out
	place, problem := f.Name, match[2]
	if line == 0 || ofParser.MatchString(problem) {
		line++
	}
	if !placeless.MatchString(problem) {
		place += ":" + strconv.Itoa(line)
	}
	return fmt.Errorf("%s: %s; check the brackets, indent with plain spaces, put one after each colon, and put a predicate or an IPv6 address in single quotes", place, problem)
}
