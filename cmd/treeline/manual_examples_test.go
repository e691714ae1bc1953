//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/packet/packettest"
)

var (
	// notRun are the examples that change the machine, or that take long and have tests of their own.
	notRun = regexp.MustCompile(`^(go install|\.ci/package|sudo apt|journalctl|treeline (demo|bench|sim))\b`)
	// asOthers drops what needs root, and takes the machine's folders for the test's.
	asOthers = strings.NewReplacer(
		"sudo -u treeline ./", "", "sudo -u treeline ", "", "sudo ", "", "-o treeline ", "",
		"/etc/treeline/", "etc/", "/var/lib/treeline", "data", "interface: eth1", "read: ../evening.pcap")
	siteRow = regexp.MustCompile("(?m)^\\| `(\\S+)` \\| 192\\.0\\.2\\.")
)

// A manualReader does as the pages say, with loopback for their network.
type manualReader struct {
	securedCluster
	sites []string
}

func TestManualExamplesRun(t *testing.T) {
	t.Parallel()
	r := &manualReader{securedCluster: securedCluster{t: t, folder: t.TempDir()}}
	evening, err := packettest.Parse("0s > S\n1ms < SA ack=1\n41ms > A seq=1 ack=1\n50ms < A seq=1 ack=1 len=100\n")
	if err != nil {
		t.Fatal(err)
	}
	r.save("evening.pcap", string(evening.Pcap()))
	r.shell("mkdir etc")
	for _, row := range siteRow.FindAllStringSubmatch(readPage(t, "docs/start.md"), -1) {
		r.sites = append(r.sites, row[1])
	}
	r.follow("docs/start.md", "etc/treeline.yaml")
	if len(r.nodes) != 3 {
		t.Fatalf("the first three sites are %d", len(r.nodes))
	}
	for _, page := range []string{"docs/config.md", "docs/sizing.md", "docs/upgrade.md", "docs/troubleshooting.md"} {
		r.follow(page, "treeline.yaml")
	}

	// The packaged config is right once its comments are taken up, but for a choice of feed.
	packaged := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(strings.Replace(readPage(t, ".ci/deb/treeline.yaml"), "#interface", "# ", 1), "$1")
	r.save("etc/packaged.yaml", packaged)
	r.shell("treeline config check etc/packaged.yaml")
}

// follow saves a page's YAML under a name, and runs its shell lines.
func (r *manualReader) follow(page, yamlName string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(readPage(r.t, page), -1) {
		switch block[1] {
		case "yaml":
			r.save(yamlName, asOthers.Replace(block[2]))
		case "sh":
			for line := range strings.Lines(block[2]) {
				line, _, _ = strings.Cut(strings.TrimSpace(line), " #")
				r.enter(line)
			}
		}
	}
}

func (r *manualReader) enter(line string) {
	switch {
	case notRun.MatchString(line):
	case line == "sudo systemctl enable --now treeline":
		r.startSites()
	default:
		r.shell(asOthers.Replace(line) + r.clientFlags(line))
	}
}

// clientFlags points a command that asks a node at the test's own.
func (r *manualReader) clientFlags(line string) string {
	for _, args := range commandLines("`" + line + "`") {
		if cmd, err := findCommand(args); err == nil && cmd.Flag("node") != nil {
			return " --token-file my.token --node " + r.nodes[0].listen
		}
	}
	return ""
}

func (r *manualReader) startSites() {
	for _, site := range r.sites {
		r.node(site, "--config @etc/treeline.yaml --advertise= --join=")
	}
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
		if !strings.Contains(line, "--require-coverage") || time.Now().After(deadline) {
			r.t.Fatalf("%s: %v\n%s", line, err, &c.stderr)
		}
	}
}
