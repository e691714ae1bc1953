package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

var sampleTick = time.Date(2012, 8, 2, 10, 31, 5, 0, time.UTC)

// unstyled is text as it is printed to a file.
func unstyled(text string) string {
	var plain strings.Builder
	_ = printf(&plain, "%s", text)
	return plain.String()
}

// keyedAnswer is whole and fresh at sampleTick.
func keyedAnswer(metric, value string, keys ...*treelinev1.Key) *treelinev1.Answer {
	return &treelinev1.Answer{
		Metric: metric, Zone: "jp", Time: timestamppb.New(sampleTick), WindowS: 60, Host: new("jp/kanto/tokyo"),
		Coverage: &treelinev1.Coverage{Sites: 12, Expected: 12}, WithinTolerance: true,
		Values: []*treelinev1.Value{{Name: value, Unit: value, Range: &treelinev1.Range{Lo: 990e6, Hi: 1008e6}}},
		Keyed:  true, Top: keys, Floor: new(uint64(0)),
	}
}

func TestAnswerText(t *testing.T) {
	a := keyedAnswer("top_dst", "bytes", &treelinev1.Key{Key: "198.51.100.1", Lo: 30_190_000, Hi: 30_610_000})
	a.Floor, a.Coverage = new(uint64(640_001)), &treelinev1.Coverage{Sites: 11, Expected: 12, Missing: []string{"jp/chubu/nagaoka"}}
	const want = `top_dst in jp, over the 60 s to 2012-08-02T10:31:05Z
11 of 12 sites, computed at jp/kanto/tokyo
PARTIAL: 11 of 12 sites; missing jp/chubu/nagaoka
"treeline sites --metric top_dst" says why a site is missing.

VALUE  RANGE
bytes  0.99 to 1.01 GB

KEY                     BYTES          SHARE
198.51.100.1  30.1 to 30.7 MB  2.99 to 3.10%
Any other key has at most 641 kB.
`
	if got := unstyled(answerText(a, sampleTick)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAFlawedAnswerNeverLooksWhole(t *testing.T) {
	flaws := map[string]func(*treelinev1.Answer){
		"whole":   func(*treelinev1.Answer) {},
		"OLD":     func(a *treelinev1.Answer) { a.Time.Seconds -= 11 },
		"EMPTY":   func(a *treelinev1.Answer) { a.Coverage.Sites, a.WithinTolerance = 0, false },
		"PARTIAL": func(a *treelinev1.Answer) { a.Coverage.Sites-- },
		"WARMING": func(a *treelinev1.Answer) { a.Coverage.Warming = 1 },
		"WIDE":    func(a *treelinev1.Answer) { a.WithinTolerance = false },
		"LATE":    func(a *treelinev1.Answer) { a.Coverage.LatePackets = 1 },
	}
	for flaw, spoil := range flaws {
		a := keyedAnswer("top_dst", "bytes")
		spoil(a)
		for _, text := range []string{answerText(a, sampleTick), answerLine(a, sampleTick)} {
			for mark := range flaws {
				if mark != "whole" && strings.Contains(unstyled(text), mark) != (mark == flaw) {
					t.Errorf("%s is wrong about %s:\n%s", flaw, mark, text)
				}
			}
			if flaw == "EMPTY" && strings.Contains(text, "at most") {
				t.Errorf("an answer over no site has a floor:\n%s", text)
			}
		}
	}
}

func TestOnlyCoveredAndUncutSitesAreCalledNormal(t *testing.T) {
	a := keyedAnswer("congested_sites", "severity", &treelinev1.Key{Key: "jp/a", Lo: 2, Hi: 2}, &treelinev1.Key{Key: "jp/b", Lo: 1, Hi: 1})
	a.Coverage.Sites = 5
	for want, a := range map[string]*treelinev1.Answer{
		"jp/a congested  jp/b warning  3 sites normal":         a,
		"jp/a congested  4 sites not listed, at worst warning": firstKeys(a, 1),
	} {
		if got := unstyled(answerLine(a, sampleTick)); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}

func TestTopFitsItsTerminalAndKeepsItsFloor(t *testing.T) {
	o := overview{traffic: keyedAnswer("traffic", "bytes"), states: keyedAnswer("congested_sites", "severity"), hitters: keyedAnswer("top_dst", "bytes")}
	raised := &treelinev1.Sign{Name: "retransmits", Unit: "ratio", Value: new(0.03), Baseline: new(0.01), Raised: true}
	for i := range 12 {
		o.states.Top = append(o.states.Top, &treelinev1.Key{Key: fmt.Sprint("jp/chubu/site", i), Lo: 2, Hi: 2})
		o.signs = append(o.signs, &treelinev1.Congestion{Signs: []*treelinev1.Sign{raised, raised, raised}})
	}
	for i := range uint64(topKeys) {
		o.hitters.Top = append(o.hitters.Top, &treelinev1.Key{Key: fmt.Sprint("key", i), Lo: 900 - i, Hi: 900 - i})
	}
	for _, size := range [][2]int{{80, 24}, {132, 50}} {
		text := strings.TrimSuffix(unstyled(o.page(nil)(size[0], size[1])), "\n")
		floor := fmt.Sprintf("Any other key has at most %d B.", 900-strings.Count(text, "\nkey"))
		if width, height := lipgloss.Size(text); width > size[0] || height != size[1] || !strings.HasSuffix(text, floor) ||
			!strings.Contains(text, "retransmits 3.00% (baseline 1.00%)") {
			t.Errorf("at %v:\n%s", size, text)
		}
	}
}

func TestBranches(t *testing.T) {
	var vertices []*treelinev1.Vertex
	for _, level := range []uint32{0, 1, 2, 3, 2, 1, 2, 3, 3} {
		vertices = append(vertices, &treelinev1.Vertex{Level: level})
	}
	const want = "|├ |│ ├ |│ │ └ |│ └ |└ |  └ |    ├ |    └ "
	if got := strings.Join(branches(vertices), "|"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileNameCannotCommandTheTerminal(t *testing.T) {
	text := inputText(&treelinev1.Input{Source: new("a\x1b[2J.pcap"), State: "failed", Problem: new("cannot read a\x1b[2J.pcap")})
	if strings.Contains(text, "\x1b[2J") || strings.Count(text, `a\x1b[2J.pcap`) != 2 {
		t.Errorf("got %q", text)
	}
}
