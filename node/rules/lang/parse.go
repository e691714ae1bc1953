package lang

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Parse reads a file of rules, which its mistakes will call name. The error joins
// a *Mistake for each of the first MaxMistakes. Those of meaning are looked for
// only once there are none of grammar.
func Parse(name string, source []byte) (*Program, error) {
	r := &report{file: name}
	if !r.try(func() { checkEncoding(r, string(source)) }) {
		return nil, r.err()
	}
	p := parser{report: r, tokens: lex(string(source))}
	p.statements()
	if err := r.err(); err != nil {
		return nil, err
	}
	program := check(r, &p.file)
	if err := r.err(); err != nil {
		return nil, err
	}
	return program, nil
}

func checkEncoding(r *report, source string) {
	top := position{1, 1}
	start := source[:min(len(source), 2)]
	if start == "\xff\xfe" || start == "\xfe\xff" || strings.Contains(start, "\x00") {
		r.fail(top, "the file is in UTF-16, or is not text; save it as UTF-8")
	}
	if len(source) > MaxSource {
		r.fail(top, "the file has %d bytes, and the limit is %d; shorten it", len(source), MaxSource)
	}
	source = plain(source)
	for i, c := range source {
		if c == utf8.RuneError && !strings.HasPrefix(source[i:], string(utf8.RuneError)) {
			r.fail(top.after(source[:i]), "the byte 0x%02X is not UTF-8; save the file as UTF-8", source[i])
		}
	}
}

// A parser turns tokens into syntax by recursive descent.
type parser struct {
	*report
	tokens []token
	next   int
	depth  int // of the pattern or expression at hand
	file   fileSyntax
}

func (p *parser) ahead(n int) token { return p.tokens[min(p.next+n, len(p.tokens)-1)] }

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) take() token {
	t := p.peek()
	if t.kind != endToken {
		p.next++
	}
	return t
}

func (p *parser) accept(key string) bool {
	found := p.peek().key == key
	if found {
		p.next++
	}
	return found
}

// expect takes a keyword or a sign, which belongs where the message says.
func (p *parser) expect(key, where string) {
	if !p.accept(key) {
		p.expected(`"` + key + `" ` + where)
	}
}

// expected fails at the next token, which should have been something else.
func (p *parser) expected(what string) {
	t := p.peek()
	if t.kind == badToken {
		p.fail(t.at, "%s", t.text)
	}
	p.fail(t.at, "found %s; write %s", t, what)
}

// word takes any word, as the name of a field may be.
func (p *parser) word(what string) token {
	if p.peek().kind != wordToken {
		p.expected(what)
	}
	return p.take()
}

// name takes a word that can name a type, an event or a context.
func (p *parser) name(what string) token {
	if t := p.peek(); reserved(t) {
		p.fail(t.at, "found the keyword %s; write %s", t.key, what)
	}
	return p.word(what)
}

func reserved(t token) bool {
	return startsClause(t) || slices.Contains([]string{"AND", "OR", "NOT"}, t.key)
}

// commas reads one item or more.
func (p *parser) commas(item func()) {
	item()
	for p.accept(",") {
		item()
	}
}

// list reads items in parentheses. There may be none, and a comma after the last.
func (p *parser) list(of string, item func()) {
	p.expect("(", "before "+of)
	for !p.accept(")") {
		item()
		if !p.accept(",") && p.peek().key != ")" {
			p.expected(`"," between ` + of + `, or ")" after them`)
		}
	}
}

// nest counts a level of nesting until its result is called.
func (p *parser) nest() (leave func()) {
	if p.depth >= MaxNesting {
		p.fail(p.peek().at, tooDeep, MaxNesting)
	}
	p.depth++
	return func() { p.depth-- }
}

const tooDeep = "this nests more than %d deep; simplify it, or split the rule in two"
