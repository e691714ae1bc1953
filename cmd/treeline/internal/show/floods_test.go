package show_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestFloodsAreWrittenByTarget(t *testing.T) {
	answer := func(zone string, rises map[string]uint64) *treelinev1.Answer {
		a := &treelinev1.Answer{
			Metric: "floods", Zone: zone, Keyed: true, Time: &timestamppb.Timestamp{}, Floor: new(uint64),
			Values: []*treelinev1.Value{{Name: "rise"}}, Coverage: &treelinev1.Coverage{Sites: 1, Expected: 1},
		}
		for key, rate := range rises {
			a.Top = append(a.Top, &treelinev1.Key{Key: key, Lo: rate, Hi: rate})
		}
		return a
	}
	a := answer("/", map[string]uint64{
		"10.0.0.0/21 packets in": 4000, "10.0.8.0/21 packets in": 4000, "10.0.0.0/21 kB in": 5000, "192.0.2.1 packets out": 300,
	})
	a.Parts = []*treelinev1.Answer{answer("a", map[string]uint64{"10.0.8.0/21 packets in": 4000}), answer("b", nil)}
	text := strings.Join(strings.Fields(showtest.Unstyled(show.Floods(a, nil, a.GetTime().AsTime()))), " ")
	for _, want := range []string{"10.0.0.0/20 on a customer 7.92", "for a flood: 192.0.2.1 up 297", "10.0.0.0/20 a 3.96"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
	if text := show.Floods(answer("/", nil), nil, a.GetTime().AsTime()); !strings.Contains(text, "No flood.") {
		t.Errorf("in calm: %s", text)
	}
}
