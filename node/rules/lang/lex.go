package lang

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/treeline-net/treeline/node/rules/event"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	wordToken             // a keyword or a name
	numberToken           // with any letters that cling to it, as in 1m30s
	textToken
	signToken
	badToken
)

type token struct {
	kind tokenKind
	// text is as it was typed, but is the value of a text and the complaint of a bad token.
	text string
	// key is what the grammar matches: a word in upper case, or a sign.
	key     string
	at, end position
}

func (t token) lower() string { return strings.ToLower(t.text) }

func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end of the file"
	case textToken:
		return "the text " + strconv.Quote(t.text)
	}
	return strconv.Quote(t.text)
}

const byteOrderMark = "\uFEFF"

var (
	blank   = regexp.MustCompile(`^(?:[\s\pZ\x{FEFF}]|--[^\n]*)+`)
	word    = regexp.MustCompile(`^[\pL_][\pL\w]*`)
	number  = regexp.MustCompile(`^\.?\d(?:[eE][-+]\d|[\w.])*`)
	quoted  = regexp.MustCompile(`^(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')`)
	sign    = regexp.MustCompile(`^(?:[<>!=]=|<>|[-+*/%=<>(),;.])`)
	lineEnd = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

var synonyms = map[string]string{"==": "=", "<>": "!="}

// habits are what other languages and word processors put in a file.
var habits = []struct {
	starts    []string
	complaint string
}{
	{[]string{"#", "//", "/*"}, "this is not how a comment starts; write --"},
	{[]string{"“", "”", "„", "‘", "’"}, `this quote is curly; write a straight one: "`},
	{[]string{"&"}, "there is no & or &&; write AND"},
	{[]string{"|"}, "there is no | or ||; write OR"},
	{[]string{"=>"}, "there is no =>; write >="},
	{[]string{"=<"}, "there is no =<; write <="},
}

// lex splits a file into tokens, of which the last is an endToken.
func lex(source string) (tokens []token) {
	rest, at := plain(source), position{1, 1}
	for {
		space := blank.FindString(rest)
		rest = rest[len(space):]
		at = at.after(space)
		if rest == "" {
			break
		}
		t, size := scan(rest)
		t.at, t.end = at, at.after(rest[:size])
		tokens = append(tokens, t)
		rest = rest[size:]
		at = t.end
	}
	if len(tokens) > 0 {
		at = tokens[len(tokens)-1].end
	}
	return append(tokens, token{at: at, end: at})
}

// plain undoes what editors differ in.
func plain(source string) string { return lineEnd.Replace(strings.TrimPrefix(source, byteOrderMark)) }

func (p position) after(text string) position {
	for _, r := range text {
		p.column++
		if r == '\n' {
			p = position{p.line + 1, 1}
		}
	}
	return p
}

// scan reads the token that starts rest.
func scan(rest string) (t token, size int) {
	for _, habit := range habits {
		for _, start := range habit.starts {
			if strings.HasPrefix(rest, start) {
				return bad("%s", habit.complaint), lineLength(rest)
			}
		}
	}
	if s := word.FindString(rest); s != "" {
		return scanWord(s), len(s)
	}
	if s := number.FindString(rest); s != "" {
		return token{kind: numberToken, text: s}, len(s)
	}
	if s := quoted.FindString(rest); s != "" {
		return scanText(s), len(s)
	}
	if s := sign.FindString(rest); s != "" {
		return token{kind: signToken, text: s, key: cmp.Or(synonyms[s], s)}, len(s)
	}
	r, size := utf8.DecodeRuneInString(rest)
	switch r {
	case '"', '\'':
		return bad("this text has no end; close it with %c on the same line", r), lineLength(rest)
	case '!':
		return bad("there is no !; write NOT"), size
	}
	return bad("the character %+q has no meaning here; remove it, or put it in a quoted text", r), size
}

func scanWord(s string) token {
	switch {
	case len(s) > MaxName:
		return bad("this name is longer than %d bytes; shorten it", MaxName)
	case strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII }):
		return bad("%q cannot be a name; use ASCII letters, digits and _", s)
	}
	return token{kind: wordToken, text: s, key: strings.ToUpper(s)}
}

func scanText(s string) token {
	var value strings.Builder
	for rest := s[1 : len(s)-1]; rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, s[0])
		if err != nil {
			return bad(`this text has an unknown escape; write \\ for a backslash`)
		}
		value.WriteRune(r)
		rest = tail
	}
	if value.Len() > event.MaxText {
		return bad("this text is longer than %d bytes; shorten it", event.MaxText)
	}
	return token{kind: textToken, text: value.String()}
}

func bad(format string, args ...any) token {
	return token{kind: badToken, text: fmt.Sprintf(format, args...)}
}

func lineLength(rest string) int {
	line, _, _ := strings.Cut(rest, "\n")
	return len(line)
}
