package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/config/yamlfile"
)

func TestASyntaxErrorNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: 2\nc: [3\nd: 4":   "f:3: did not find expected ',' or ']'",
		"a: 1\nb: {c: 2\n":          "f:2: did not find expected ',' or '}'",
		"a: 1\nb: 2\n- 3":           "f:3: did not find expected key",
		"a: ]":                      "f:1: did not find expected node content",
		"a: b: c":                   "f:1: mapping values are not allowed",
		"a: 1\nb: c: d":             "f:2: mapping values are not allowed",
		"a: 1\r\nb: 2\r\nc: 'd\r\n": "f:3: found unexpected end of stream",
		"a: 1\nb: *c":               "f: unknown anchor",
		"a: 1\nb: \x01":             "f: control characters",
		"a: 1\n# caf\xe9\nb: 2\n":   "f:2: this line is not UTF-8",
	} {
		file, err := yamlfile.Read("f", strings.NewReader(text))
		if err == nil {
			_, err = file.Documents()
		}
		if !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestAFileThatStandsForTooMuchIsRefused(t *testing.T) {
	laughs := "- &a0 [x, x]\n"
	for i := 1; i < 25; i++ {
		laughs += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i, i-1)
	}
	long := "- &a " + strings.Repeat("x", 16<<10) + "\n"
	for text, want := range map[string]string{
		laughs:                                 "f:20: with its aliases written out",
		long + strings.Repeat("- *a\n", 200):   "<nil>",
		long + strings.Repeat("- *a\n", 300):   "f:256: with its aliases written out",
		long + strings.Repeat("--- *a\n", 300): "f:256: with its aliases written out",
		"&a [*a]":                              "f:1: this is nested over 32 deep",
		strings.Repeat("a: 1\n", 129):          "f:1: this has over 128 fields",
		strings.Repeat("- a\n", 1001):          "f has over 1000 items",
	} {
		if _, _, err := yamlfile.ReadItems("f", strings.NewReader(text)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}
