//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

var (
	// notRun are the examples that change the machine, that need a past or a second cluster, or that
	// take long and have tests of their own.
	notRun = regexp.MustCompile(`^(go install|export PATH|\.ci/package|sudo (apt|ip|ethtool|setcap)|journalctl|tail -F|tcpdump|duckdb|docker|kubectl|skopeo|` +
		`treeline (demo|bench|sim|node|top|rules watch|sites (retire|revoke)|token revoke|incidents [0-9a-f]{10}))\b|grpcurl|--at 20\d\d|--until 20\d\d`)
	// elsewhere matches the hosts of the examples, which a test must not call.
	elsewhere = regexp.MustCompile(`https?://[\w.]+\.example\.\w+(:\d+)?`)
	curlPath  = regexp.MustCompile(`^curl .*'http://127\.0\.0\.1:7402(/\S+)'$`)
	writes    = regexp.MustCompile(`treeline (record|\w+ (apply|set|delete|record|relearn|lift|on|off))\b`)
	// asOthers drops what needs root, and takes the machine's folders for the test's.
	asOthers = strings.NewReplacer(
		"--since 06:51:50", "--since 'yesterday 06:51:50'", // which for two seconds a day would be too late
		"./treeline", "treeline", "sudo -u treeline ", "", "sudo ", "", "-o treeline ", "",
		"/etc/treeline/", "etc/", "/var/lib/treeline", "data", "interface: eth1", "read: ../evening.pcap")
	exampleName = regexp.MustCompile("`(?:/etc/treeline/)?\\w+\\.(?:yaml|rules|csv)`")
	siteRow     = regexp.MustCompile("(?m)^\\| `(\\S+)` \\| 192\\.0\\.2\\.")
)

// A manualReader does as the pages say, with loopback for their network.
type manualReader struct {
	securedCluster
	sites    []string
	page     string // the address of the first node's HTTP port
	receiver string // of alerts
}

func TestManualExamplesRun(t *testing.T) {
	t.Parallel()
	r := &manualReader{securedCluster: securedCluster{t: t, folder: t.TempDir()}}
	evening, err := packettest.Parse("0s > S\n1ms < SA ack=1\n41ms > A seq=1 ack=1\n50ms < A seq=1 ack=1 len=100\n" +
		runbookClients() + "1h > udp len=40\n") // a site is missing once its file has ended
	if err != nil {
		t.Fatal(err)
	}
	r.save("evening.pcap", string(evening.Pcap()))
	r.save("exports.pcap", string(netflowtest.Pcap(netflowtest.NetFlow5(0, 0, 1))))
	r.shell("mkdir etc")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	r.receiver = receiver.URL
	for _, row := range siteRow.FindAllStringSubmatch(readPage(t, "docs/start.md"), -1) {
		r.sites = append(r.sites, row[1])
	}
	r.follow("docs/start.md")
	if len(r.nodes) != 3 {
		t.Fatalf("the first three sites are %d", len(r.nodes))
	}
	for _, page := range operatorPages(t) {
		if page != "docs/start.md" {
			r.follow(page)
		}
	}
	r.pressTab()

	// The packaged config is right once its comments are taken up, but for a choice of feed.
	packaged := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(strings.Replace(readPage(t, ".ci/deb/treeline.yaml"), "#interface", "# ", 1), "$1")
	r.save("etc/packaged.yaml", packaged)
	r.shell("treeline config check etc/packaged.yaml")
}

// runbookClients keep up the two areas that the runbook asks about.
func runbookClients() string {
	var lines strings.Builder
	for i := range 600 {
		fmt.Fprintf(&lines, "ends 100.64.%d.12:%d 198.51.100.1:443\n", 3+i%2*4, 40000+i)
		fmt.Fprintf(&lines, "%[1]ds > S\n%[1]d.001s < SA ack=1\n%[1]d.041s > A seq=1 ack=1\n", i+1)
	}
	return lines.String()
}

// follow saves each example under the name in the paragraph before it, and runs the page's commands.
func (r *manualReader) follow(name string) {
	page := readPage(r.t, name)
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(page, -1) {
		kind, text, prose := page[at[2]:at[3]], page[at[4]:at[5]], strings.TrimSpace(page[:at[0]])
		lines := typedLines(kind, text)
		file := exampleName.FindString(prose[strings.LastIndex(prose, "\n\n"):])
		if len(lines) == 0 && file != "" {
			r.save(asOthers.Replace(strings.Trim(file, "`")), elsewhere.ReplaceAllString(asOthers.Replace(text), r.receiver))
		}
		for _, line := range lines {
			r.enter(line)
		}
	}
}

func (r *manualReader) enter(line string) {
	switch {
	case notRun.MatchString(line):
	case line == "sudo systemctl enable --now treeline":
		r.startSites()
	case strings.HasPrefix(line, "treeline keygen --out") && len(r.nodes) > 0: // it has its secret
	case curlPath.MatchString(line):
		r.get(curlPath.FindStringSubmatch(line)[1])
	default:
		r.shell(asOthers.Replace(line) + r.clientFlags(line))
	}
}

// clientFlags points a command that asks a node at the test's own.
func (r *manualReader) clientFlags(line string) string {
	for _, args := range commandLines("`" + line + "`") {
		switch cmd, err := findCommand(args); {
		case err != nil || cmd.Flag("node") == nil || cmd.Name() == "invite" || readsFlows(cmd.Name()) && strings.Contains(line, "--data"):
		case strings.Contains(line, "--secret-file") || strings.Contains(line, "--token-file"):
			return " --node " + r.nodes[0].listen
		case writes.MatchString(line) || readsFlows(cmd.Name()):
			return " --secret-file cluster.secret --node " + r.nodes[0].listen
		default:
			return " --token-file my.token --node " + r.nodes[0].listen
		}
	}
	return ""
}

func readsFlows(command string) bool { return command == "ask" || command == "explain" }

func (r *manualReader) get(target string) {
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.page+target, nil)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.read("my.token")))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		r.t.Errorf("%s: %s", target, response.Status)
	}
}

func (r *manualReader) pressTab() {
	for line, want := range map[string]string{
		"query %s dns":        "\ndns_by_source\n",
		"top %s --zone j":     "jp\njp/chubu\njp/chubu/nagaoka\njp/kanto\njp/kanto/chiba\njp/kanto/tokyo\n:",
		"status %s --site jp": "jp/chubu/nagaoka\njp/kanto/chiba\njp/kanto/tokyo\n:",
	} {
		// Tab soon gives up on a slow node, and a person would press it again.
		r.awaitOutput("__complete "+fmt.Sprintf(line, "--token-file @my.token --node "+r.nodes[0].listen), regexp.QuoteMeta(want))
	}
}

func (r *manualReader) startSites() {
	for _, site := range r.sites {
		r.node(site, "--config @etc/treeline.yaml --advertise= --join= --http 127.0.0.1:0 --read @evening.pcap"+
			" --invitation-file @"+path.Base(site)+".invitation")
	}
	r.page = regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(r.said.String())[1]
	for _, metric := range []string{"traffic", "traffic --zone jp/kanto"} {
		watch := r.start("watch " + metric + " --json --secret-file @cluster.secret --node " + r.nodes[0].listen)
		watch.await(`"sites":(3,"expected":3|2,"expected":2),"warming":0`)
		watch.interrupt()
	}
}

func (r *manualReader) shell(line string) {
	r.t.Helper()
	// On a busy machine a site may miss a tick, and a person would ask again.
	for deadline := time.Now().Add(patience); ; {
		c := newRunningCommand(r.t, "sh", "-c", line)
		c.Dir, c.Env = r.folder, append(c.Env, "HOME="+r.folder)
		err := c.Run()
		if err == nil {
			return
		}
		mayBeEarly := strings.Contains(line, "--require-coverage") || strings.HasPrefix(line, "treeline why")
		if !mayBeEarly || time.Now().After(deadline) {
			r.t.Fatalf("%s: %v\n%s", line, err, &c.stderr)
		}
	}
}
