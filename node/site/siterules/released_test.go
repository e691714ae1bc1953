package siterules

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// releasedRules has the default rules of the first release, which operators may have copied. They
// judge floods themselves, by means over long windows, and so test those through gaps and restarts.
func releasedRules(t *testing.T) *catalog.Set {
	c := newCatalog(t)
	must(apply(c, "default", string(must(os.ReadFile("testdata/released.rules")))))
	return c.Current()
}

// floodStory plays packets a second at a site, a tenth of the usual ones and all the
// others to one address. It gives what the released rules derive, and each change of context.
func floodStory(t *testing.T, seconds int, usual uint64, rate func(second int) uint64) (story []string) {
	stage, windows := New("jp/a", releasedRules(t), nil), map[string]*aggregate.Window{}
	for _, spec := range builtin.Specs(time.Minute) {
		windows[spec.Name] = aggregate.NewWindow(spec, 0)
	}
	traffic, top, contexts := windows["traffic"], windows["top_dst"], "calm"
	for second := 1; second <= seconds; second++ {
		traffic.Add(1, rate(second))
		for host := range byte(10) {
			top.AddKey(netip.AddrFrom4([4]byte{192, 0, 2, host}).AsSlice(), usual/10)
		}
		top.AddKey(netip.MustParseAddr("192.0.2.7").AsSlice(), rate(second)-usual)
		traffic.Close(aggregate.Tick(second))
		top.Close(aggregate.Tick(second))
		out := stage.Tick(Second{Tick: aggregate.Tick(second), Windows: []*aggregate.Window{traffic, top}})
		for _, ev := range derivedIn(out) {
			if told := fmt.Sprint(ev.Type.Name, " ", ev.Fields[0].Text()); !slices.Contains(story, told) || ev.Type.Name != "FloodTarget" {
				story = append(story, told)
			}
		}
		if now := strings.Join(out.Contexts, ","); now != contexts {
			story, contexts = append(story, fmt.Sprint(now, " at ", second)), now
		}
	}
	return story
}

func TestACopyOfTheReleasedRulesStillFindsItsFloods(t *testing.T) {
	surge := func(usual, peak uint64, from, to int) func(int) uint64 {
		return func(second int) uint64 {
			if from < second && second <= to {
				return peak
			}
			return usual
		}
	}
	for name, c := range map[string]struct {
		seconds int
		usual   uint64
		rate    func(int) uint64
		want    string
	}{
		"a flood":          {1000, 5000, surge(5000, 100_000, 700, 820), "flooded at 714|Flood |FloodTarget 192.0.2.7|FloodOver |calm at 858"},
		"too few packets":  {1000, 100, surge(100, 9000, 700, 820), ""},
		"too small a rise": {1000, 5000, surge(5000, 24_000, 700, 820), ""},
		"a morning":        {3000, 5000, func(second int) uint64 { return 5000 + 100*uint64(second) }, ""},
		"a new calm":       {5000, 5000, surge(5000, 100_000, 700, 5000), "flooded at 714|Flood |FloodTarget 192.0.2.7|FloodOver |calm at 4314"},
	} {
		if got := strings.Join(floodStory(t, c.seconds, c.usual, c.rate), "|"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
