package catalog

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
)

func TestLabelsArePrintableShortAndDistinct(t *testing.T) {
	const most = 32
	long, taken := strings.Repeat("é", most), map[string]any{}
	for _, value := range []any{nil, "", "(absent)", "(empty)", "a b", "a\tb", "a\nb", long + "1", long + "2", int64(-7), 0.5, true} {
		label := Label(value, most)
		if other, twice := taken[label]; twice || len(label) > most || !aggregate.Printable(label) {
			t.Errorf("%q gives %q; so did %q", value, label, other)
		}
		taken[label] = value
	}
	if taken["a b"] != "a b" || taken["-7"] != int64(-7) {
		t.Errorf("plain values were changed: %q", taken)
	}
}
