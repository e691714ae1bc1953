package lang

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// output resolves an expression over a Session s.
func output(t *testing.T, text string) (x *Expr, formatted string) {
	t.Helper()
	alt := alternative(t, "DERIVE X("+text+" AS x) PATTERN Session s")
	return alt.Outputs[0], alt.Format(alt.Outputs[0])
}

func TestFormat(t *testing.T) {
	for typed, want := range map[string]string{
		"((1+2))*3-(4-5)":                           "(1 + 2) * 3 - (4 - 5)",
		"- -1 - -s.time":                            "-(-1) - -s.time",
		"-9223372036854775808":                      "-9223372036854775808",
		"s.upload_bytes/8 > s.rtt_ms*1e3":           "s.upload_bytes / 8 > s.rtt_ms * 1000",
		"s.upload_bytes*2.":                         "s.upload_bytes * 2.0",
		"not s.rtt_ms>1 or s.timed_out and true":    "NOT (s.rtt_ms > 1) OR s.timed_out AND TRUE",
		"(s.rtt_ms is not null) = (1 is null)":      "(s.rtt_ms IS NOT NULL) = (1 IS NULL)",
		"s.server_port not in (80,443,8080)":        "NOT (s.server_port IN (80, 443, 8080))",
		`s.client in "10.1.2.3/8"`:                  `s.client IN "10.0.0.0/8"`,
		`s.client in "2001:DB8::1"`:                 `s.client IN "2001:db8::1/128"`,
		`s.client = "2001:DB8:0::1"`:                `s.client = "2001:db8::1"`,
		`s.site in "/JP/Kanto/"`:                    `s.site IN "jp/kanto"`,
		`"JP/A" != s.site or s.site in ("B", "/c")`: `"jp/a" != s.site OR s.site IN ("b", "c")`,
		`s.close_state = 'A "b" -- \'c\''`:          `s.close_state = "A \"b\" -- 'c'"`,
	} {
		_, got := output(t, typed)
		same(t, typed, got, want)
	}
}

// shapes gives the forms of an int (I), a number (N) and a bool (B), leaves first.
var shapes = map[rune][]string{
	'I': {"3", "-2", "s.upload_bytes", "(I + I)", "(I - I)", "(I * I)", "(I % I)", "(- I)"},
	'N': {"2.0", "1e300", "s.rtt_ms", "I", "I", "(N + N)", "(N - N)", "(N * N)", "(N / N)", "(- N)"},
	'B': {"true", "s.timed_out", `(s.site in "jp")`, "(N < N)", "(N = N)", "(B != B)", "(not B)", "(N is null)", "(not (B is null))", "(B or (B and (not B)))"},
}

func randomExpression(random *rand.Rand, kind rune, depth int) string {
	choices := shapes[kind]
	if depth == 0 {
		choices = choices[:3]
	}
	var text strings.Builder
	for _, r := range choices[random.IntN(len(choices))] {
		if shapes[r] == nil {
			text.WriteRune(r)
		} else {
			text.WriteString(randomExpression(random, r, depth-1))
		}
	}
	return text.String()
}

// unchained is x with its chains of AND and OR flat, as their grouping means nothing.
func unchained(x *Expr) *Expr {
	flat := *x
	flat.Args = nil
	for _, arg := range each(x.Args, unchained) {
		if arg.Op == x.Op && (x.Op == And || x.Op == Or) {
			flat.Args = append(flat.Args, arg.Args...)
		} else {
			flat.Args = append(flat.Args, arg)
		}
	}
	return &flat
}

func TestFormattedTextReadsBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		typed := randomExpression(random, rune("NB"[i%2]), 4)
		want, text := output(t, typed)
		got, _ := output(t, text)
		same(t, typed+" as "+text, unchained(got), unchained(want))
	}
}
