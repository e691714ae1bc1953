package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

func TestANoteIsAProblemOnlyIfCountsSuffer(t *testing.T) {
	sampled, ends := x.Flow(1000, 1, x.Number(34, 100)), x.Flow(0, 0)[:5:5]
	for _, c := range []struct {
		check         string
		first, second []x.Field
		problem       bool
		saw           string
	}{
		{"overlap", x.Flow(1000, 1), x.Flow(1000, 1), false, "tell of the same flows"},
		{"overlap", sampled, sampled, true, "the same flows from samples"},
		{"counters", x.Flow(1000, 1, x.Long(3, 9).Of(99)), ends, false, "3 of enterprise 99"},
		{"counters", x.Flow(1000, 1), append(ends, x.Long(3, 9).Of(99)), true, "3 of enterprise 99"},
	} {
		one, two := x.Stream{Version: 10, Domain: 1}, x.Stream{Version: 10, Domain: 2}
		paths := write(t, exported(one.Whole(256, c.first), two.Whole(256, c.second)))
		r, err := ExportFiles(t.Context(), paths, ExportOptions{Window: time.Minute}, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := r.Checks[slices.IndexFunc(r.Checks, func(check Check) bool { return check.Name == c.check })]
		if (got.Status == Problem) != c.problem || !strings.Contains(got.Saw, c.saw) {
			t.Errorf("got %+v, want %q", got, c.saw)
		}
	}
}
