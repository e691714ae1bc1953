package web_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

const carpet = `dst in "100.64.16.0/20" and src_port == 123`

func (*stage) Why(_ context.Context, request *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error) {
	verdict := &treelinev1.Verdict{
		Site: request.GetZone(), Time: timestamppb.Now(), WindowS: 8,
		Congestion: &treelinev1.Congestion{
			State: "congested", Suffering: new(uint32(41)), Clients: new(uint32(1200)),
			Signs: []*treelinev1.Sign{
				{Name: "delay", Unit: "ms", Value: new(400.0), Baseline: new(40.0), Multiple: new(9.96), Raised: true},
				{Name: "quic_rtt", Unit: "ms"},
			},
		},
		Sufferers: []*treelinev1.Sufferer{{Client: "100.64.0.7", Sign: "delay", Value: 912, Unit: "ms"}},
		Fillers:   []*treelinev1.Filler{{Client: "2001:db8::/64", Share: 0.62}},
	}
	if request.GetArea() != "" {
		verdict.Area = new(request.GetArea())
	}
	return &treelinev1.WhyResponse{Verdicts: []*treelinev1.Verdict{verdict}}, nil
}

// Incidents has a flood that lasts and an alert of last night, once the stage is flooded.
func (s *stage) Incidents(context.Context, *treelinev1.ListIncidentsRequest) (*treelinev1.ListIncidentsResponse, error) {
	ago := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(s.rules.start.Add(-d)) }
	response := &treelinev1.ListIncidentsResponse{Since: ago(24 * time.Hour), Until: ago(0)}
	if !s.isFlooded.Load() {
		return response, nil
	}
	rate := &treelinev1.Range{Lo: 15_000, Hi: 16_000}
	response.UnheardSites = 1
	response.Incidents = []*treelinev1.Incident{{
		Id: "f1", Kind: "flood", Zone: "/", Target: new("100.64.16.0/20"), Began: ago(time.Hour), Raised: ago(time.Hour),
		Summary: "NTP amplification at 100.64.16.0/20", Explanation: new(markup), Where: new(carpet),
		Link:  "https://elsewhere.example/#ask=bytes&by=dst&" + fourSteps,
		Peak:  []*treelinev1.Peak{{Name: "packets", Unit: "packets/s", Range: rate, Time: ago(time.Hour)}},
		Sites: []*treelinev1.Contributor{{Name: "west/a", Rate: rate, Unit: new("packets/s")}},
	}, {
		Id: "a1", Kind: "alert", Zone: "west", Began: ago(10 * time.Hour), Raised: ago(10 * time.Hour),
		Ended: ago(9 * time.Hour), EndUnseen: true, Summary: markup,
	}}
	return response, nil
}

// Explain finds a carpet, unless it is asked within one.
func (*stage) Explain(_ context.Context, request *treelinev1.ExplainRequest) (*treelinev1.Explanation, error) {
	since := must(time.Parse(time.RFC3339, request.GetSince()))
	figure := func(lo, hi float64) *treelinev1.Figure {
		return &treelinev1.Figure{Rate: &treelinev1.Range{Lo: lo, Hi: hi}}
	}
	return &treelinev1.Explanation{
		RateUnit: "bit/s", Compared: request.GetWhere() == "", Uncompared: []string{"east/c"},
		Before: &treelinev1.ComparedPeriod{Since: timestamppb.New(since.Add(-time.Minute)), Until: timestamppb.New(since)},
		During: &treelinev1.ComparedPeriod{Since: timestamppb.New(since), Until: timestamppb.New(since.Add(time.Minute))},
		Causes: []*treelinev1.Cause{{Where: carpet, During: figure(8e6, 9e6), Before: figure(0, 500), Share: 0.98}},
	}, nil
}

func testAreas(t *testing.T, b *browser) {
	s := newStage(t)
	s.isCalm.Store(true)
	s.hasAreas.Store(true)
	b.resize(390, 664)
	b.visit(s.URL)
	b.awaitUncut("#verdict", "2 areas at west/b are congested")
	b.awaitUncut("#notices", "10.0.0.7")
	b.awaitText("#notices", "Areas "+markup+" 10.0.0.7 10.0.0.9 at west/b: 2 congested, 1 warning.")
	b.awaitText("#sites", "east 1 learning") // it is unjudged, so only its own status can say

	b.follow(`#notices a[data-key="10.0.0.7"]`)
	b.awaitUncut("#why", "10.0.0.7 at west/b is congested")
	b.awaitText("#why", "41 of 1,200 clients suffer.")
	b.awaitText("#why", "Delay raised 400 ms 40.0 ms 10.0× – 0 Suffers most By 100.64.0.7 Delay 912 ms")
	b.awaitText("#why", "2001:db8::/64 62.0%")
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	b.follow(`#why [data-key="Fills it"] a`)
	b.await(address, `&filter=client in "2001:db8::/64".`)
}

func testIncidents(t *testing.T, b *browser) {
	s := newStage(t)
	s.isCalm.Store(true)
	s.isFlooded.Store(true)
	b.resize(390, 664)
	b.visit(s.URL)
	b.awaitUncut("#verdict", "A flood at 100.64.16.0/20")
	b.awaitText("#incidents", "Alert "+markup+" at least 60 min 1 site could not be asked")
	const share = `[...document.querySelectorAll(".lane a")].map(a => Math.round(10 * a.offsetLeft / a.parentElement.offsetWidth))`
	b.await(`"<" + `+share+` + ">"`, "<9,0>")

	b.follow("#notices a")
	b.awaitText(".incident", markup+" "+carpet)
	b.awaitText(".incident", "Peak: 15.0 to 16.0 kpps. Enters by west/a 15.0 to 16.0 kpps")
	b.awaitUncut(".incident", "Explore its flows")
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")

	b.follow(".incident nav a")
	b.await("location.href", s.URL+"/#ask=bytes")
	b.follow(answerable + "#ask-causes a")
	b.awaitText("#ask-causes", carpet+" 8.00 to 9.00 Mbit/s 0 to 500 bit/s about 98.0% Against 21:06:00 to 21:07:00 UTC.")
	b.awaitText("#ask-causes", "too little of that time: east/c.")
	b.follow(answerable + "#ask-causes td a")
	b.awaitText("#ask-filters", carpet)
	b.follow(answerable + "#ask-causes nav a")
	b.awaitText("#ask-causes", "Not compared")
}

func testPeaks(t *testing.T, b *browser) {
	s := newStage(t)
	b.resize(1280, 900)
	b.visit(s.URL + "#since=24h")
	b.awaitText("#signs .top", "60.0 Mbit/s")
	var x float64
	until(t, "the peak is drawn", func() bool {
		_, err := fmt.Sscan(b.eval(`document.querySelector("#signs .strays").getBBox().x`), &x)
		return err == nil
	})
	b.tap("#signs svg", x/1000+0.004)
	b.await(address, "at="+s.peak().UTC().Format(time.RFC3339))
}
