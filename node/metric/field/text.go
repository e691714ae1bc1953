package field

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// texts is the domain of a field that is a name. Predicates are blind to its letter case.
type texts struct {
	of      func(*path) string
	most    int                                      // bytes
	parse   func(typed string) (key string, ok bool) // of a whole name
	example string
}

// GroupName makes one name of the ways in which its letters can be typed.
func GroupName(typed string) string { return norm.NFC.String(spelling.Tidy(typed)) }

// Name makes the name that a device or a database gives fit to be a key. It may come out empty.
func Name(given string) string {
	printable := func(r rune) rune { return either(unicode.IsGraphic(r), r, -1) }
	name := norm.NFC.String(strings.Map(printable, strings.ToValidUTF8(given, "?")))
	return strings.TrimSpace(strings.ToValidUTF8(name[:min(len(name), MaxName)], ""))
}

func parseGroup(typed string) (string, bool) {
	name := GroupName(typed)
	return name, len(name) <= MaxGroup && aggregate.Printable(name)
}

func parseName(typed string) (string, bool) {
	name := strings.TrimSpace(typed)
	return name, aggregate.Printable(name)
}

func parseDirection(typed string) (string, bool) {
	name := spelling.Tidy(typed)
	return name, slices.Contains(flowkey.DirectionNames, name)
}

var countryCode = regexp.MustCompile(`^[a-z]{2}$`)

// ParseCountry gives the key of a country's two letters.
func ParseCountry(typed string) (key string, ok bool) {
	text := spelling.Tidy(typed)
	return strings.ToUpper(text), countryCode.MatchString(text)
}

func parseCountry(typed string) (string, bool) {
	if spelling.Tidy(typed) == Unlisted {
		return Unlisted, true
	}
	return ParseCountry(typed)
}

func (d texts) key(*Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	return aggregate.ByLabel, func(key []byte, p *path) []byte { return append(key, d.of(p)...) }
}

func (d texts) longest() (key, text int) {
	most := max(d.most, len(Unlisted))
	return most, most
}

func (d texts) parseKey(typed string, _ *Mask) (key, example string, ok bool) {
	key, ok = d.parse(typed)
	return key, d.example, ok
}

func (d texts) compare(c comparison) (check, error) {
	if !slices.Contains([]string{among, contains, startsWith, endsWith}, c.operator) {
		return check{}, fmt.Errorf("names have no order; compare %s with ==, in, contains or startsWith", c.field)
	}
	var wanted [][]byte
	for _, member := range c.constants {
		_, whole := d.parse(member.text)
		if !member.quoted || c.operator == among && !whole {
			return check{}, fmt.Errorf("%s cannot be %.40s; give it in quotes, like %s", c.field, member, d.example)
		}
		text := either(c.operator == among, strings.TrimSpace(member.text), member.text)
		wanted = append(wanted, appendLower(nil, norm.NFC.String(text)))
	}
	return check{picks: func(p *path) bool {
		var buffer [MaxGroup]byte
		name := appendLower(buffer[:0], d.of(p))
		for _, w := range wanted {
			if matches(name, c.operator, w) {
				return true
			}
		}
		return false
	}}, nil
}

func matches(name []byte, operator string, wanted []byte) bool {
	switch operator {
	case contains:
		return bytes.Contains(name, wanted)
	case startsWith:
		return bytes.HasPrefix(name, wanted)
	case endsWith:
		return bytes.HasSuffix(name, wanted)
	}
	return bytes.Equal(name, wanted)
}

func appendLower(buffer []byte, text string) []byte {
	for _, r := range text {
		buffer = utf8.AppendRune(buffer, unicode.ToLower(r))
	}
	return buffer
}
