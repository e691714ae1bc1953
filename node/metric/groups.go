package metric

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/field"
)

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

// groups gives each prefix its name. A name is kept once, however many lines have it.
type groups struct {
	prefixes bart.Table[uint32] // the place of each one's name
	names    []string
}

// parseGroups reads lines of a prefix and its group's name, one at a time.
func parseGroups(name string, source io.Reader) (*table, error) {
	g, places, headings := new(groups), map[string]uint32{}, 0
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, MaxGroupFile+1)
	lines.Split(scanLines)
	for number := 1; lines.Scan(); number++ {
		typed := asTyped.Replace(lines.Text())
		line := strings.Trim(spelling.Tidy(typed), separators)
		if line == "" || line[0] == '#' {
			continue
		}
		if len(g.names) == 0 && headings < maxHeadings && isHeading(line) {
			headings++
			continue
		}
		prefix, group, err := parseGroup(line)
		switch {
		// In another encoding, Tidy would make one name of any two that are as long.
		case !utf8.ValidString(typed) || strings.Contains(typed, "\x00"):
			err = errors.New("this is not UTF-8 text; save it as that")
		case err == nil:
			err = g.add(prefix, group, places)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(g.names) == 0 {
		return nil, fmt.Errorf(`%s names no group; write lines like "192.0.2.0/24 acme"`, name)
	}
	longest := slices.MaxFunc(g.names, func(a, b string) int { return len(a) - len(b) })
	return &table{g.digest(), field.Files{Group: g.label, LongestGroup: len(longest)}}, nil
}

// scanLines ends a line at LF, CRLF or CR.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (g *groups) add(prefix netip.Prefix, name string, places map[string]uint32) error {
	if place, listed := g.prefixes.Get(prefix); listed && g.names[place] != name {
		return fmt.Errorf("%s is already in the group %q; remove one of the two lines", prefix, g.names[place])
	}
	place, known := places[name]
	if !known {
		name, place = strings.Clone(name), uint32(len(g.names)) // without the rest of its line
		g.names, places[name] = append(g.names, name), place
	}
	g.prefixes.Insert(prefix, place)
	return nil
}

// digest is of the meaning, so copies that were saved or sorted differently still agree.
// Specs store it, so its form is fixed.
func (g *groups) digest() string {
	digest := sha256.New()
	var line []byte
	for prefix, place := range g.prefixes.AllSorted() {
		line = append(prefix.AppendTo(line[:0]), ' ')
		line = append(append(line, g.names[place]...), '\n')
		digest.Write(line)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func (g *groups) label(address netip.Addr) string {
	if place, found := g.prefixes.Lookup(address.Unmap()); found {
		return g.names[place]
	}
	return field.Unlisted
}

func cutCell(line string) (first, rest string) {
	end := strings.IndexAny(line+" ", separators)
	return strings.Trim(line[:end], `"`), strings.Trim(line[end:], separators)
}

func holdsPrefix(text string) bool {
	for cell := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators+`"`, r) }) {
		if _, err := spelling.Prefix(cell); err == nil {
			return true
		}
	}
	return false
}

// isHeading passes no line that may be a mistyped prefix, which would be lost unseen.
func isHeading(line string) bool {
	first, rest := cutCell(line)
	first = strings.TrimSuffix(ipVersion.ReplaceAllString(first, ""), ":")
	return !strings.ContainsAny(first, "0123456789:\x00") && !holdsPrefix(rest)
}

func parseGroup(line string) (netip.Prefix, string, error) {
	first, rest := cutCell(line)
	prefix, err := spelling.ExactPrefix(first)
	group, quoted := strings.Trim(rest, separators+`"`), quotedName.FindStringSubmatch(rest)
	if quoted != nil {
		group = strings.ReplaceAll(quoted[1], `""`, `"`)
	}
	group = field.GroupName(group)
	switch {
	case err != nil && holdsPrefix(rest):
		err = fmt.Errorf("%w, in the first column", err)
	case err != nil:
	case quoted == nil && strings.ContainsAny(group, ",;\t\"#"):
		err = errors.New(`write a prefix and one name, with no third column or comment; ` +
			`put a name that has , ; or # in double quotes`)
	case !validLabel(group):
		err = fmt.Errorf(`write a prefix and one name, like "192.0.2.0/24 acme"; `+
			`a name has 1 to %d bytes of printable text`, maxLabel)
	}
	return prefix, group, err
}
