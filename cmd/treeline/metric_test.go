//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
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

	manual := readPage(t, "docs/own-metrics.md") + readPage(t, "docs/reference/specs.md")
	var specs []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		specs = append(specs, block[1])
	}
	c.save("manual.yaml", strings.Join(specs, "---\n"))
	want("metric apply @manual.yaml"+admin, `^(\w+ (created|changed.*)\n){6,}$`)
	for range strings.Count(strings.Join(specs, ""), "name: ") {
		b.await(` metric=`) // it logs each as it arrives
	}
	want("metric list"+reader, `\ndns_by_source +own +sum +bytes +src /24 /48 +60 s +5 s +dst_port == 53\n(?s:.*)\ncustomers: key_file: this node has no key file`)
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
	c.awaitOutput("query hits --key /a"+reader, `\nSITE +KEY +HITS +RATE\neast/a +/a +5 +[\d.]+ .*hits/s.*\nIt has none at 1 other covered site\.\n$`)
	c.awaitOutput("query hits --by zone"+reader, `\nZONE +HITS +RATE +HEAVIEST KEY +COVERAGE\neast +6 +[\d.]+ hits/s or more +/a \(5\) +1 of 1 site WARMING\nwest +0 +0 hits/s.* +- `)
	c.awaitOutput("query hits --by site --json"+reader, `"values":\{"hits":\{"lo":6,"hi":6\}\},"parts":\[\{"metric":"hits","zone":"east/a"`)

	for _, command := range []string{"metric apply @hits.yaml", "metric delete hits", "record hits /a 1"} {
		c.start(command + reader).fails("make one that may")
	}
	c.start("record traffic 1" + admin).fails("input: record")
	c.start("metric show hist" + admin).fails("unknown metric")
	c.start("metric delete traffic" + admin).fails("built in")
	c.start("node --site a --data @bad --owns src").fails("bad --owns")
	c.save("top.yaml", "{name: top_src, value: bytes, key: src_prefix}")
	c.run("metric apply @top.yaml" + admin)
	want("metric delete top_src"+admin, `built-in metric of that name is back`)
}
