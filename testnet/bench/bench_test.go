package bench

import (
	"net/netip"
	"testing"
)

func TestRatiosAreTakenWithinEachRound(t *testing.T) {
	run := func(capture, name string, peer bool, rounds ...float64) *trial {
		return &trial{program: program{peer: peer}, Result: Result{Capture: capture, Program: name, rounds: rounds}}
	}
	results := compare([]*trial{
		run(Usual, "analyze", false, 1, 2, 1),
		run(Usual, "argus", true, 4, 20, 9),
		run(Usual, "nfpcapd", true, 5, 12, 7),
		run(Small, "analyze", false, 0.125, 0.25, 0.5),
		run(Flood, "analyze", false, 3),
	})
	if r := results[0]; r.Seconds != 1 || *r.TimesPeer != 6 || *r.TimesSmall != 8 {
		t.Errorf("got %v s, %v times the peer and %v times the small capture; want 1, 6 and 8", r.Seconds, *r.TimesPeer, *r.TimesSmall)
	}
	for _, r := range results[1:] {
		if r.TimesPeer != nil || r.TimesSmall != nil {
			t.Errorf("%s on %s has a ratio", r.Program, r.Capture)
		}
	}
	if alone := compare([]*trial{run(Usual, "analyze", false, 1)}); alone[0].TimesPeer != nil {
		t.Error("a ratio without a peer")
	}
}

func TestWrongCountsAreRefused(t *testing.T) {
	const (
		analysis = `{"ip_packets":2,"ip_bytes":80,"top_dst":[{"key":"198.51.100.1"}]}`
		answers  = `{"metric":"top_dst","zone":"/","time":"2024-08-02T10:01:00Z","values":{"bytes":{"lo":79,"hi":81}},"top":[{"key":"198.51.100.1"}]}`
	)
	target := netip.MustParseAddr("198.51.100.1")
	for c, right := range map[captureFile]bool{
		{packets: 2, bytes: 80, target: target}:        true,
		{packets: 2, bytes: 82, target: target}:        false,
		{packets: 2, bytes: 80, target: target.Next()}: false,
	} {
		for _, err := range []error{checkAnalysis(&c, []byte(analysis)), checkAnswers(&c, []byte(answers))} {
			if (err == nil) != right {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}
