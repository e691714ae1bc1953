package metric

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gaissmai/bart"
	"golang.org/x/text/unicode/norm"

	"github.com/treeline-net/treeline/node/spelling"
)

const (
	separators = ",; \t"
	// maxHeadings leaves room for a title, a date and two rows of column names.
	maxHeadings = 4
)

var (
	// asTyped takes out what editors and spreadsheets add to a file, and people do not see.
	asTyped = strings.NewReplacer("\ufeff", "", "\u00a0", " ", "\r\n", "\n", "\r", "\n")
	// quotedName is a cell as a spreadsheet writes it, and any empty ones after it.
	quotedName = regexp.MustCompile(`^"((?:[^"]|"")+)"(?:[` + separators + `]+"")*$`)
	ipVersion  = regexp.MustCompile(`ipv[46]`)
)

// groupName makes one name of the ways in which its letters can be typed.
func groupName(typed string) string { return norm.NFC.String(spelling.Tidy(typed)) }

// parseGroups reads lines of a prefix and its group's name. The digest is of their
// meaning, so copies that were saved or sorted differently still agree.
func parseGroups(name, text string) (*table, error) {
	groups, number, headings := map[netip.Prefix]string{}, 0, 0
	for typed := range strings.Lines(asTyped.Replace(text)) {
		number++
		line := strings.Trim(spelling.Tidy(typed), separators)
		if line == "" || line[0] == '#' {
			continue
		}
		if len(groups) == 0 && headings < maxHeadings && isHeading(line) {
			headings++
			continue
		}
		prefix, group, err := parseGroup(line)
		switch {
		// In another encoding, Tidy would make one name of any two that are as long.
		case !utf8.ValidString(typed) || strings.Contains(typed, "\x00"):
			err = errors.New("this is not UTF-8 text; save it as that")
		case err == nil && groups[prefix] != "" && groups[prefix] != group:
			err = fmt.Errorf("%s is already in the group %q; remove one of the two lines", prefix, groups[prefix])
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		groups[prefix] = group
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf(`%s names no group; write lines like "192.0.2.0/24 acme"`, name)
	}
	prefixes, digest := new(bart.Table[string]), sha256.New()
	for _, prefix := range slices.SortedFunc(maps.Keys(groups), netip.Prefix.Compare) {
		prefixes.Insert(prefix, groups[prefix])
		fmt.Fprintln(digest, prefix, groups[prefix])
	}
	return &table{fmt.Sprintf("%x", digest.Sum(nil)), func(address netip.Addr) string {
		group, found := prefixes.Lookup(address)
		return either(found, group, unlisted)
	}}, nil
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
	prefix, err := parsePrefix(first)
	group, quoted := strings.Trim(rest, separators+`"`), quotedName.FindStringSubmatch(rest)
	if quoted != nil {
		group = strings.ReplaceAll(quoted[1], `""`, `"`)
	}
	switch group = groupName(group); {
	case err != nil && holdsPrefix(rest):
		err = fmt.Errorf("%w, in the first column", err)
	case err != nil:
	case quoted == nil && strings.ContainsAny(group, ",;\t\"#"):
		err = errors.New(`write a prefix and one name, with no third column or comment; put a name that has , ; or # in double quotes`)
	case !validLabel(group):
		err = fmt.Errorf(`write a prefix and one name, like "192.0.2.0/24 acme"; a name has 1 to %d bytes of printable text`, maxLabel)
	}
	return prefix, group, err
}
