//go:build unix

package main

import (
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// TestOwnMetricsFromTheManual applies every spec in the manual, on nodes with a secret.
func TestOwnMetricsFromTheManual(t *testing.T) {
	t.Parallel()
	c := &securedCluster{t: t, folder: t.TempDir()}
	c.save("ours", c.run("keygen"))
	c.token("token", "")
	c.save("customers.csv", "192.0.2.0/24,acme\n")
	a, b := c.node("east/a", "--secret-file @ours --key-files @"), c.node("west/b", "--secret-file @ours")
	admin, reader := " --secret-file @ours --node "+a.listen, " --token-file @token --node "+b.listen
	want := func(command, pattern string) {
		t.Helper()
		if output := c.run(command); !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s printed\n%s\nwant %s", command, output, pattern)
		}
	}

	manual, err := os.ReadFile("../../docs/own-metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	var specs []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		specs = append(specs, block[1])
	}
	c.save("manual.yaml", strings.Join(specs, "---\n"))
	want("metric apply @manual.yaml"+admin, `^(\w+ (created|changed.*)\n){6,}$`)
	for range strings.Count(strings.Join(specs, ""), "name: ") {
		b.await(` metric=`) // it logs each as it arrives
	}
	want("metric list"+reader, `\ndns_by_source +own +sum +bytes +src /24 /48 +60 s +5 s +dst_port == 53\n(?s:.*)\ncustomers: this node has no key file`)
	c.save("shown.yaml", c.run("metric show DNS_by_source"+reader))
	want("metric apply @shown.yaml"+admin, `^dns_by_source unchanged\n$`)

	c.save("hits.yaml", "{name: hits, input: record, value: hits, key: page, every: 1s}")
	c.run("metric apply @hits.yaml" + admin)
	want("record hits /a 2"+admin, `^recorded 1 point at east/a\n$`)
	piped := newRunningCommand(t, "treeline", c.words("record hits"+admin)...)
	piped.Stdin = strings.NewReader("/a 3\r\n/a -\n/b 1\n")
	if output, err := piped.Output(); err == nil || string(output) != "recorded 2 points at east/a\n" || !strings.Contains(piped.stderr.String(), "line 2: ") {
		t.Errorf("got %q, %v, %s", output, err, &piped.stderr)
	}
	b.await(`msg=measuring metric=hits`)
	c.awaitOutput("query hits --key /a"+reader, `\nSITE +KEY +HITS\neast/a +/a +5\nIt has none at 1 other covered site\.\n$`)
	c.awaitOutput("query hits --by zone"+reader, `\nZONE +HITS +HEAVIEST KEY +COVERAGE\neast +6 +/a \(5\) +1 of 1 site WARMING\nwest +0 +- `)
	c.awaitOutput("query hits --by site --json"+reader, `"values":\{"hits":\{"lo":6,"hi":6\}\},"parts":\[\{"metric":"hits","zone":"east/a"`)

	for _, command := range []string{"metric apply @hits.yaml", "metric delete hits", "record hits /a 1"} {
		c.start(command + reader).fails("a token can only read")
	}
	c.start("record traffic 1" + admin).fails("input: record")
	c.start("metric show hist" + admin).fails("unknown metric")
	c.start("metric delete traffic" + admin).fails("built in")
	c.start("node --site a --data @bad --owns src").fails("bad --owns")
	want("metric delete top_src"+admin, `built-in metric of that name is back`)
}

func TestPercentilesByKeyInPrint(t *testing.T) {
	of := func(key string, p99, p99Hi, samples float64) *treelinev1.Distribution {
		return &treelinev1.Distribution{Key: key, Values: []*treelinev1.Value{
			{Name: "p99_ms", Unit: "ms", Range: &treelinev1.Range{Lo: p99, Hi: p99Hi}}, {Name: "samples", Range: &treelinev1.Range{Lo: samples, Hi: samples}},
		}}
	}
	answer := &treelinev1.Answer{
		Coverage: &treelinev1.Coverage{Sites: 1, Expected: 1}, Keyed: true, Floor: new(uint64(3)),
		Distributions: []*treelinev1.Distribution{of("a", 200, math.Inf(1), 40), of("b", 10, 50, 1200)},
	}
	want := regexp.MustCompile(`KEY.*P99_MS.*SAMPLES.*\nb +10.0 to 50.0 ms +1,200\na +200 ms or more +40\n.*Any other key has at most 3 samples in each band`)
	if text := answerText(answer, time.Unix(0, 0)); !want.MatchString(text) {
		t.Error(text)
	}
}

func TestContextsInPrint(t *testing.T) {
	congested := []*treelinev1.ContextSites{{Context: "congested", Sites: 2}}
	for want, coverage := range map[string]*treelinev1.Coverage{
		"does not run at 3 sites":                 {Dormant: 3},
		"congested applies to 2 of 5 covered":     {Sites: 5, Expected: 5, Contexts: congested},
		"congested applies to every covered site": {Sites: 2, Expected: 2, Dormant: 3, Contexts: congested},
	} {
		answer, all := &treelinev1.Answer{Coverage: coverage, WithinTolerance: true}, coverageFlag(100)
		if text := answerText(answer, time.Unix(0, 0)); !strings.Contains(text, want) || caveatsOf(answer, time.Unix(0, 0)) != nil || all.check(coverage) != nil {
			t.Errorf("want %q and no fault in\n%s", want, text)
		}
	}
}

func TestExactBytesKeepEveryDigit(t *testing.T) {
	answer := &treelinev1.Answer{
		Coverage: &treelinev1.Coverage{Sites: 1, Expected: 1}, Keyed: true,
		Values: []*treelinev1.Value{{Name: "bytes", Unit: "bytes", Range: &treelinev1.Range{Lo: 5664123, Hi: 5664123}}},
		Top:    []*treelinev1.Key{{Key: "192.0.2.7", Lo: 275431, Hi: 275431}},
	}
	if text := breakdownText(&treelinev1.QueryRequest{Exact: true}, answer, time.Unix(0, 0)); !strings.Contains(text, " 5,664,123\n") || !strings.Contains(text, " 275,431 ") {
		t.Error(text)
	}
}
