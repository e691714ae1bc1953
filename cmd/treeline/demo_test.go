//go:build unix

package main

import (
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// buildProgram builds it static, as it is packaged. With the race detector, the demo's
// 12 nodes would need many cores to keep up with the clock.
func buildProgram(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "treeline")
	build := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-pgo=off", "-ldflags=-s -w", "-o", program, ".")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

func TestDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo takes half a minute")
	}
	program := buildProgram(t)
	t.Run("shows what it promises", func(t *testing.T) { testTheEvening(t, program) })
	t.Run("prints plain lines and ends", func(t *testing.T) {
		out, err := startCommand(t, program, "demo", "--duration", "1ms").finish()
		want := `(?s)web page is at http://127\.0\.0\.1:[1-9].*treeline top --node 127.*\n0:\d\d  congestion .*jp/kanto .*[1-9][\d,]* exact values? checked, 0 outside.*Central collection`
		if err != nil || !regexp.MustCompile(want).MatchString(out) || strings.Contains(out, "\x1b") {
			t.Errorf("%v\n%s", err, out)
		}
	})
	t.Run("is shipped in an image", func(t *testing.T) { testTheImage(t, program) })
}

func testTheEvening(t *testing.T, program string) {
	const festival, stream = "jp/chubu/nagaoka", "203.0.113.77"
	riverside := []string{"10.0.1.1", "10.0.1.2", "10.0.1.3"}
	var scene struct {
		ElapsedS float64 `json:"elapsed_s"`
		Node     string
		Partial  bool `json:"events_partial"`
		Hitters  []struct {
			Name      string
			BestPlace *int `json:"best_place"`
		}
		Audit  struct{ Checked, Outside uint64 }
		Bytes  struct{ Sent, Gossip, Central, Flows uint64 }
		Sites  map[string]struct{ State string } `json:"sites"`
		Events []struct{ Type, Site string }     `json:"events"`
		Areas  []struct{ Site, Area string }
		Flood  struct{ Target, Vector string }
	}
	evening := startCommand(t, program, "demo", "--json")
	// The demo skips the scenes that a busy machine is late for, and then its timetable proves nothing.
	// What lasts only for a while, the cells' head start and the carpet, also needs every site on time.
	keptUp, steady, cellsFirst := true, true, false
	over := func() bool {
		return scene.Sites[festival].State == "congested" && (scene.Flood.Vector != "" || !steady)
	}
	for hidden, derived := false, false; !hidden || !derived || !over(); {
		scene.Hitters, scene.Events, scene.Areas = nil, nil, nil
		before := scene.ElapsedS
		evening.awaitJSON(&scene)
		keptUp = keptUp && (before == 0 || scene.ElapsedS == before+1)
		steady = steady && keptUp && (scene.ElapsedS < 5 || before > 0 && !scene.Partial)
		if keptUp && scene.ElapsedS > 45 {
			t.Fatalf("after 45 s of the evening: %+v", scene)
		}
		isRaised := func(site string) bool {
			return scene.Sites[site].State == "warning" || scene.Sites[site].State == "congested"
		}
		for site := range scene.Sites {
			if isRaised(site) && (site != festival || steady && scene.ElapsedS <= 15) {
				t.Fatalf("a false alarm at %s: %+v", site, scene)
			}
		}
		for _, event := range scene.Events {
			derived = derived || event.Type == "SiteCongested"
			if event.Site != festival && (!strings.HasPrefix(event.Type, "Flood") || scene.ElapsedS <= 28) {
				t.Fatalf("a false event: %+v", scene)
			}
		}
		for _, area := range scene.Areas {
			if area.Site != festival || steady && scene.ElapsedS < 21 && !slices.Contains(riverside, area.Area) {
				t.Fatalf("a false alarm at %v: %+v", area, scene)
			}
			cellsFirst = cellsFirst || !isRaised(festival)
		}
		// On a busy machine the site may be late with that very tick, and the demo must then say so.
		derived = derived || scene.Partial && scene.ElapsedS > 21
		if h := scene.Hitters; len(h) > 0 && h[0].Name == stream && h[0].BestPlace != nil && *h[0].BestPlace > 10 {
			hidden = true
		}
	}
	// A site that is late leaves the others' part of the carpet, which may be a smaller prefix.
	if f := scene.Flood; f.Vector != "" && (!strings.HasPrefix(f.Target, "100.64.") || !strings.Contains(f.Vector, "NTP")) {
		t.Errorf("the flood is %+v", f)
	}
	if steady && !cellsFirst {
		t.Error("no base station was congested before its site")
	}
	if scene.Audit.Checked < 1000 || scene.Audit.Outside > 0 {
		t.Errorf("audit: %+v", scene.Audit)
	}
	if b := scene.Bytes; b.Flows < 12*1000*uint64(scene.ElapsedS) || b.Central != 48*b.Flows || b.Gossip == 0 || b.Sent <= b.Gossip || b.Sent >= b.Central {
		t.Errorf("bytes after %g s: %+v", scene.ElapsedS, b)
	}

	top := startCommand(t, program, "top", "--node", scene.Node)
	top.await(`sign +` + festival + `  rtt [\d.]+ ms \(baseline 4\d\.\d ms\)`)
	top.interrupt()
	evening.interrupt()
	if conn, err := net.Dial("tcp", scene.Node); err == nil {
		conn.Close()
		t.Error("a node outlives the demo")
	}
}
