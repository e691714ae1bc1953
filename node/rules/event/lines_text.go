package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// firstDated, in 2001, is the first time that is shown as a date. Earlier ones
// are taken to count from the start of an example.
const firstDated = 1e9 * Second

// Text writes a moment for people, in a form that ParseTime reads.
func (t Time) Text() string {
	if t < firstDated {
		return t.Decimal()
	}
	return t.Moment().Format(time.RFC3339Nano)
}

// String writes the event for people, as a file of cases has it:
//
//	60 Slow client="10.0.0.7" rtt_ms=250 site="jp/tokyo"
func (e *Event) String() string {
	words := []string{e.Time.Text(), e.Type.Name}
	for i, v := range e.Fields {
		if i != e.Type.Place || v.kind != Null {
			words = append(words, e.Type.Fields[i].Name+"="+v.word())
		}
	}
	return strings.Join(words, " ")
}

// word has no exponent in a float of an everyday size, such as a time.
func (v Value) word() string {
	switch size := math.Abs(v.Float()); {
	case v.kind == Null:
		return "null"
	case v.kind == Float && size >= 1e-6 && size < 1e21:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	return v.String()
}

// wordField matches name=value at the start of a text.
var wordField = regexp.MustCompile(`^([^\s="]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s"'=“”]*[^\s"'=“”,])(?:\s+|$)`)

// ParseText undoes String, but leaves the fields for FromMap or Values. A text
// with no space in it needs no quotes, and -- or # after a space starts a comment.
func ParseText(types []*Type, line string) (t *Type, at Time, fields map[string]any, err error) {
	when, rest := CutWord(line)
	name, rest := CutWord(rest)
	if at, err = ParseTime(when); err != nil {
		return nil, 0, nil, err
	}
	if name == "" {
		return nil, 0, nil, errors.New("a type must follow the time, as in: 60 Session rtt_ms=250")
	}
	if t, err = findType(types, name); err != nil {
		return nil, 0, nil, err
	}
	fields = map[string]any{}
	for rest != "" && !IsComment(rest) {
		match := wordField.FindStringSubmatch(rest)
		if match == nil {
			const fix = `write name=value or name="a text", with spaces and no commas between fields`
			return nil, 0, nil, fmt.Errorf("cannot read %.64q; %s", rest, fix)
		}
		name := strings.ToLower(match[1])
		if _, twice := fields[name]; twice {
			return nil, 0, nil, givenTwice(name)
		}
		i := t.Field(name)
		if fields[name], err = fromWord(match[2], i >= 0 && t.Fields[i].Kind == Text); err != nil {
			return nil, 0, nil, fmt.Errorf(`the text of %.64q has a bad escape; write a backslash as \\`, name)
		}
		rest = rest[len(match[0]):]
	}
	return t, at, fields, nil
}

func fromWord(word string, isText bool) (any, error) {
	switch lower := strings.ToLower(word); {
	case word[0] == '"':
		return strconv.Unquote(word)
	case lower == "null":
		return nil, nil
	case isText:
	case lower == "true" || lower == "false":
		return lower == "true", nil
	case decimal.MatchString(word):
		return json.Number(word), nil
	}
	return word, nil
}

// CutWord takes the first word off a line, with the spaces around it.
func CutWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

// IsComment reports whether a text starts with -- or #.
func IsComment(text string) bool {
	return strings.HasPrefix(text, "--") || strings.HasPrefix(text, "#")
}
