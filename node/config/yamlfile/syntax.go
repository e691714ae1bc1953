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

// CutLine takes a complaint of the library's apart. The line is 0 if it names none.
func CutLine(complaint string) (line int, problem string) {
	match := syntaxError.FindStringSubmatch(complaint)
	line, _ = strconv.Atoi(match[1])
	return line, match[2]
}

func (f File) explain(err error) error {
	place := f.Name
	line, problem := CutLine(err.Error())
	if line == 0 || ofParser.MatchString(problem) {
		line++
	}
	if !placeless.MatchString(problem) {
		place += ":" + strconv.Itoa(line)
	}
	return fmt.Errorf("%s: %s; check the brackets, indent with plain spaces, put one after each colon, and put a predicate or an IPv6 address in single quotes", place, problem)
}
