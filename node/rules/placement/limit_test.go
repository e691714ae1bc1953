package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// open is the first tick after the warming of a site or a processor.
const open = epoch + 10

func warmSite(d *placement.Deployment, name dht.Site) *placement.Site {
	site := d.NewSite(name)
	for tick := epoch; tick < open; tick++ {
		site.Open(tick, true)
		site.Close()
	}
	site.Open(open, true)
	return site
}

func warmProcessor(d *placement.Deployment, v dht.Vertex) *placement.Processor {
	processor := d.NewProcessor(v)
	for tick := epoch; tick < open; tick++ {
		processor.Settle(tick, nil, nil)
	}
	return processor
}

// flood has a site see many As and then one B, each with a note of its own of some length.
func flood(d *placement.Deployment, name dht.Site, count, length int) (*placement.Site, aggregate.Batch) {
	site := warmSite(d, name)
	for k := range count {
		site.Push(new(input(d, "A", end(open), name, 0, fmt.Sprintf("%0*d", length, k))))
	}
	site.Push(new(input(d, "B", end(open), name, 0, "")))
	out, _ := site.Close()
	return site, out.Batch
}

func show(t *testing.T, d *placement.Deployment, out aggregate.Batch) (counts map[string]int, leftOut uint64) {
	t.Helper()
	shown, err := d.Read(&aggregate.Answer{Tick: open, Events: out.Shown})
	if err != nil {
		t.Fatal(err)
	}
	counts = map[string]int{}
	for _, ev := range shown.Events {
		counts[ev.Type.Name]++
	}
	return counts, shown.LeftOut
}

const noA = `DERIVE Alone(b.k) PATTERN AND(B b, NOT A a) WHERE a.note = b.note WITHIN 1s ACROSS ZONE "/";`

func TestWhatCannotBeSentIsMissed(t *testing.T) {
	d := deploy(t, declarations+noA, placement.Distributed{})
	const long = event.MaxText
	for _, test := range []struct {
		as, length, dropped int
	}{
		{placement.MaxSent - 1, 1, 0},
		{placement.MaxSent, 1, 1},
		{aggregate.MaxEventBytes / (long + 3), long, 1},
		{aggregate.MaxEventBytes/(long+3) - 1, long, 0},
		{placement.MaxGathered + 5, 1, placement.MaxGathered + 6 - placement.MaxSent},
	} {
		site, out := flood(d, "x", test.as, test.length)
		if got := int(site.Counters().Dropped); got != test.dropped || placement.Count(out.Up) != test.as+1-got || len(out.Up) > aggregate.MaxEventBytes {
			t.Errorf("%+v: it drops %d, and sends %d in %d bytes", test, got, placement.Count(out.Up), len(out.Up))
		}
		_, other := flood(d, "y", 0, 0)
		root := warmProcessor(d, dht.Root)
		unsure := root.Settle(open, nil, [][]byte{out.Up, other.Up}).Unsure
		fired := placement.Count(root.Settle(open+1, nil, nil).Shown) > 0
		if whole := test.dropped == 0; out.Unsure == whole || unsure == whole || fired != whole {
			t.Errorf("%+v: the site's doubt is %t and the root's %t; the NOT's firing is %t", test, out.Unsure, unsure, fired)
		}
	}
}

func TestATorrentOfOneTypeHidesNoOther(t *testing.T) {
	const echoes = "DERIVE Many(a.note) PATTERN A a%s; DERIVE One(b.k) PATTERN B b%[1]s;"
	const long = 1000
	for _, scope := range []string{"", ` ACROSS ZONE "/"`} {
		d := deploy(t, declarations+fmt.Sprintf(echoes, scope), placement.Distributed{})
		for _, test := range []struct{ as, length, shown int }{
			{placement.MaxShown, 1, placement.MaxShown},
			{placement.MaxShown + 7, 1, placement.MaxShown},
			{100, long, placement.MaxShownBytes/(long+4) + 1},
		} {
			_, out := flood(d, "x", test.as, test.length)
			out = warmProcessor(d, dht.Root).Settle(open, nil, [][]byte{out.Up})
			if counts, leftOut := show(t, d, out); counts["Many"] != test.shown || counts["One"] != 1 || int(leftOut) != test.as-test.shown || out.Unsure {
				t.Errorf("%+v%s: it shows %v, and leaves out %d", test, scope, counts, leftOut)
			}
		}
	}
}

func TestRulesSeeWhatIsLeftOutOfAnswers(t *testing.T) {
	const each = placement.MaxShown * 3 / 2
	d := deploy(t, declarations+fmt.Sprintf(`DERIVE Many(a.k) PATTERN A a;
		DERIVE All(count(m) AS n) PATTERN Many m WITHIN 1s HAVING count(m) = %d ACROSS ZONE "/";`, 2*each), placement.Distributed{})
	_, x := flood(d, "jp/x", each, 1)
	_, y := flood(d, "jp/y", each, 1)
	zone := warmProcessor(d, "jp").Settle(open, nil, [][]byte{x.Up, y.Up})
	counts, leftOut := show(t, d, warmProcessor(d, dht.Root).Settle(open, nil, [][]byte{zone.Up}))
	if counts["Many"] != placement.MaxShown || counts["All"] != 1 || leftOut != 2*each-placement.MaxShown {
		t.Errorf("it shows %v, and leaves out %d", counts, leftOut)
	}
}

func TestAProcessorTakesOnlyWhatItsChildrenCanSend(t *testing.T) {
	d := deploy(t, declarations+`DERIVE D(a.k) PATTERN A a WHERE a.k > 0 ACROSS ZONE "/";`, placement.Central{})
	_, full := flood(d, "x", placement.MaxSent, 1)
	for children, dropped := range map[int]uint64{dht.MaxFanIn: 0, dht.MaxFanIn + 1: placement.MaxSent} {
		root := warmProcessor(d, dht.Root)
		out := root.Settle(open, nil, slices.Repeat([][]byte{full.Up}, children))
		if c := root.Counters(); c.Events != placement.MaxGathered || c.Dropped != dropped || out.Unsure != (dropped > 0) {
			t.Errorf("with %d children: %+v", children, c)
		}
	}
}

func TestAMalformedBatchIsMissed(t *testing.T) {
	d := deploy(t, declarations+noA, placement.Distributed{})
	_, whole := flood(d, "x", 3, 1)
	for length := 1; length < len(whole.Up); length++ {
		root := warmProcessor(d, dht.Root)
		if !root.Settle(open, nil, [][]byte{whole.Up[:length]}).Unsure || root.Counters().Dropped == 0 {
			t.Errorf("it takes %q for a whole batch", whole.Up[:length])
		}
	}
}

func TestAnEventOutOfItsTimeIsMissed(t *testing.T) {
	d := deploy(t, declarations+noA, placement.Distributed{})
	for after, missed := range map[event.Time]bool{0: true, 1: true, 2: false, event.Second: false, event.Second + 1: true} {
		site := warmSite(d, "x")
		site.Push(new(input(d, "B", end(open-1)+2, "x", 0, "")))
		site.Push(new(input(d, "A", end(open-1)+after, "x", 0, "other")))
		out, _ := site.Close()
		if unsure := warmProcessor(d, dht.Root).Settle(open, nil, [][]byte{out.Up}).Unsure; unsure != missed {
			t.Errorf("%d µs into the tick, the root's doubt is %t", after, unsure)
		}
	}
}

func TestASiteWorksOnAfterItsClockIsSetBack(t *testing.T) {
	d := deploy(t, declarations+"DERIVE D(a.k) PATTERN A a;", placement.Distributed{})
	site := warmSite(d, "x")
	site.Close()
	site.Open(epoch, true)
	site.Push(new(input(d, "A", end(epoch), "x", 0, "")))
	if out, derived := site.Close(); len(derived) != 1 || !out.Unsure {
		t.Errorf("it derives %v, and its doubt is %t", derived, out.Unsure)
	}
}
