package event_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
)

func TestEachLine(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFa\r\n\r\n \t\nbc":         "1:1 4:2 <nil>",
		"\xff\xfea\x00\r\x00\n\x00b\x00": "1:1 2:1 <nil>",
		"a\r\rbc\r":                      "1:1 3:2 <nil>",
		"a":                              "1:1 <nil>",
		strings.Repeat("a", event.MaxLine) + "\r\n": "1:262144 <nil>",
		"\n" + strings.Repeat("a", 2*event.MaxLine): "f:2: the line is longer than 256 KiB; write one event on each line",
	} {
		got := ""
		err := event.EachLine("f", strings.NewReader(text), func(number int, line []byte) error {
			got += fmt.Sprintf("%d:%d ", number, len(line))
			return nil
		})
		if got += fmt.Sprint(err); got != want {
			t.Errorf("%.20q gives %s, want %s", text, got, want)
		}
	}
}
