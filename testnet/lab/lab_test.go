//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/congestion"
)

// TestRealQueuesAreCongested is the quick form. A busy machine makes TCP resend in the calm, and can stall a
// sender, so it holds no verdict to a time, and none against a situation that did not come about.
func TestRealQueuesAreCongested(t *testing.T) {
	for _, program := range []string{"ip", "tc"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("it needs %s: %v", program, err)
		}
	}
	trials, err := options{only: []string{"deep-buffer", "udp-alone"}, controls: []string{"cubic"}}.trials()
	if err != nil {
		t.Fatal(err)
	}
	for _, trial := range trials {
		t.Run(trial.String(), func(t *testing.T) {
			t.Parallel()
			var n network
			err := n.build(trial.control, trial.bottlenecks)
			n.hangUp()
			n.close()
			if err != nil {
				t.Skipf("this machine does not allow it: %v", err)
			}
			folder := t.TempDir()
			if err := trial.play(t.Context(), folder, 8*time.Second); errors.Is(err, errTapLost) {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			measured, err := readTruth(trial.truth(folder))
			if err != nil {
				t.Fatal(err)
			}
			seconds, err := trial.judge(t.Context(), folder, measured)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%+v\n%v", measured, trial.assess(measured, seconds))
			if measured.Changed.Used < 2*measured.Calm.Used && measured.Changed.Dropped == 0 && measured.Late < tooLate {
				t.Fatal("the change did not load the link")
			}
			if !measured.congested() || measured.Late > 0.05 {
				t.Skip("this machine is too busy to play it")
			}
			if !slices.ContainsFunc(seconds[16:], func(s congestion.Status) bool { return s.State == congestion.Congested }) {
				t.Error("the site was never congested")
			}
		})
	}
}

func TestTheLabFindsWrongVerdicts(t *testing.T) {
	area := func(name string) []congestion.AreaVerdict {
		return []congestion.AreaVerdict{{Area: congestion.ParseArea(name), Verdict: congestion.Verdict{State: congestion.Congested}}}
	}
	statuses := map[rune]congestion.Status{
		'.': {Verdict: congestion.Verdict{State: congestion.Normal}},
		'?': {Verdict: congestion.Verdict{State: congestion.Unjudged}},
		'w': {Verdict: congestion.Verdict{State: congestion.Warning}},
		'C': {Verdict: congestion.Verdict{State: congestion.Congested}},
		'c': {Verdict: congestion.Verdict{State: congestion.Normal}, Areas: area("100.64.7.0/24"), RaisedAreas: 1},
		'o': {Verdict: congestion.Verdict{State: congestion.Normal}, Areas: area("100.64.8.0/24"), RaisedAreas: 1},
	}
	calm, full := phase{Used: 0.2, RTT: distance}, phase{Used: 1, RTT: 10 * distance}
	for _, c := range []struct {
		name    string
		changed phase
		seconds string
		want    string
	}{
		{"deep-buffer", full, "??.....CC", "2s\t-\tright"},
		{"deep-buffer", full, "......CwC", "3s\t-\tright"},
		{"deep-buffer", full, "......CCw", "missed"},
		{"deep-buffer", full, "...w...CC", "raised in the calm"},
		{"deep-buffer", full, "???????CC", "the calm was unjudged"},
		{"deep-buffer", calm, ".......CC", "the situation did not come about"},
		{"calm", calm, ".........", "right"},
		{"calm", calm, ".......o.", "raised with no cause"},
		{"plan-limit", full, ".........", "right"},
		{"plan-limit", full, "........?", "the site is not normal"},
		{"plan-limit", full, "......w..", "raised with no cause"},
		{"one-cell", full, "......ccc", "1s\t-\tright"},
		{"one-cell", full, "......occ", "raised beyond the cell"},
		{"one-cell", full, "......Ccc", "raised beyond the cell"},
		{"one-cell", full, ".........", "missed"},
	} {
		trials, err := options{only: []string{c.name}, controls: []string{"cubic"}}.trials()
		if err != nil {
			t.Fatal(err)
		}
		var seconds []congestion.Status
		for _, letter := range c.seconds {
			seconds = append(seconds, statuses[letter])
		}
		got := trials[0].assess(truth{Window: 3 * time.Second, Calm: calm, Changed: c.changed}, seconds).String()
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.name, c.seconds, got, c.want)
		}
	}
}
