package incident

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/mask"
)

// explained has a flood raised, and explained as amplification from one source.
func explained(w *world, target string) *Tracker {
	a := w.sender("n/a")
	w.pass(3, scene{by: a})
	w.pass(3, scene{by: a, floods: map[string]uint64{target: 20_000}})
	i := a.NextInquiry(epoch + w.now)
	found := fromCauses([]*treelinev1.Cause{
		{Share: 0.95, Where: `dst in "` + target + `" and src_port == 123`, Filter: &treelinev1.FlowFilter{Protocol: new(uint32(udp)), SrcPort: new(uint32(123))}},
		{Share: 0.05, Where: "protocol == 1"},
	}, i)
	rate := &treelinev1.Range{Lo: 19_950, Hi: 20_049}
	found.Sites = []*treelinev1.Contributor{{Name: "s/d", Rate: rate, Unit: new("packets/s")}}
	found.Sources = []*treelinev1.Contributor{{Name: "203.0.113.9", Rate: rate, Unit: new("packets/s")}}
	a.Explained(i.GetId(), found)
	w.store(a, true)
	return a
}

func (w *world) only(mayAsk bool) *Incident {
	return w.list(&treelinev1.ListIncidentsRequest{}, mayAsk)[0]
}

func TestAFloodInWordsAndFields(t *testing.T) {
	w := newWorld(t)
	explained(w, "192.0.2.7")
	i := w.only(true)
	for got, want := range map[string]string{
		i.GetSummary():     "NTP amplification on 192.0.2.7, ",
		i.GetExplanation(): `NTP amplification: dst in "192.0.2.7" and src_port == 123. It enters by s/d (19.9 to 20.1 kpps). It comes mainly from 203.0.113.9 (`,
		i.GetLink():        "#ask=packets&by=site&zone=s/d&since=2027-01-15T07:58:00Z&until=2027-01-15T08:02:00Z&where=dst+in+%22192.0.2.7%22+and+src_port+%3D%3D+123",
		i.GetBlackhole() + " " + i.GetFilters()[0].GetDst(): "192.0.2.7/32 192.0.2.7/32",
	} {
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	plain := w.only(false)
	if text := fmt.Sprint(plain); !plain.GetWithheld() || strings.Contains(text, "203.0") || strings.Contains(text, "src_port") || strings.Contains(text, "NTP") {
		t.Errorf("a token that may not ask gets %s", text)
	}
}

func TestAFilterSparesWhatBeganBesideAFlood(t *testing.T) {
	from := func(protocol, port uint32, dst string) *treelinev1.Cause {
		return &treelinev1.Cause{Share: 0.2, Filter: &treelinev1.FlowFilter{Protocol: &protocol, SrcPort: &port, Dst: &dst}}
	}
	const carpet = "10.0.0.0/20"
	causes := []*treelinev1.Cause{
		from(tcp, 443, carpet), from(udp, 443, carpet), from(udp, 51820, "10.0.0.7/32"), from(udp, 123, carpet),
	}
	flood := &Incident{Target: new(carpet)}
	if found := fromCauses(causes, flood); len(found.Filters) != 1 || found.GetVector() != "NTP amplification" {
		t.Errorf("beside amplification: %v", found)
	}
	if found := fromCauses(causes[:1], flood); len(found.Filters) != 1 {
		t.Errorf("alone: %v", found)
	}
}

func TestAMaskNeverWidensAFilter(t *testing.T) {
	actsOn := func(i *Incident) bool { return i.Blackhole != nil || len(i.GetFilters()) > 0 }
	slash24 := mask.Keeping(24, 48)

	w := newWorld(t)
	explained(w, "192.0.2.7")
	w.mask = slash24
	if i := w.only(true); actsOn(i) || strings.Contains(fmt.Sprint(i), "2.7") || strings.Contains(fmt.Sprint(i), "113.9") {
		t.Errorf("under a later mask: %v", i)
	}
	// History rewrites the texts of its records, and then the mask is lifted.
	r := w.records.Find(t.Context(), "", w.only(true).GetId()).Records[0]
	stored := r.Body.(*peerv1.StoredIncident).GetIncident()
	*stored.Blackhole, *stored.Filters[0].Dst = "192.0.2.0/24", "192.0.2.0/24"
	r.Version++
	_ = w.records.Put(r)
	w.mask = mask.None
	if i := w.only(true); actsOn(i) {
		t.Errorf("after a mask: %v", i)
	}

	w = newWorld(t)
	w.mask = slash24
	a := explained(w, "192.0.2.0/24")
	w.mask = mask.None
	w.pass(1, scene{by: a, floods: map[string]uint64{"192.0.2.7": 20_000}})
	w.store(a, true)
	if i := w.only(true); actsOn(i) || i.GetTarget() != "192.0.2.0/24" {
		t.Errorf("as a mask is lifted: %v", i)
	}

	w = newWorld(t)
	w.mask = slash24
	explained(w, "192.0.0.0/20")
	if i := w.only(true); i.GetBlackhole() != "192.0.0.0/20" || len(i.GetFilters()) != 1 {
		t.Errorf("a carpet that is wider than the mask: %v", i)
	}
	if filterOf(&treelinev1.Cause{Site: new("n/a"), Filter: &treelinev1.FlowFilter{}}, netip.MustParsePrefix("192.0.2.7/32")) != nil {
		t.Error("a cause that only its site tells from the usual traffic has a filter")
	}
}

func TestCongestionKeepsItsWorstVerdict(t *testing.T) {
	w := newWorld(t)
	a := w.sender("n/a")
	for _, suffering := range []uint32{5, 40, 7} {
		x := Explainer{Why: func(_ context.Context, r *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error) {
			sign := &treelinev1.Sign{Name: "delay", Value: new(10.01 * float64(suffering)), Baseline: new(2.5), Unit: "ms", Raised: true}
			return &treelinev1.WhyResponse{Verdicts: []*treelinev1.Verdict{{
				Congestion: &treelinev1.Congestion{Suffering: &suffering, Signs: []*treelinev1.Sign{sign, {Name: "rtt"}}},
				Sufferers:  []*treelinev1.Sufferer{{Client: r.GetArea()[:7] + "9"}},
				Fillers:    []*treelinev1.Filler{{Client: "10.0.1.5", Share: 0.305}},
			}}}, nil
		}}
		w.pass(1, scene{by: a, severity: map[string]uint64{"n/a 10.0.1.0/24": 2}})
		i := a.NextInquiry(epoch + w.now)
		found, _ := x.Explain(t.Context(), i, mask.None)
		a.Explained(i.GetId(), found)
	}
	w.store(a, true)
	const signs = "Raised by delay 400 ms (usually 2.5 ms). At its worst 40 clients suffered."
	for mayAsk, want := range map[bool]string{false: signs, true: signs + " Worst off: 10.0.1.9. Most bytes: 10.0.1.5 (30.5%)."} {
		if got := w.only(mayAsk).GetExplanation(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSelections(t *testing.T) {
	w := newWorld(t)
	a := explained(w, "192.0.2.7") // which enters by s/d
	w.pass(3600, scene{by: a})
	w.pass(5, scene{by: a, severity: jam})
	w.pass(5, scene{by: a, severity: jam, floods: map[string]uint64{"198.51.100.0/24": 20_000}})
	type request = treelinev1.ListIncidentsRequest
	for r, want := range map[*request]string{
		{}:                            "flood congestion flood",
		{Since: "30m"}:                "flood congestion",
		{Until: "30m"}:                "flood",
		{Zone: "S/"}:                  "flood flood",
		{Zone: "s/e"}:                 "flood",
		{Zone: "n/a", Limit: 1}:       "flood",
		{Kind: " Congestion, alert"}:  "congestion",
		{Kind: "flod"}:                `did you mean "flood"?`,
		{Since: "morning"}:            "bad since",
		{Since: "1h", Until: "2h"}:    "since is later than until",
		{Limit: MaxListed + 1}:        "at most 1000",
		{Id: "0123456789", Kind: "x"}: "no incident has the ID",
	} {
		response, err := List(t.Context(), &w.records, r, View{}, (epoch + w.now).Time())
		var kinds []string
		for _, i := range response.GetIncidents() {
			kinds = append(kinds, i.GetKind())
		}
		refused := status.Code(err) != codes.OK && status.Code(err) != codes.Unknown && strings.Contains(err.Error(), want)
		if !refused && strings.Join(kinds, " ") != want {
			t.Errorf("%v gives %v, %v; want %s", r, kinds, err, want)
		}
	}
}

func TestAnAlertIsExplainedByItsOwnOfTwoNestedFloods(t *testing.T) {
	var tracker Tracker
	raise := func(i *Incident) *track {
		i.Began = stamp(epoch)
		return tracker.raise(i, epoch)[0]
	}
	carpet := raise(&Incident{Kind: Flood, Target: new("192.0.0.0/20")})
	host := raise(&Incident{Kind: Flood, Target: new("192.0.2.1")})
	alert := raise(&Incident{Kind: Alert, On: new(Flood), Target: host.Target})
	tracker.Explained(host.GetId(), &Incident{Where: new("its own")})
	tracker.Explained(carpet.GetId(), &Incident{Where: new("the carpet's")})
	if tracker.troubleOf(alert) != host || alert.GetWhere() != "its own" {
		t.Errorf("it is explained as %v", alert.Incident)
	}
}
