package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/yamlfile"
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
