package aggregate_test

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

func TestAMetricCanShareAnothersHosts(t *testing.T) {
	specs := []aggregate.Spec{{Name: "lead"}}
	for _, name := range []string{"a", "b", "c", "d"} {
		specs = append(specs, aggregate.Spec{Name: name, HostedWith: "lead"})
	}
	for i := range specs {
		specs[i].Values, specs[i].Window, specs[i].Every = []string{"count"}, time.Second, time.Second
	}
	c := newCluster(t, 1, specs, "x/a", "x/b", "x/c", "y/a", "y/b", "y/c")
	for _, spec := range specs {
		c.ask("y/c", spec.Name, dht.Root)
	}
	c.run(5 * time.Second)
	lead := c.answer("lead", dht.Root)
	for _, spec := range specs {
		if got := c.answer(spec.Name, dht.Root); got.Host != lead.Host || len(got.Coverage) != 6 {
			t.Errorf("%s has %d sites at %s, want 6 at %s", spec.Name, len(got.Coverage), got.Host, lead.Host)
		}
	}
}
