package testnetcmd

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
	"github.com/treeline-net/treeline/testnet/demo"
)

// fullScene has as much to show as the demo ever does.
func fullScene() *demo.Scene {
	answer := showtest.KeyedAnswer("top_dst", "bytes")
	answer.Coverage.Sites, answer.WithinTolerance = 11, false
	answer.Coverage.Missing = []string{"jp/kanto/yokohama"}
	s := &demo.Scene{
		Time: showtest.SampleTick, Elapsed: time.Minute, Address: "127.0.0.1:65535", Page: "http://127.0.0.1:65535", Audit: demo.Audit{Checked: 1_000_000},
		Answers: map[string]*demo.Checked{"top_dst": {Answer: answer}},
	}
	for i := range 12 {
		s.Sites = append(s.Sites, &treelinev1.StatusResponse{
			Site: fmt.Sprintf("jp/zone%d/yokohama", i/4), Congestion: &treelinev1.Congestion{State: "normal"},
			Input: &treelinev1.Input{FlowsBegun: 1000}, Total: &treelinev1.Traffic{BytesSent: 4000}, GossipBytesSent: 800,
		})
		s.Hitters = append(s.Hitters, demo.Hitter{Comparison: demo.Comparison{Name: "2001:db8:100::e3", Lo: 14e6, Hi: 15e6, Exact: 14.5e6}, Place: 14})
	}
	s.Sites[0].Congestion = &treelinev1.Congestion{State: "congested", Signs: []*treelinev1.Sign{
		{Name: "rtt", Unit: "ms", Value: new(863.0), Baseline: new(43.3), Raised: true},
		{Name: "fin_no_ack", Unit: "ratio", Value: new(0.05), Baseline: new(0.02), Raised: true},
		{Name: "retransmits", Unit: "ratio", Value: new(0.025), Baseline: new(0.01), Raised: true},
	}}
	areas := &treelinev1.Answer{}
	for i := range 24 {
		areas.Top = append(areas.Top, &treelinev1.Key{Key: fmt.Sprint("jp/zone0/yokohama 10.0.1.", 1+i), Lo: 2, Hi: 2})
	}
	s.Answers["congested_areas"] = &demo.Checked{Answer: areas}
	s.Flood = &treelinev1.Incident{Summary: "A flood at 100.64.64.0/18", Explanation: new(strings.Repeat("It is NTP. ", 60))}
	return s
}

func TestTheDemoTellsOfAreasAndAFloodOnce(t *testing.T) {
	s := fullScene()
	s.Flood.Id, s.Flood.Where = "a", new("src_port == 123")
	var text strings.Builder
	log := &demoLog{w: &text}
	if err := errors.Join(log.add(s), log.add(s)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"yokohama: 10.0.1.1 congested, 10.0.1.2 congested, and 22 more", "A flood at", "  It is NTP."} {
		if strings.Count(showtest.Unstyled(text.String()), want) != 1 {
			t.Errorf("want %q once:\n%s", want, &text)
		}
	}
}

func TestDemoPageFitsItsTerminal(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {80, 27}, {120, 40}} {
		text := showtest.Unstyled(demoPage(fullScene(), size[0], size[1]))
		if width, height := lipgloss.Size(text); width > size[0] || height > size[1] {
			t.Errorf("%d by %d at %v:\n%s", width, height, size, text)
		}
		for _, want := range []string{"retransmits 2.50% (baseline 1.00%)", "PARTIAL WIDE", "in no site's top ten", "14.5 MB ✓", "10.0 times fewer", "24 areas raised", "A flood at"} {
			if !strings.Contains(text, want) {
				t.Errorf("no %q at %v:\n%s", want, size, text)
			}
		}
	}
}

func TestDemoShowsAnExactValueOutsideItsRange(t *testing.T) {
	s := fullScene()
	s.Hitters[0].Exact = 16e6
	s.Audit.Outside, s.Audit.Violations = 1, []demo.Comparison{s.Hitters[0].Comparison}
	var log strings.Builder
	if err := (&demoLog{w: &log}).add(s); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{log.String(), showtest.Unstyled(demoPage(s, 80, 24))} {
		if !strings.Contains(text, "1 outside their ranges") || !strings.Contains(text, "OUTSIDE: ") || !strings.Contains(text, "16.0 MB") {
			t.Errorf("it does not show:\n%s", text)
		}
	}
}
