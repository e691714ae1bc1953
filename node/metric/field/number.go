package field

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// noNumber is the value of a field that is known to have none. It is neither less nor more than any.
const noNumber = -1

// numbers is the domain of a field that is a whole number. Its keys are text.
type numbers struct {
	of      func(*path) int64
	most    int64
	words   words
	example string // of keys
}

// words are how some numbers are written, other than in digits.
type words struct {
	prefix string           // before the digits of those that have no name
	names  map[int64]string // in lower case
	hint   string           // as in "give ..."
}

var (
	vlanWords = words{names: map[int64]string{0: "untagged"}}
	asWords   = words{
		prefix: "AS", names: map[int64]string{noNumber: Unlisted}, hint: `a number like 64500 or "AS64500"`,
	}
	// These are the names of IANA's registry of DSCPs.
	dscpWords = words{hint: `a name like "ef", "af41" or "cs0", or a number up to 63`, names: map[int64]string{
		0: "cs0", 8: "cs1", 16: "cs2", 24: "cs3", 32: "cs4", 40: "cs5", 48: "cs6", 56: "cs7",
		10: "af11", 12: "af12", 14: "af13", 18: "af21", 20: "af22", 22: "af23",
		26: "af31", 28: "af32", 30: "af33", 34: "af41", 36: "af42", 38: "af43", 1: "le", 44: "voice-admit", 46: "ef",
	}}
	protocolWords = func() words {
		w := words{prefix: "ip-", names: map[int64]string{}}
		w.hint = `a name like "tcp", "udp" or "icmp", or a number up to 255`
		for n := range int64(math.MaxUint8 + 1) {
			w.names[n] = flowkey.ProtocolName(uint8(n))
		}
		return w
	}()
)

func (w words) append(key []byte, n int64) []byte {
	if name, named := w.names[n]; named {
		return append(key, name...)
	}
	return strconv.AppendInt(append(key, w.prefix...), n, 10)
}

// ASKey is the key of an AS number.
func ASKey(number uint32) string { return string(asWords.append(nil, int64(number))) }

// ParseAS reads an AS number, with or without its letters.
func ParseAS(typed string) (number uint32, ok bool) {
	n, ok := numbers{most: math.MaxUint32, words: asWords}.parse(typed)
	return uint32(n), ok && n != noNumber
}

func (d numbers) parse(typed string) (int64, bool) {
	text := spelling.Tidy(typed)
	for n, name := range d.words.names {
		if name == text {
			return n, true
		}
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(text, strings.ToLower(d.words.prefix)), 10, 63)
	return int64(n), err == nil && int64(n) <= d.most
}

func (d numbers) key(*Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	return aggregate.ByLabel, func(key []byte, p *path) []byte { return d.words.append(key, d.of(p)) }
}

func (numbers) longest() (key, text int) { return 12, 12 }

func (d numbers) parseKey(typed string, _ *Mask) (key, example string, ok bool) {
	n, ok := d.parse(typed)
	return string(d.words.append(nil, n)), d.example, ok
}

// A span is the numbers from its first to its last.
type span struct{ first, last int64 }

func (d numbers) number(field string, c constant) (int64, error) {
	n, ok := d.parse(c.text)
	switch {
	case ok && c.upTo == nil:
		return n, nil
	case d.words.hint != "":
		return 0, fmt.Errorf("unknown %s %.40s; give %s", field, c, d.words.hint)
	}
	return 0, fmt.Errorf("%s cannot be %.40s; give a whole number from 0 to %d", field, c, d.most)
}

// span gives the numbers that one constant of a comparison picks.
func (d numbers) span(c comparison, member constant) (span, error) {
	upTo := member.upTo
	member.upTo = nil
	n, err := d.number(c.field, member)
	switch {
	case err != nil:
		return span{}, err
	case upTo != nil:
		last, err := d.number(c.field, *upTo)
		if err == nil && n > last {
			err = fmt.Errorf("the range %d..%d is empty; put the lesser number first", n, last)
		}
		return span{n, last}, err
	}
	s, ok := map[string]span{
		among: {n, n}, "<": {0, n - 1}, "<=": {0, n}, ">": {n + 1, d.most}, ">=": {n, d.most},
	}[c.operator]
	if !ok {
		return span{}, fmt.Errorf("%s is a number, and no text; compare it with ==, in, < or >", c.field)
	}
	return s, nil
}

func (d numbers) compare(c comparison) (check, error) {
	var spans []span
	for _, member := range c.constants {
		s, err := d.span(c, member)
		if err != nil {
			return check{}, err
		}
		spans = append(spans, s)
	}
	return check{
		picks:   func(p *path) bool { return within(spans, d.of(p)) },
		between: func(lo, hi *path) Verdict { return judgeSpan(spans, span{d.of(lo), d.of(hi)}) },
	}, nil
}

func within(spans []span, n int64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.first <= n && n <= s.last })
}

// judgeSpan says whether some spans hold the numbers of another.
func judgeSpan(spans []span, of span) Verdict {
	if slices.ContainsFunc(spans, func(s span) bool { return s.first <= of.first && of.last <= s.last }) {
		return Yes
	}
	touches := func(s span) bool { return s.first <= of.last && of.first <= s.last }
	return either(slices.ContainsFunc(spans, touches), Maybe, No)
}
