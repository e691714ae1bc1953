package lang

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

// A script is a file of rules and all that Parse must say about it.
type script struct{ source, mistakes string }

// scripts reads those in testdata, which blank lines part. A line such as
// "! 12: message" is a mistake at that column of the line above.
func scripts(tb testing.TB) (all []script) {
	for _, name := range []string{"testdata/grammar.txt", "testdata/meaning.txt"} {
		data, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		for text := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n\n") {
			var lines, mistakes []string
			for line := range strings.SplitSeq(text, "\n") {
				if mistake, ok := strings.CutPrefix(line, "! "); ok {
					mistakes = append(mistakes, fmt.Sprintf("f:%d:%s", len(lines), mistake))
				} else {
					lines = append(lines, line)
				}
			}
			all = append(all, script{strings.Join(lines, "\n"), strings.Join(mistakes, "\n")})
		}
	}
	return all
}

func mistakesOf(source string) string {
	if _, err := Parse("f", []byte(source)); err != nil {
		return err.Error()
	}
	return ""
}

func TestMistakes(t *testing.T) {
	for _, s := range scripts(t) {
		windows := byteOrderMark + strings.ReplaceAll(s.source, "\n", "\r\n") + "\r\n"
		for _, source := range []string{s.source, windows} {
			if got := mistakesOf(source); got != s.mistakes {
				t.Errorf("%s\ngot:\n%s\nwant:\n%s", source, got, s.mistakes)
			}
		}
	}
}

func TestEncodings(t *testing.T) {
	const utf16 = "f:1:1: the file is in UTF-16, or is not text; save it as UTF-8"
	for source, want := range map[string]string{
		"\xff\xfeE\x00V\x00":         utf16,
		"\xfe\xff\x00E\x00V":         utf16,
		"E\x00V\x00":                 utf16,
		"EVENT A();\r\n-- é caf\xe9": "f:2:9: the byte 0xE9 is not UTF-8; save the file as UTF-8",
		"EVENT A(); -- \uFFFD":       "",
	} {
		if got := mistakesOf(source); got != want {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
}

func TestOnlyTheFirstMistakesAreReported(t *testing.T) {
	for _, line := range []string{"EVENT;\n", "DERIVE X() PATTERN Y;\n"} {
		_, err := Parse("f", []byte(strings.Repeat(line, 3*MaxMistakes)))
		first, ok := errors.AsType[*Mistake](err)
		if !ok || first.Line != 1 || strings.Count(err.Error(), "\n")+1 != MaxMistakes {
			t.Errorf("%q: got\n%v", line, err)
		}
	}
}

// numbered joins n copies of an item, in which # counts up.
func numbered(n int, item, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func TestLimits(t *testing.T) {
	const where = "DERIVE X() PATTERN Session s WHERE "
	repeat := strings.Repeat
	for _, test := range []struct {
		complaint string
		most      int
		source    func(n int) string
	}{
		{"the limit is 61440", MaxSource, func(n int) string { return "EVENT A();" + repeat(" ", n-10) }},
		{"more than 256 types", MaxTypes - 5, func(n int) string { return numbered(n, "EVENT T#();", "") }},
		{"more than 256 types", MaxTypes - 5, func(n int) string { return numbered(n, "DERIVE T#() PATTERN Tick;", "") }},
		{"more than 32 fields", MaxFields - 1, func(n int) string { return "EVENT A(" + numbered(n, "f# int", ",") + ")" }},
		{"more than 32 fields", MaxFields - 1, func(n int) string { return "DERIVE A(" + numbered(n, "1 AS f#", ",") + ") PATTERN Tick" }},
		{"more than 64 contexts", MaxContexts, func(n int) string { return "CONTEXTS " + numbered(n, "c#", ",") }},
		{"more than 256 rules", MaxRules, func(n int) string { return repeat("DERIVE X() PATTERN Tick;", n) }},
		{"more than 8 events", MaxSteps, func(n int) string { return "DERIVE X() WITHIN 1s PATTERN " + numbered(n, "Tick", " AND ") }},
		{"more than 16 alternatives", MaxAlternatives, func(n int) string { return "DERIVE X() PATTERN " + numbered(n, "Tick", " OR ") }},
		{"more than 16 alternatives", 4, func(n int) string { return "DERIVE X() WITHIN 1s PATTERN " + numbered(n, "OR(Tick, Tick)", " AND ") }},
		{"more than 32 different", MaxAggregates, func(n int) string {
			return "DERIVE X(sum(0) AS n) PATTERN Tick WITHIN 1s HAVING " + numbered(n, "sum(#) > 0", " OR ")
		}},
		{"more than 64 deep", MaxNesting - 1, func(n int) string { return "DERIVE X() PATTERN " + repeat("(", n) + "Tick" + repeat(")", n) }},
		{"more than 64 deep", MaxNesting - 1, func(n int) string { return where + repeat("(", n) + "TRUE" + repeat(")", n) }},
		{"more than 64 deep", MaxNesting - 1, func(n int) string { return where + repeat("NOT ", n) + "TRUE" }},
		{"more than 64 deep", MaxNesting - 2, func(n int) string { return where + repeat("- ", n) + "s.rtt_ms > 0" }},
		{"more than 64 deep", MaxNesting - 2, func(n int) string { return where + repeat("1 + ", n) + "1 > 0" }},
		{"at most 24h", 86400, func(n int) string { return fmt.Sprintf("DERIVE X() PATTERN Tick AND Tick WITHIN %ds", n) }},
		{"longer than 64 bytes", MaxName, func(n int) string { return "EVENT " + repeat("a", n) + "()" }},
		{"longer than 1024 bytes", 1024, func(n int) string { return where + `s.close_state = "` + repeat("a", n) + `"` }},
		{"more than 131072 terms", 14, func(n int) string { return where + repeat("(", n) + "TRUE" + repeat(" IN (TRUE, NOT FALSE))", n) }},
	} {
		if got := mistakesOf(test.source(test.most)); got != "" {
			t.Errorf("%s: at the limit, got %s", test.complaint, got)
		}
		if got := mistakesOf(test.source(test.most + 1)); !strings.Contains(got, test.complaint) || strings.Contains(got, "\n") {
			t.Errorf("%s: past the limit, got %q", test.complaint, got)
		}
	}
}

func TestLongListsAndChainsNestLittle(t *testing.T) {
	for _, condition := range []string{
		"s.server_port IN (" + numbered(5000, "#", ",") + ")",
		numbered(1000, "s.server_port = #", " OR "),
		"NOT (" + numbered(1000, "s.server_port != #", " AND ") + ")",
	} {
		if depth := alternative(t, "DERIVE X() PATTERN Session s WHERE "+condition).Where[0].depth(); depth > 15 {
			t.Errorf("%.40s nests %d deep", condition, depth)
		}
	}
}
