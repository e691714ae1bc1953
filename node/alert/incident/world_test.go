package incident

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident/incidenttest"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

const epoch aggregate.Tick = 1_800_000_000

// A world is senders that look at a cluster every second, and the records that they share.
type world struct {
	*testing.T
	now     aggregate.Tick // in seconds from the epoch
	sites   dht.Set
	down    dht.Set // whose nodes do not run
	mask    mask.Mask
	records incidenttest.Records
}

// A scene is what one sender's answers show.
type scene struct {
	by       *Tracker
	missing  dht.Set
	unjudged dht.Set
	severity map[string]uint64 // of sites and areas
	floods   map[string]uint64 // packets a second, by prefix
}

func newWorld(t *testing.T) *world {
	return &world{T: t, sites: dht.NewSet("n/a", "n/b", "n/c", "s/d", "s/e")}
}

func (w *world) sender(site dht.Site) *Tracker {
	return &Tracker{
		Sender: site, Running: func(site dht.Site) bool { return !w.down.Has(site) },
		Mask: func() mask.Mask { return w.mask },
	}
}

// successor is a sender that has read the records.
func (w *world) successor(site dht.Site) *Tracker {
	t := w.sender(site)
	w.adopt(t)
	return t
}

func (w *world) adopt(t *Tracker) {
	t.Adopt(versionsOf(w.records.List(w.Context(), "", time.Time{}, (epoch+w.now).Time(), 0)), epoch+w.now)
}

func (w *world) store(t *Tracker, all bool) {
	for _, v := range t.TakeUnstored(all) {
		_ = w.records.Put(recordOf(v, w.mask))
	}
}

// pass lets seconds go by. With no scene, no sender runs.
func (w *world) pass(seconds int, scenes ...scene) {
	for range seconds {
		w.now++
		for _, s := range scenes {
			for _, metric := range Metrics {
				s.by.Take(w.answer(metric, s))
			}
			s.by.Advance(epoch + w.now)
			w.store(s.by, false)
		}
	}
}

func (w *world) answer(metric string, s scene) *aggregate.Answer {
	a := &aggregate.Answer{
		Topic: aggregate.Topic{Metric: metric, Zone: dht.Root}, Tick: epoch + w.now, Keyed: true,
		Expected: len(w.sites), Sites: len(w.sites) - len(s.missing),
		Missing: s.missing[:min(len(s.missing), aggregate.MaxMissing)],
	}
	list := func(key string, value uint64) {
		k := aggregate.KeyRange{Key: key}
		k.Lo, k.Hi = value, value
		a.Top = append(a.Top, k)
	}
	switch metric {
	case builtin.Floods:
		for target, rate := range s.floods {
			list(target+" packets", rate)
			list(target+" kB", rate/2)
		}
	case builtin.CongestedSites, builtin.CongestedAreas:
		a.Unjudged, a.UnjudgedSites = len(s.unjudged), s.unjudged
		for key, severity := range s.severity {
			if strings.Contains(key, " ") == (metric == builtin.CongestedAreas) {
				list(key, severity)
			}
		}
	}
	slices.SortFunc(a.Top, func(a, b aggregate.KeyRange) int { return strings.Compare(a.Key, b.Key) })
	return a
}

func (w *world) list(request *treelinev1.ListIncidentsRequest, mayAsk bool) []*Incident {
	w.Helper()
	response, err := List(w.Context(), &w.records, request, View{Mask: w.mask, MayAsk: mayAsk}, (epoch + w.now).Time())
	if err != nil {
		w.Fatal(err)
	}
	return response.GetIncidents()
}

// expect takes the incidents of a kind, the earliest first, like "n/a 11-31": its place, beginning
// and end. An end that nobody saw has the time by which it was over too, like "11-30..500".
func (w *world) expect(kind string, want ...string) []*Incident {
	w.Helper()
	all := w.list(&treelinev1.ListIncidentsRequest{Kind: kind, Limit: MaxListed}, true)
	slices.Reverse(all)
	var got []string
	for _, i := range all {
		place := map[string]string{
			Congestion: keyOf(i), Flood: i.GetTarget(), Coverage: strings.Join(namesOf(i.GetSites()), ","), Alert: i.GetAlert(),
		}[kind]
		line := fmt.Sprintf("%s %d-", place, tickOf(i.GetBegan())-epoch)
		if !isOpen(i) {
			line += fmt.Sprint(int64(tickOf(i.GetEnded()) - epoch))
		}
		if i.GetEndUnseen() {
			line += fmt.Sprintf("..%d", overBy(i)-epoch)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		w.Fatalf("at %d: got %q, want %q", w.now, got, want)
	}
	return all
}
