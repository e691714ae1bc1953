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
	ofParser    = regexp.MustCompile(`^did not find expected (key|node content|','|'-'|<)|` +
		`^found (duplicate|incompatible|undefined)`)
	placeless = regexp.MustCompile(`^(control characters|unknown anchor)`)
)

const syntaxAdvice = "check the brackets, indent with plain spaces, put one after each colon, " +
	"and put a predicate or an IPv6 address in single quotes"

func (f File) explain(err error) error {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // 0 if it names none
	problem := parts[2]
	if placeless.MatchString(problem) {
		return fmt.Errorf("%s: %s; %s", f.Name, problem, syntaxAdvice)
	}
	if line == 0 || ofParser.MatchString(problem) {
		line++
	}
	return f.Errorf(line, "%s; %s", problem, syntaxAdvice)
}
