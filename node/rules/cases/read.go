package cases

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// MaxEvents limits the lines of a file, blank ones apart, and the events that a case derives.
const MaxEvents = 100_000

// Read reads a file of cases, and has load read each file of rules that it names.
// A file or a case that could not fail is an error.
func Read(name string, r io.Reader, load func(path string) (*lang.Program, error)) ([]*Case, error) {
	var sections []section
	count := 0
	err := event.EachLine(name, r, func(number int, text []byte) error {
		l := line{number, string(text)}
		count++
		switch {
		case count > MaxEvents:
			return fmt.Errorf("the file has more than %d lines; split it", MaxEvents)
		case !utf8.Valid(text):
			return errors.New("it is not UTF-8; save the file in that encoding")
		case l.keyword() == "rules" || l.keyword() == "case":
			sections = append(sections, section{head: l})
		case sections != nil:
			last := &sections[len(sections)-1]
			last.body = append(last.body, l)
		case !event.IsComment(l.keyword()):
			return errors.New(`a file of cases starts with the rules to test, as in "rules slow.rules"`)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return (&reader{name, load}).cases(sections)
}

type line struct {
	number int
	text   string
}

func (l line) keyword() string {
	word, _ := event.CutWord(l.text)
	return strings.TrimSuffix(strings.ToLower(word), ":")
}

func (l line) rest() string {
	_, rest := event.CutWord(l.text)
	return rest
}

// A section is a line that starts with "rules" or "case", and those up to the next.
type section struct {
	head line
	body []line
}

type reader struct {
	file string
	load func(path string) (*lang.Program, error)
}

func (r *reader) errorf(at line, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", r.file, at.number, fmt.Errorf(format, args...))
}

func (r *reader) cases(sections []section) (all []*Case, err error) {
	var program *lang.Program
	for i, s := range sections {
		if s.head.keyword() == "rules" {
			if program, err = r.rules(s); err != nil {
				return nil, err
			}
			if i+1 == len(sections) || sections[i+1].head.keyword() == "rules" {
				return nil, r.errorf(s.head, `no case tests these rules; start one with "case" and its name`)
			}
			continue
		}
		c, err := r.oneCase(s, program)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	if all == nil {
		const fix = `write "rules" and a file, then "case" and a name, its events, and what to "expect"`
		return nil, fmt.Errorf("%s has no cases; %s", r.file, fix)
	}
	return all, nil
}

func (r *reader) rules(s section) (*lang.Program, error) {
	path, _, _ := strings.Cut(" "+s.head.rest(), " --")
	path, _, _ = strings.Cut(path, " #")
	path = strings.Trim(path, " \t\"")
	if path == "" {
		return r.inline(s)
	}
	for _, l := range s.body {
		if !event.IsComment(l.keyword()) {
			return nil, r.errorf(l, `this is outside any case; start one with "case" and its name`)
		}
	}
	program, err := r.load(path)
	if err != nil {
		return nil, r.errorf(s.head, "%w", err)
	}
	return program, nil
}

// inline keeps each line where it is in the file, so that mistakes say where they are.
func (r *reader) inline(s section) (*lang.Program, error) {
	var source strings.Builder
	at := 1
	for _, l := range s.body {
		if !event.IsComment(l.keyword()) {
			source.WriteString(strings.Repeat("\n", l.number-at) + l.text)
			at = l.number
		}
	}
	if source.Len() == 0 {
		return nil, r.errorf(s.head, `name a file after "rules", or write the rules on the lines below it`)
	}
	return lang.Parse(r.file, []byte(source.String()))
}

func (r *reader) oneCase(s section, program *lang.Program) (*Case, error) {
	c := &Case{File: r.file, Name: strings.Join(strings.Fields(s.head.rest()), " "), Line: s.head.number, program: program}
	switch {
	case program == nil:
		return nil, r.errorf(s.head, `no rules come before this case; name them, as in "rules slow.rules"`)
	case c.Name == "" || strings.ContainsFunc(c.Name, unicode.IsControl):
		return nil, r.errorf(s.head, `the case needs a name in plain words, as in "case a slow session is reported"`)
	}
	for _, l := range s.body {
		var err error
		switch word := l.keyword(); {
		case event.IsComment(word):
		case word == "expect":
			err = c.expect(l)
		case word != "" && unicode.IsLetter([]rune(word)[0]):
			const fix = `start it with the time of an event, or with "expect", "case" or "rules"`
			err = fmt.Errorf("a line cannot start with %.64q; %s", word, fix)
		default:
			err = c.input(l)
		}
		if err != nil {
			return nil, r.errorf(l, "%w", err)
		}
	}
	switch {
	case c.inputs == nil:
		return nil, r.errorf(s.head, `the case has no events; add some, as in "10 Session rtt_ms=250"`)
	case c.expected == nil && !c.expectsNothing:
		return nil, r.errorf(s.head, `the case does not say what it expects; add "expect" and an event, or "expect nothing"`)
	case c.expected != nil && c.expectsNothing:
		return nil, r.errorf(s.head, `the case expects both events and nothing; remove one or the other`)
	}
	return c, nil
}

func (c *Case) input(l line) error {
	ev, err := parseInput(c.program.Types, l.text)
	if ev.Type != nil { // time runs on by itself
		c.inputs = append(c.inputs, lined{ev, l.number})
	}
	return err
}

func parseInput(types []*event.Type, text string) (event.Event, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return event.Parse(types, []byte(text))
	}
	t, at, fields, err := event.ParseText(types, text)
	if err != nil {
		return event.Event{}, err
	}
	return t.FromMap(at, fields)
}

func (c *Case) expect(l line) error {
	switch word, rest := event.CutWord(l.rest()); {
	case strings.EqualFold(word, "nothing") && (rest == "" || event.IsComment(rest)):
		c.expectsNothing = true
		return nil
	case word == "" || word[0] < '0' || word[0] > '9':
		return errors.New(`write a time and an event after "expect", as in "expect 10 Slow rtt_ms=250", or "expect nothing"`)
	}
	t, at, fields, err := event.ParseText(c.program.Types, l.rest())
	if err != nil {
		return err
	}
	if t.Origin != event.Derived {
		return fmt.Errorf(`no rule derives %s, so it cannot be expected; if it is an input, remove "expect"`, t.Name)
	}
	values, err := t.Values(fields)
	c.expected = append(c.expected, lined{t.New(at, values), l.number})
	return err
}
