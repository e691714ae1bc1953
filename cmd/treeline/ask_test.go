//go:build unix

package main

import (
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func TestAQuestionOutlastsAFrozenHost(t *testing.T) {
	t.Parallel()
	c := &securedCluster{t: t, folder: t.TempDir()}
	sites, nodes := []dht.Site{"east/a", "west/b", "west/c"}, map[dht.Site]*securedNode{}
	for place, site := range sites {
		var capture packettest.Capture
		for second := range 21 {
			capture.Add(packettest.Segment{
				At: time.Duration(second) * time.Second, Flags: "udp", Payload: 72,
				From: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(50000+place)),
				To:   netip.MustParseAddrPort("198.51.100.1:53"),
			})
		}
		c.save("site.pcap", string(capture.Pcap()))
		c.run("analyze @site.pcap --keep @" + string(site))
		nodes[site] = c.node(string(site), "--http 127.0.0.1:0")
	}
	const question = "ask bytes --by dst,dst_port --since 2024-08-02T10:00:00Z --until 2024-08-02T10:00:20Z --step 10s "
	wantIn := func(got string, want ...string) {
		t.Helper()
		for _, pattern := range want {
			if !regexp.MustCompile(pattern).MatchString(got) {
				t.Errorf("no %q in\n%s", pattern, got)
			}
		}
	}
	wantIn(c.run(question+"--data @east/a"), `198.51.100.1 +udp/53 +2.00 kB +800 bit/s +100%`, `10:00:10Z +800 bit/s`)

	asked := question + "--node " + nodes["east/a"].listen
	c.awaitOutput(asked+" --json", `"sites":3,"expected":3.*"keys":\["198.51.100.1","udp/53"\].*"lo":6000,"hi":6000`)
	page := regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(c.said.String())[1]
	response, err := http.Get(strings.TrimSuffix(page, "/") +
		"/api/v1/ask?zone=east&by=site&since=2024-08-02T10:00:00Z&until=2024-08-02T10:00:20Z")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	wantIn(string(body), `"keys":\["east/a"\],"where":"","lo":2000,"hi":2000`)

	const rise = "explain bytes --since 2024-08-02T10:00:10Z --until 2024-08-02T10:00:20Z "
	wantIn(c.run(rise+"--data @east/a"), `Compared with 2024-08-02T10:00:00Z to`, `800 bit/s +800 bit/s +total\nNothing rose`)
	wantIn(c.run(rise+"--before 2024-08-02T09:00:00Z --data @east/a"), `NOT COMPARED`)
	c.awaitOutput(rise+"--json --node "+nodes["east/a"].listen, `"compared":true,"uncompared":\[\],"causes":\[\]`)

	roster, _ := dht.NewRoster(sites...)
	host := dht.NewShape(roster).Rank("walk", "west")[0]
	signalProcess(t, nodes[host].Process.Pid, syscall.SIGSTOP)
	defer signalProcess(t, nodes[host].Process.Pid, syscall.SIGCONT)
	missing := `"sites":2,"expected":3,.*"missing":\["` + string(host) + `"\]`
	c.awaitOutput("query traffic --by site --json --node "+nodes["east/a"].listen, missing)
	c.awaitOutput(asked+" --json", missing+`.*"lo":4000,"hi":4000`)
}
