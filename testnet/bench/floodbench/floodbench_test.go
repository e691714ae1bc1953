package floodbench

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/testnet"
)

// TestMain makes the test binary serve as a replay's processes too.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], testnet.SiteCommand) {
		m.Run()
	} else if err := testnet.RunSite(context.Background(), os.Stdin, os.Stdout); err != nil {
		os.Exit(1)
	}
}

func TestOnSFlowAttacksAreNamedAndSurgesAreNot(t *testing.T) {
	results, err := Run(t.Context(), Config{
		Seed: 1, Calm: 10 * time.Second, Feeds: []string{SFlow}, Step: func(step string) { t.Log(step) },
		Scenes: []string{"ntp", "carpet", "two", "speed-test", "download-quic", "two-paths"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if r := results[0]; r.FalseAlarms > 0 || r.Innocents == 0 {
		t.Errorf("%d false alarms, for %d innocent surges", r.FalseAlarms, r.Innocents)
	}
	vectors := map[string]string{"ntp": "src_port == 123", "carpet": "src_port == 389", "two: syn": `tcp_flags == "syn"`}
	for _, o := range results[0].Scenes {
		switch {
		case o.Target == nil && o.Seconds != nil:
			t.Errorf("%s is raised, as %v", o.Scene, o.Alarms)
		case o.Target != nil && !o.IsNamed():
			t.Errorf("%s has alarms for %v, want one for %v", o.Scene, o.Alarms, o.Target)
		case !strings.Contains(o.Where, vectors[o.Scene]):
			t.Errorf("%s is explained as %s", o.Scene, o.Where)
		}
	}
}
