package web_test

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/query/ask"
)

const (
	address    = "decodeURIComponent(location.hash.replaceAll('+', ' ')) + '.'"
	fourSteps  = "since=2026-05-01T21:07:00Z&until=2026-05-01T21:07:40Z"
	oddFilter  = `in_interface_name == "it's $HOME; \"a\" ` + "`b`" + `"`
	answerable = "#ask-answer:not([inert]) "
)

func (*stage) Vocabulary(context.Context, *treelinev1.VocabularyRequest) (*treelinev1.Vocabulary, error) {
	return ask.Vocabulary(), nil
}

func (*stage) MetricQuestion(_ context.Context, request *treelinev1.MetricQuestionRequest) (*treelinev1.MetricQuestion, error) {
	value := "bytes"
	if request.GetMetric() == "rtt" {
		value = "rtt"
	}
	return &treelinev1.MetricQuestion{OfTraffic: true, Values: []string{value}}, nil
}

// Ask gives four steps: one that no site covers, one with a gap, and two whole. For flows it never ends.
func (s *stage) Ask(ctx context.Context, q *treelinev1.Question, send func(*treelinev1.AskResponse) error) error {
	s.questions.Add(1)
	defer s.questions.Add(-1)
	if q.GetValue() == "flows" {
		_ = send(&treelinev1.AskResponse{Kind: &treelinev1.AskResponse_Progress{Progress: &treelinev1.Progress{Round: 2, Done: 0.25}}})
		<-ctx.Done()
		return ctx.Err()
	}
	at := func(step int) *timestamppb.Timestamp {
		return timestamppb.New(must(time.Parse(time.RFC3339, q.GetSince())).Add(time.Duration(step) * 10 * time.Second))
	}
	row := func(bytes float64) *treelinev1.Row {
		figure := func(lo, mostRate float64) *treelinev1.Figure {
			return &treelinev1.Figure{Range: &treelinev1.Range{Lo: lo, Hi: 2 * lo}, Rate: &treelinev1.Range{Lo: 0.8 * lo, Hi: mostRate}}
		}
		whole := figure(bytes, 1.6*bytes)
		return &treelinev1.Row{
			Keys: []string{markup}, Where: oddFilter, Whole: figure(3*bytes, math.Inf(1)),
			Series: []*treelinev1.Figure{{}, figure(bytes, math.Inf(1)), whole, whole},
		}
	}
	a := &treelinev1.FlowAnswer{
		Value: q.GetValue(), By: strings.Split(q.GetBy(), ","), Where: q.GetWhere(), Zone: new(q.GetZone()), Since: at(0), Until: at(4),
		StepS: 10, Unit: "bytes", RateUnit: "bit/s", RankedBy: q.GetValue(), Floor: new(7.0), Confidence: new(0.999),
		WideBy: []string{"sampling", "coarse"}, Total: row(1000), Top: []*treelinev1.Row{row(500)},
		Coverage: &treelinev1.FlowCoverage{Sites: 3, Expected: 3, Partial: 3, Share: 0.7, Gaps: []*treelinev1.SiteGap{
			{Site: new("east/c"), Since: at(0), Until: at(2), Cause: markup},
		}},
	}
	for i, sites := range []uint32{0, 2, 3, 3} {
		a.Steps = append(a.Steps, &treelinev1.Step{Since: at(i), Until: at(i + 1), Sites: sites})
	}
	return send(&treelinev1.AskResponse{Kind: &treelinev1.AskResponse_Answer{Answer: a}})
}

func testBreakdown(t *testing.T, b *browser) {
	b.resize(390, 844)
	b.visit(newStage(t).URL + "#ask=bytes&by=in_interface_name&" + fourSteps + "&where=" + url.QueryEscape("vlan == 1 or vlan == 2"))
	b.awaitText("#ask-total", "2.40 kbit/s or more 3 of 3 sites Partial Coarse Sampled 99.9% confidence")
	b.awaitText("#ask-reasons", "The answer covers 70.0% of the sites' time")
	b.awaitText("#ask-reasons", "Gap 21:07:00 to 21:07:20 at east/c: "+markup)
	b.awaitText("#ask-keys", markup+" 1.20 kbit/s or more No other key is above 7 B.")
	const steps = `"<" + [...document.querySelectorAll("#ask-total %s")].map(e => Math.floor(e.x.baseVal.value / 250)) + ">"`
	for kind, want := range map[string]string{".uncovered": "<0>", ".shade.warn": "<1>", ".hue-0": "<1,2,3>", ".maybe": "<2,3>"} {
		b.await(fmt.Sprintf(steps, kind), want)
	}
	b.focus("#ask-total svg")
	for range 3 {
		b.press("ArrowLeft")
	}
	b.awaitText("#ask-total", "unknown")
	b.awaitText("#ask-total", "21:07:10 UTC. No site covers that.")

	b.follow("#ask-keys a")
	b.awaitText("#ask-filters", oddFilter)
	b.awaitText("#ask-command", "HOME")
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	command := b.eval(`document.querySelector("#ask-command").textContent`)
	words := must(exec.Command("sh", "-c", `treeline() { printf '<%s>' "$@"; }; `+command).Output())
	want := "<ask><bytes><--by><dst><--where><(vlan == 1 or vlan == 2) and (" + oddFilter + ")>" +
		"<--since><2026-05-01T21:07:00Z><--until><2026-05-01T21:07:40Z><--step><10s>"
	if string(words) != want {
		t.Errorf("a shell reads %s as\n%s, want\n%s", command, words, want)
	}
}

func testMoments(t *testing.T, b *browser) {
	s := newStage(t)
	drag := func(selector string, from, to float64) {
		x, y := b.spot(selector, from)
		b.mouse(x, y, "mouseMoved", "mousePressed")
		x, _ = b.spot(selector, to)
		b.mouse(x, y, "mouseMoved", "mouseReleased")
		b.mouse(1, 1, "mouseMoved")
	}
	reopen := func() {
		b.visit(s.URL + "#ask=bytes&by=dst&" + fourSteps)
		b.awaitText(answerable+"#ask-total", "from 21:07:00 to 21:07:40")
	}
	b.resize(1280, 1100)
	reopen()
	drag("#ask-total svg", 0.6, 0.3)
	b.await(address, "since=2026-05-01T21:07:10Z&until=2026-05-01T21:07:30Z.")
	reopen()
	b.tap("#ask-total svg", 0.8)
	b.await(address, "since=2026-05-01T21:07:30Z&until=2026-05-01T21:07:40Z.")
	reopen()
	b.focus("#ask-total svg")
	for _, key := range []string{"ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowLeft", "Enter"} {
		b.press(key)
	}
	b.await(address, "since=2026-05-01T21:07:00Z&until=2026-05-01T21:07:30Z.")
	b.await(`document.querySelector("#ask-until").value`, "21:07:30")
	b.enter("#ask-since", "2026-05-02 06:00+09:00")
	b.await(address, "since=2026-05-01T21:00:00Z&until=2026-05-01T21:07:30Z.")
	b.enter("#ask-since", "2026-02-30")
	b.awaitText("#ask-reasons", "Bad time “2026-02-30” is no time.")

	const hours = `(p => Math.round((Date.parse(p.get("until")) - Date.parse(p.get("since"))) / 36e5) + " h")(new URLSearchParams(location.hash))`
	b.visit(s.URL + "#zone=west&since=24h")
	b.await(`document.querySelectorAll("#signs svg .band.warn").length > 0`, "true")
	drag(`#signs [data-metric="rtt"]`, 0.25, 0.6)
	b.await(address, "#ask=rtt&by=dst&zone=west&since=20")
	b.await(hours, "8 h")
	b.eval("history.back()")
	b.awaitText("#verdict", "west/a")
	b.tap("#signs svg", 0.25)
	b.awaitText("#past", "Explore this moment")
	b.follow(`#past a[href^="#ask"]`)
	b.await(address, "#ask=bytes&by=dst&zone=west&since=20")
	b.await(hours, "0 h")
}

func testProgress(t *testing.T, b *browser) {
	s := newStage(t)
	begin := func() {
		b.awaitText("#ask-progress", "round 2")
		b.await(`document.querySelector("progress").value`, "0.25")
		until(t, "one question is under way", func() bool { return s.questions.Load() == 1 })
	}
	ended := func() bool { return s.questions.Load() == 0 }
	b.visit(s.URL + "#ask=flows&since=30d")
	begin()
	b.follow("#ask-cancel")
	b.awaitText("#ask-reasons", "Cancelled")
	until(t, "the button has ended the question", ended)
	b.follow("#ask button")
	begin()
	b.follow("#modes a")
	b.awaitText("#verdict", "congested")
	until(t, "leaving has ended the question", ended)
}

func (c *cluster) testExploring(t *testing.T, b *browser) {
	c.server.apply(t, `{name: lookups, value: packets, key: dst_prefix, mask: 16, predicate: 'dst_port == 53', every: 1s}`)
	b.visit(c.server.page(""))
	b.follow("#metric td a")
	b.awaitText("#ask-keys", "192.0.2.1 | udp/53")
	b.awaitText("#ask-reasons", "at jp/b: ") // which keeps none
	b.await(`document.querySelectorAll("#ask-total .piece.hue-0").length > 0`, "true")
	b.await(address, `&filter=dst == "198.51.100.1".`)
	link := b.eval("location.href")
	b.awaitText("#ask-command", `treeline ask bytes --by src,port --where 'dst == "198.51.100.1"' --since 20`)
	b.awaitText("#ask-command", "--node "+c.server.Address().String())

	b.follow(answerable + "#ask-keys a")
	b.awaitText("#ask-keys", "udp 192.0.2.1:50000 > 198.51.100.1:53")
	b.follow(answerable + `#ask-offers [data-key="site"]`)
	b.awaitText("#ask-keys", "jp/a")
	b.follow(answerable + "#ask-keys a")
	b.awaitText("#ask-total", "1 of 1 site")
	b.follow("#ask-filters a")
	b.await(address, `Z&filter=src == "192.0.2.1" and port == "udp/53".`)
	b.eval("history.go(-4)")
	b.await(`location.href + "."`, link+".")
	b.awaitText("#ask-keys", "192.0.2.1 | udp/53")
	b.focus("#ask-value")
	b.press("ArrowDown")
	b.focus("#ask-by-3")
	b.press("ArrowDown")
	b.awaitText("#ask-keys", "192.0.2.1 | udp/53 | jp/a")
	b.awaitText("#ask-total", " pps")

	b.visit(c.server.page("metric=lookups"))
	b.awaitText("#metric", "198.51.0.0/16")
	b.follow("#metric td a")
	b.awaitText("#ask-command", "treeline ask packets --by dst --where '(dst_port == 53) and ")
	b.awaitText("#ask-keys", "198.51.100.1")
}

func (c *cluster) testRefusedQuestions(_ *testing.T, b *browser) {
	b.visit(c.server.page("ask=bytes&by=dst&since=1m"))
	b.awaitText(answerable+"#ask-keys", "198.51.100.1")
	b.enter("#ask-where", "protokol == 17")
	b.awaitText("#ask-mistake", `did you mean "protocol"`)
	b.await(`document.querySelector("#ask-answer").hidden + " " + document.activeElement.value`, "true protokol == 17")
	b.enter("#ask-where", "protocol == 6")
	b.awaitText("#ask-keys", "No traffic matches")
	b.visit(c.server.page("ask=bytes&by=dst_country"))
	b.awaitText("#ask-reasons", "name a key file")
	b.awaitText("#ask-file", "Key file")
}
