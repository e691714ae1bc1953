package site_test

import (
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

func TestOverlapIsNoticedWithNoSetUpAndServesEndsIt(t *testing.T) {
	c := newCarrier(t, 1, map[dht.Site]string{})
	c.run(2 * ownedWindow)
	for _, metric := range []string{"traffic", "top_dst", "rtt"} {
		for zone, want := range map[dht.Vertex]dht.Set{dht.Root: carriers, "jp/west": {"jp/west/c", "jp/west/core"}, "us": nil} {
			if a := c.answers[aggregate.Topic{Metric: metric, Zone: zone}]; !slices.Equal(a.Overlapping, want) {
				t.Errorf("%s in %s names %v", metric, zone, a.Overlapping)
			}
		}
	}
	c.want(dht.Root, false)
	c.want("us", true)

	c.apply("jp/east/a", "jp/east/a 0", "jp/east/b 1", "jp/west/c 2", "us/d 3", "jp/west/core")
	c.run(4 * ownedWindow)
	c.want(dht.Root, true)
}

func TestANewKeyLeavesRangesTrue(t *testing.T) {
	c := newCarrier(t, 2, map[dht.Site]string{})
	c.run(ownedWindow)
	for _, name := range carriers {
		c.nodes[name].site.SetFlowKey(7)
		c.run(2)
	}
	if a := c.answers[aggregate.Topic{Metric: "traffic", Zone: dht.Root}]; a.Confidence != 1 || len(a.Overlapping) == 0 {
		t.Errorf("samples under two keys gave an amount, or no overlap: %+v", a)
	}
}
