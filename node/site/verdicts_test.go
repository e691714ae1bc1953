package site

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/siterules"
)

const townWindow = 6 // seconds

// A town is a site whose areas are 10.0.N.0/24, with twelve clients each, under the default rules.
type town struct {
	*Site
	t      *testing.T
	now    aggregate.Tick
	areas  int
	events []string // of areas, since the last look
}

func statesUnder(cluster mask.Mask) []*metric.Metric {
	other := func(spec aggregate.Spec) bool { return !spec.ListsStates() }
	metrics := metric.Plain(slices.DeleteFunc(builtin.Specs(townWindow*time.Second), other))
	for _, m := range metrics {
		m.Mask = cluster
	}
	return metrics
}

func newTown(t *testing.T, areas int, judging Judging) *town {
	w := &town{t: t, now: 1000, areas: areas}
	w.start(Memory{}, judging, mask.None)
	return w
}

func (w *town) start(from Memory, judging Judging, cluster mask.Mask) {
	book, err := ledger.Open(nil)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Site, err = New(Config{
		Name: "a", Window: townWindow * time.Second, Since: w.now, Memory: from, Judging: judging, Metrics: statesUnder(cluster),
		Rules: catalog.New(book, slog.New(slog.DiscardHandler)).Current(), Inbox: NewInbox("a", time.Now),
	})
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *town) restart(cluster mask.Mask) {
	w.Close()
	w.start(w.Status().Memory, Judging{}, cluster)
}

// play has each client open a session a second, which takes twenty times as long in the first slow areas.
func (w *town) play(seconds, slow int) {
	for range seconds {
		for area := range w.areas {
			for client := range 12 {
				rtt := time.Duration(40+(client+int(w.now))%5) * time.Millisecond
				if area < slow {
					rtt *= 20
				}
				w.AddDelta(&flow.Delta{
					Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(area), byte(client + 1)}), 50000),
					Server: netip.MustParseAddrPort("198.51.100.1:443"), Protocol: 6,
					Down: flow.Counts{Bytes: uint64(1000 * (client + 1)), Packets: 1}, Opened: 1, RTT: rtt, HasRTT: true,
				})
			}
		}
		w.tickOnce()
	}
}

// tickOnce is Tick, as far as verdicts go, with the rules' events in sight.
func (w *town) tickOnce() {
	w.now++
	second := second{tick: w.now, since: w.tick, follows: true}
	w.tick = w.now
	w.sight.closeSecond(w.now)
	w.followMetrics(&second)
	w.judgeCongestion(&second)
	for _, file := range w.runRules(&second, w.closeWindows(&second)).Derived {
		for _, ev := range file.Events {
			if strings.HasPrefix(ev.Type.Name, "Area") {
				w.events = append(w.events, catalog.Decode(catalog.Encode(&ev)).String())
			}
		}
	}
	w.Reply()
}

func (w *town) answer(name string) *aggregate.Answer {
	i := slices.IndexFunc(w.windows.open, func(m measured) bool { return m.Name == name })
	return w.windows.open[i].window.Answer("a")
}

func (w *town) wantAreas(want string) {
	w.t.Helper()
	var keys []string
	a := w.answer(builtin.CongestedAreas)
	for _, k := range a.Top {
		keys = append(keys, fmt.Sprint(k.Key, "=", k.Hi))
	}
	if got := strings.Join(keys, ", "); got != want || a.Sites != 1 {
		w.t.Errorf("%d sites list %q, want %q", a.Sites, got, want)
	}
}

func (w *town) wantEvents(want ...string) {
	w.t.Helper()
	if !slices.EqualFunc(w.events, want, strings.Contains) {
		w.t.Errorf("got %q, want %q", w.events, want)
	}
	w.events = nil
}

func (w *town) why(area string) (*Reasons, bool) {
	question := why{area, make(chan *Reasons, 1)}
	w.config.Inbox.whys <- question
	w.answerWhys()
	reasons := <-question.done
	return reasons, reasons != nil
}

func TestAnAreaIsListedAndToldOnceThroughARestart(t *testing.T) {
	w := newTown(t, 20, Judging{})
	w.play(5*townWindow, 0)
	w.wantAreas("")
	w.play(2*townWindow, 1)
	w.wantAreas("a 10.0.0.0/24=2")
	w.wantEvents(`AreaCongested area="10.0.0.0/24" signs="rtt" suffering=12 clients=12`)
	if sites := w.answer(builtin.CongestedSites); sites.Sites != 1 || len(sites.Top) != 0 {
		t.Errorf("one area in twenty leaves the site at %+v", sites)
	}

	w.restart(mask.None)
	w.play(1, 0) // too little to judge by
	if a := w.answer(builtin.CongestedAreas); a.Sites == 1 && a.Warming == 0 && len(a.Top) == 0 {
		t.Errorf("just after a restart, the area passes for recovered: %+v", a)
	}
	w.play(2*townWindow, 1)
	w.wantAreas("a 10.0.0.0/24=2")
	w.wantEvents()

	w.play(3*townWindow, 0)
	w.wantAreas("")
	w.wantEvents(`AreaRecovered area="10.0.0.0/24"`)
}

func TestAnAreaOfABlindSiteHasNotRecovered(t *testing.T) {
	w := newTown(t, 20, Judging{})
	w.play(5*townWindow, 0)
	w.play(2*townWindow, 1)
	w.wantEvents("AreaCongested")
	w.Blind(w.now + 100)
	for range 5 * townWindow {
		w.tickOnce()
	}
	w.wantEvents()
	if a := w.answer(builtin.CongestedAreas); len(a.Missing) != 1 || a.Unjudged != 0 {
		t.Errorf("a blind site is not missing: %+v", a)
	}
}

func TestASiteListsOnlySoManyAreasAndKeepsToThem(t *testing.T) {
	const slow = MaxListedAreas + siterules.MaxAreaEvents/2
	w := newTown(t, slow, Judging{})
	w.play(4*townWindow, 0)
	w.play(townWindow+2, slow)
	before := w.answer(builtin.CongestedAreas).Top
	if len(before) != MaxListedAreas+1 || before[0].Key != "a (others)" || before[0].Hi != 2 {
		t.Fatalf("%d keys: %v", len(before), before)
	}
	w.play(2, slow)
	if after := w.answer(builtin.CongestedAreas).Top; !slices.Equal(after, before) {
		t.Errorf("the list has changed to %v", after)
	}
	w.wantEvents(slices.Repeat([]string{"AreaCongested"}, slow)...)
}

func TestASiteWithNoVerdictIsNeitherCoveredNorMissing(t *testing.T) {
	export := func(w *town) {
		for client := range 50 {
			w.AddRecord(&flow.Record{Delta: flow.Delta{
				Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(client)}), 50000),
				Server: netip.MustParseAddrPort("198.51.100.1:443"), Protocol: 6, Down: flow.Counts{Bytes: 250_000, Packets: 200},
			}})
		}
		w.HeardExport(w.now + 1)
	}
	for name, c := range map[string]struct {
		capacity float64
		feed     func(*town)
		want     congestion.State
	}{
		"quiet":                {0, func(*town) {}, congestion.NoData},
		"exports":              {0, export, congestion.Unjudged},
		"exports, and room":    {1e9, export, congestion.Normal},
		"exports, and no room": {1e8, export, congestion.Congested},
	} {
		w := newTown(t, 0, Judging{Config: congestion.Config{Capacity: congestion.Capacity{Down: c.capacity, Up: c.capacity}}})
		for range 3 * townWindow {
			c.feed(w)
			w.tickOnce()
		}
		for _, metric := range []string{builtin.CongestedSites, builtin.CongestedAreas} {
			a, judged := w.answer(metric), c.want >= congestion.Normal
			named := a.Unjudged == 1 && a.UnjudgedSites.Has("a") && a.Strict().Missing.Has("a")
			if state := w.Congestion().State; state != c.want || a.Sites != a.Expected || (a.Sites == 1) != judged || named == judged {
				t.Errorf("%s: it is %v, and answers %+v", name, state, a)
			}
		}
	}
}

func TestAreasObeyTheMaskButOutlastANodesDoubtOfIt(t *testing.T) {
	w := newTown(t, 20, Judging{})
	w.play(5*townWindow, 0)
	w.restart(mask.All)
	w.play(2*townWindow, 0)
	w.Follow(statesUnder(mask.None), w.config.Rules)
	w.play(2*townWindow, 1) // which it would learn as calm, had it lost the baselines
	w.wantAreas("a 10.0.0.0/24=2")

	w.Follow(statesUnder(mask.Keeping(23, 48)), w.config.Rules)
	w.play(1, 0)
	if strings.Contains(w.Status().Memory.Baselines.Areas, "/24") {
		t.Error("finer areas stay in the store")
	}
	w.play(8*townWindow, 0)
	w.restart(mask.Keeping(23, 48))
	w.play(2*townWindow, 2)
	w.wantAreas("a 10.0.0.0/23=2")

	for area, share := range map[string]float64{"": 0.1, "10.0.1.7": 1} {
		r, _ := w.why(area)
		if len(r.Sufferers) != 1 || r.Sufferers[0].Client.String() != "10.0.0.0/23" {
			t.Errorf("%q: %+v suffer", area, r.Sufferers)
		}
		for _, f := range r.Fillers {
			if f.Client.Bits() != 23 || math.Abs(f.Share-share) > 1e-6 || len(r.Fillers) != int(1/share) {
				t.Errorf("%q: %+v fill it", area, r.Fillers)
			}
		}
	}
}

func TestTheBaselinesOfManyAreasAreStoredSeldomAndAtTheEnd(t *testing.T) {
	w := newTown(t, 250, Judging{})
	w.play(3*townWindow, 0)
	w.verdicts.areasDue = 0
	w.play(1, 0)
	before := w.Status().Memory.Baselines
	w.play(townWindow-1, 0) // to the window's end
	if now := w.Status().Memory.Baselines; now.Areas == "" || now.Areas != before.Areas || now.Site == before.Site {
		t.Errorf("a window later, %d bytes of areas are stored anew, or the site's are not", len(now.Areas))
	}
	w.Close()
	if w.Status().Memory.Baselines.Areas == before.Areas {
		t.Error("the last ones are lost")
	}
	w.verdicts.forget()
	w.tickOnce()
	if areas := w.Status().Memory.Baselines.Areas; areas != "" || w.Congestion().AreaCount != 0 {
		t.Errorf("%d bytes are not forgotten", len(areas))
	}
}

func TestWhyFindsAnAreaByItsNameOrByAClient(t *testing.T) {
	path := filepath.Join(t.TempDir(), "groups.csv")
	err := os.WriteFile(path, []byte("\ufeffPrefix,Name\r\n10.0.0.0/23,Old Town\r\n"), 0o600)
	groups, readErr := metric.ReadGroups(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	w := newTown(t, 30, Judging{Groups: groups})
	w.play(5*townWindow, 0)
	w.play(2*townWindow, 2)
	w.wantAreas("a old town=2")
	for typed, want := range map[string]string{
		"": " normal", "old town": "old town congested", "10.0.1.9": "old town congested",
		"10.0.7.0/24": "10.0.7.0/24 normal", "10.0.7.3": "10.0.7.0/24 normal", "10.9.9.9": "none", "harbour": "none",
	} {
		got := "none"
		reasons, found := w.why(typed)
		if found {
			got = reasons.Area.String() + " " + reasons.State.String()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if config := w.config.Judging.under(mask.Keeping(16, 48)); config.Areas.Group != nil {
		t.Error("groups that are finer than the mask are used")
	}
}
