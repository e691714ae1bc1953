package metric

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
)

type spec = treelinev1.Spec

// fields sets each field of a spec from its text in a file.
var fields = map[string]func(*spec, string) error{
	"name":       parsed(asText, func(s *spec, v string) { s.Name = v }),
	"kind":       parsed(asText, func(s *spec, v string) { s.Kind = v }),
	"input":      parsed(asText, func(s *spec, v string) { s.Input = v }),
	"event":      parsed(asText, func(s *spec, v string) { s.Event = v }),
	"rules":      parsed(asText, func(s *spec, v string) { s.Rules = v }),
	"value":      parsed(asText, func(s *spec, v string) { s.Values = append(s.Values, strings.Split(v, ",")...) }),
	"key":        parsed(asText, func(s *spec, v string) { s.Key = joined(s.Key, v) }),
	"key_file":   parsed(asText, func(s *spec, v string) { s.KeyFile = joined(s.KeyFile, v) }),
	"key_digest": parsed(asText, func(s *spec, v string) { s.KeyDigest = v }),
	"predicate":  parsed(asText, func(s *spec, v string) { s.Predicate = v }),
	"class":      parsed(asText, func(s *spec, v string) { s.Class = v }),
	"unit":       parsed(asText, func(s *spec, v string) { s.Unit = v }),
	"window":     parsed(asSeconds, func(s *spec, v uint32) { s.WindowS = v }),
	"every":      parsed(asSeconds, func(s *spec, v uint32) { s.EveryS = v }),
	"threshold":  parsed(asShare, func(s *spec, v float64) { s.Threshold = &v }),
	"depth":      parsed(asWhole, func(s *spec, v uint32) { s.Depth = &v }),
	"decimals":   parsed(asWhole, func(s *spec, v uint32) { s.Decimals = &v }),
	"trim":       parsed(asNumber, func(s *spec, v float64) { s.Trim = v }),
	"edges":      parsed(asNumber, func(s *spec, v float64) { s.Edges = append(s.Edges, v) }),

	"only_in": parsed(asText, func(s *spec, v string) { s.OnlyIn = append(s.OnlyIn, strings.Split(v, ",")...) }),
	inContext: func(*spec, string) error { return errContextForm }, // a reader takes the mapping itself

	"mask":      parsed(asBits, func(s *spec, v uint32) { made(&s.Mask).Ipv4 = &v }),
	"mask.ipv4": parsed(asBits, func(s *spec, v uint32) { made(&s.Mask).Ipv4 = &v }),
	"mask.ipv6": parsed(asBits, func(s *spec, v uint32) { made(&s.Mask).Ipv6 = &v }),

	"tolerance":          parsed(asShare, func(s *spec, v float64) { made(&s.Tolerance).Relative = v }),
	"tolerance.relative": parsed(asShare, func(s *spec, v float64) { made(&s.Tolerance).Relative = v }),
	"tolerance.share":    parsed(asShare, func(s *spec, v float64) { made(&s.Tolerance).Share = v }),
	"tolerance.absolute": parsed(asNumber, func(s *spec, v float64) { made(&s.Tolerance).Absolute = v }),
}

func parsed[T any](parse func(string) (T, error), set func(*spec, T)) func(*spec, string) error {
	return func(s *spec, text string) error {
		value, err := parse(text)
		set(s, value)
		return err
	}
}

// joined adds an item to a list that a spec holds as one string.
func joined(list, item string) string { return either(list == "", item, list+","+item) }

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func made[T any](pointer **T) *T {
	*pointer = cmp.Or(*pointer, new(T))
	return *pointer
}

func fieldsWithin(prefix string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if rest, ok := strings.CutPrefix(name, prefix); ok && !strings.Contains(rest, ".") {
			names = append(names, rest)
		}
	}
	return names
}

func unless(ok bool, fix string) error { return either(ok, nil, errors.New(fix)) }

func asText(text string) (string, error) {
	return text, unless(text != "", "it is empty; fill it in, or remove the line")
}

func asWhole(text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	return uint32(n), unless(err == nil, "give a whole number, like 2")
}

func asBits(text string) (uint32, error) {
	n, err := asWhole(strings.TrimPrefix(text, "/"))
	return n, unless(err == nil, "give a prefix's length, like 24, or both as {ipv4: 24, ipv6: 48}")
}

func asNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	return n, unless(err == nil, "give a number like 1500 or 2.5, with no unit, and several in brackets")
}

func asSeconds(text string) (uint32, error) {
	seconds, err := units.Seconds(text)
	if err == nil && seconds == 0 { // which in a spec stands for the default
		err = errors.New("give whole seconds with their unit, from 1s up")
	}
	return seconds, err
}

func asShare(text string) (float64, error) {
	if text == "0" || spelling.Tidy(text) == "exact" {
		return 0, nil
	}
	return units.Percent(text)
}

func numberText(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Text writes a spec as a file that Read takes.
func Text(s *treelinev1.Spec) string {
	var text strings.Builder
	line := func(name string, given bool, format string, args ...any) {
		if given {
			fmt.Fprintf(&text, name+": "+format+"\n", args...)
		}
	}
	line("name", true, "%s", s.GetName())
	line("kind", true, "%s", s.GetKind())
	line("input", s.GetInput() == fromRecord, "%s", s.GetInput())
	line("event", s.GetEvent() != "", "%s", s.GetEvent())
	line("rules", s.GetRules() != "", "%s", s.GetRules())
	line("value", true, either(len(s.GetValues()) > 1, "[%s]", "%s"), strings.Join(s.GetValues(), ", "))
	line("unit", s.GetUnit() != "", "%s", s.GetUnit())
	line("decimals", s.Decimals != nil, "%d", s.GetDecimals())
	line("key", s.GetKey() != "", "%s", s.GetKey())
	line("mask", s.GetMask() != nil, "{ipv4: %d, ipv6: %d}", s.GetMask().GetIpv4(), s.GetMask().GetIpv6())
	line("key_file", s.GetKeyFile() != "", "%s", quoted(s.GetKeyFile()))
	line("key_digest", s.GetKeyDigest() != "", "%s", s.GetKeyDigest())
	line("edges", len(s.GetEdges()) > 0, "%s", strings.ReplaceAll(fmt.Sprint(s.GetEdges()), " ", ", "))
	line("trim", s.GetTrim() != 0, "%v", s.GetTrim())
	line("predicate", s.GetPredicate() != "", "%s", quoted(s.GetPredicate()))
	line("window", true, "%ds", s.GetWindowS())
	line("every", true, "%ds", s.GetEveryS())
	line("tolerance", true, "%s", toleranceText(s.GetTolerance()))
	line("threshold", s.Threshold != nil, "%s", units.FormatPercent(s.GetThreshold()))
	line("depth", s.Depth != nil, "%d", s.GetDepth())
	line("class", s.GetClass() != "", "%s", s.GetClass())
	line("only_in", len(s.GetOnlyIn()) > 0, "[%s]", strings.Join(s.GetOnlyIn(), ", "))
	if len(s.GetInContext()) > 0 {
		text.WriteString(inContext + ":" + contextsText(s.GetInContext()) + "\n")
	}
	return text.String()
}

func toleranceText(t *treelinev1.Tolerance) string {
	return fmt.Sprintf("{absolute: %s, share: %s, relative: %s}",
		numberText(t.GetAbsolute()), units.FormatPercent(t.GetShare()), units.FormatPercent(t.GetRelative()))
}

// quoted prefers single quotes, inside which a predicate's own need no escapes.
func quoted(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return "'" + text + "'"
}
