package site_test

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// These metrics have passed no check, and their keys have no mask of their own.
func TestNoMetricSeesBeneathTheMask(t *testing.T) {
	for _, spec := range []*treelinev1.Spec{
		{Key: "src"}, {Key: "flow"}, {Key: "src_tunnel"}, {Key: "dst_tunnel"},
		{Key: "protocol", Predicate: `src == "192.0.2.1"`},
	} {
		var shown [2]string
		for i, under := range []mask.Mask{mask.None, mask.Keeping(24, 48)} {
			spec.Name, spec.Values, spec.EveryS = "probe", []string{"bytes"}, 1
			m, err := metric.Compile(spec)
			if err != nil {
				t.Fatal(err)
			}
			m.Mask = under
			s, err := site.New(site.Config{Name: "a", Metrics: []*metric.Metric{m}})
			if err != nil {
				t.Fatal(err)
			}
			var c packettest.Capture
			c.UDP(0, 100)
			s.Add(new(packettest.GTP(c.Frames[0], 1)))
			for _, key := range s.Tick(aggregate.Tick(packettest.Start/int64(time.Second) + 1)).Windows[0].Answer("a").Top {
				shown[i] += key.Key
			}
		}
		if shown[0] == "" || shown[1] == shown[0] {
			t.Errorf("%v shows %q with no mask, and %q under one", spec, shown[0], shown[1])
		}
	}
}
