// Package prefixfile reads files whose lines have a prefix and a name, as people type them and
// as spreadsheets and address managers export them. What the names mean is left to the caller.
package prefixfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// MaxLine is the most bytes in a line.
const MaxLine = 64 << 20

const (
	separators = ",; \t"
	// maxHeadings leaves room for a title, a date and two rows of column names.
	maxHeadings = 4
)

var (
	// asTyped takes out what editors and spreadsheets add to a file, and people do not see.
	asTyped = strings.NewReplacer("\ufeff", "", "\u00a0", " ")
	// quotedName is a cell as a spreadsheet writes it, and any empty ones after it.
	quotedName = regexp.MustCompile(`^"((?:[^"]|"")+)"(?:[` + separators + `]+"")*$`)
	ipVersion  = regexp.MustCompile(`ipv[46]`)
)

// A Line is one that is neither blank, a comment nor a heading.
type Line struct {
	Number int
	Prefix netip.Prefix // not valid if the line has the file's word in its place
	Name   string       // in lower case; it may be empty
}

// Read gives take each line of a file, and stops at the first error, to which it adds
// the file's name and the line. If word is not empty, it may stand in place of a prefix.
func Read(name string, source io.Reader, word string, take func(Line) error) error {
	headingsLeft := maxHeadings
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, MaxLine+1)
	lines.Split(spelling.ScanLines)
	for number := 1; lines.Scan(); number++ {
		typed := asTyped.Replace(lines.Text())
		text := strings.Trim(spelling.Tidy(typed), separators)
		if text == "" || text[0] == '#' {
			continue
		}
		if headingsLeft > 0 && isHeading(text, word) {
			headingsLeft--
			continue
		}
		headingsLeft = 0
		line, err := parseLine(text, word)
		line.Number = number
		switch {
		// In another encoding, Tidy would make one name of any two that are as long.
		case !utf8.ValidString(typed) || strings.Contains(typed, "\x00"):
			err = errors.New("this is not UTF-8 text; save it as that")
		case err == nil:
			err = take(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}

func cutCell(text string) (first, rest string) {
	end := strings.IndexAny(text+" ", separators)
	return strings.Trim(text[:end], `"`), strings.Trim(text[end:], separators)
}

// holdsPrefix takes the file's word for a prefix too.
func holdsPrefix(text, word string) bool {
	for cell := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators+`"`, r) }) {
		if _, err := spelling.Prefix(cell); err == nil || cell == word {
			return true
		}
	}
	return false
}

// isHeading passes no line that may be a mistyped prefix, which would be lost unseen.
func isHeading(text, word string) bool {
	first, _ := cutCell(text)
	first = strings.TrimSuffix(ipVersion.ReplaceAllString(first, ""), ":")
	return !strings.ContainsAny(first, "0123456789:\x00") && !holdsPrefix(text, word)
}

func parseLine(text, word string) (line Line, err error) {
	first, rest := cutCell(text)
	if word == "" || first != word {
		line.Prefix, err = spelling.ExactPrefix(first)
	}
	line.Name = strings.Trim(rest, separators+`"`)
	quoted := quotedName.FindStringSubmatch(rest)
	if quoted != nil {
		line.Name = strings.ReplaceAll(quoted[1], `""`, `"`)
	}
	switch {
	case err != nil && holdsPrefix(rest, word):
		err = fmt.Errorf("%w, in the first column", err)
	case err == nil && quoted == nil && strings.ContainsAny(line.Name, ",;\t\"#"):
		err = errors.New(`write a prefix and one name, with no third column or comment; ` +
			`put a name that has , ; or # in double quotes`)
	}
	return line, err
}
